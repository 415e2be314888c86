"""The feature group of a user's own Python file. docs/own-features.md has the contract, which in short is:

    NAMES = ["difference"]
    RANGES = {"difference": (0, 255)}          # optional
    def describe(pixels, foreground): ...      # an array, or a dict of arrays
    def learn(descriptions, animals): ...      # optional: an array, or a dict of arrays
    def measure(a, b): ...                     # a number per name. With `learn`, it is measure(a, b, learned)

The file sees only NumPy arrays, so it does not depend on anything inside resight.
"""

import hashlib
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import PurePath
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from resight.data.annotation import Annotation
from resight.features.group import FeatureGroup, KeypointMatching, TrainingPhotos
from resight.features.pairs import Pair
from resight.features.source import FeatureFileError, Source, TrustedSource, blaming
from resight.runtime.arrays import Arrays, Floats, Learned
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.description import Extractor

#: The lowest and the highest value that a feature may have. None is no limit.
Range = tuple[float | None, float | None]

#: What a feature file may be called. Its name becomes a part of its features' names, and of MLflow's metrics.
FILE_NAME = re.compile(r"\w[\w -]{0,59}\.py")
#: The name under which a function's result is stored if it is one array, and not a dict of them.
_ONLY_ARRAY = "."
#: NumPy's codes for booleans, integers, and real and complex numbers.
_NUMERIC_KINDS = "biufc"


class NamedArrays(Learned):
    """What a file's `learn` returned. Unlike the other learned records, it has no fixed fields."""

    _arrays: Arrays

    def __init__(self, /, **arrays: NDArray[Any]) -> None:
        object.__setattr__(self, "_arrays", arrays)

    def arrays(self) -> Arrays:
        """The arrays, by name."""
        return self._arrays

    @cached_property
    def sha256(self) -> str:
        """The hexadecimal SHA-256 of the arrays' names, types, shapes and bytes."""
        layout = [(name, array.dtype.str, array.shape) for name, array in self._arrays.items()]
        content = b"".join(array.tobytes() for array in self._arrays.values())
        return hashlib.sha256(repr(layout).encode() + content).hexdigest()


@dataclass(frozen=True)
class FileFeatures(FeatureGroup[Arrays]):
    """Compares two chips with the functions of a feature file. Making one runs none of the file's code."""

    kind = "file"
    learned_types: ClassVar[dict[str, type[Learned]]] = {"source": Source, "learned": NamedArrays}

    file: str = field(repr=False)  # its name, without a folder. It is no part of a cache key
    short_names: tuple[str, ...]  # its `NAMES`
    ranges: tuple[Range, ...]  # of each name
    source: Source
    learned: NamedArrays = field(default_factory=NamedArrays)

    def __post_init__(self) -> None:
        if not FILE_NAME.fullmatch(self.file):
            raise ValueError(f"{self.file!r} cannot name a feature file")

    @property
    def label(self) -> str:
        """The file's name."""
        return self.file

    @property
    def names(self) -> list[str]:
        """Such as `spots(count)` for the name `count` in spots.py, so that no two groups' names can clash."""
        return [f"{PurePath(self.file).stem}({name})" for name in self.short_names]

    def trusted(self) -> Self:
        """A copy that runs its code, whether or not the user's settings trust it."""
        return replace(self, source=TrustedSource(self.source.utf8))

    def learn(self, photos: TrainingPhotos) -> Self:
        """The group with what the file's `learn` finds in these photos, if the file has that function."""
        if not self._learns:
            return self

        def compute() -> Arrays:
            describe = partial(self.describe, extractor=photos.extractor, cache=photos.cache)
            described = run_all(describe, photos.annotations, f"Describing photos with {self.file}")
            descriptions = [_as_returned(arrays) for arrays in described]
            return self._as_arrays("learn", self._call("learn", (), descriptions, photos.animal.copy()))

        key = digest(self.source, photos.extractor.key(*photos.annotations), photos.animal.tolist())
        fitted = replace(self, learned=NamedArrays(**photos.cache.fetch("own learning", key, compute)))
        fitted.rehearse((photos.annotations[0], photos.annotations[-1]), photos.extractor, photos.cache)
        return fitted

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Arrays:
        """What the file's `describe` gives for the chip. It is cached under the file's content."""
        key = digest(self.source, extractor.key(annotation))
        return cache.fetch("own descriptions", key, partial(self._describe_afresh, annotation, extractor, cache))

    def measure(self, a: Arrays, b: Arrays, keypoints: KeypointMatching) -> Floats:
        """What the file's `measure` gives for the pair, shape (names,)."""
        return self._measure(a, b, keypoints.pair)

    def rehearse(self, pair: Pair, extractor: Extractor, cache: Cache) -> None:
        """Try the file twice on one pair, so that a mistake raises `FeatureFileError` before any long work."""
        a, b = (self._describe_afresh(annotation, extractor, cache) for annotation in pair)
        if NamedArrays(**a) != NamedArrays(**self._describe_afresh(pair[0], extractor, cache)):
            raise self._unrepeatable("describe")
        if self._learns and not self.learned.arrays():
            return  # `learn` rehearses again
        if not np.array_equal(self._measure(a, b, pair), self._measure(a, b, pair), equal_nan=True):
            raise self._unrepeatable("measure")

    @cached_property
    def _learns(self) -> bool:
        return hasattr(self._module(), "learn")

    def _module(self) -> ModuleType:
        return self.source.module(self.file)

    def _describe_afresh(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Arrays:
        chip = extractor.chip(annotation, cache)
        # The file gets copies, since the other groups describe the same chip.
        result = self._call("describe", [annotation], chip.pixels.copy(), chip.foreground.astype(np.float32))
        return self._as_arrays("describe", result)

    def _measure(self, a: Arrays, b: Arrays, pair: Pair) -> Floats:
        arguments = [a, b, self.learned.arrays()] if self._learns else [a, b]
        result = self._call("measure", pair, *map(_as_returned, arguments))
        values = _as_numbers(result)
        if values is None or values.ndim > 1 or values.dtype.kind == "c":
            problem = f"{_in_short(result)}, but must return a list of numbers, with NaN for an unknown one"
        elif values.size != len(self.short_names):
            problem = f"{values.size} number(s), but NAMES has {len(self.short_names)}"
        else:
            too_large = np.atleast_1d(np.abs(values.astype(float)) > np.finfo(np.float32).max)
            if not too_large.any():
                return np.atleast_1d(values).astype(np.float32)
            name = self.short_names[too_large.argmax()]
            problem = f"an infinite or huge {name!r}, but must return NaN for a value that is unknown"
        raise self.source.mistake(self.file, "measure", f"measure returned {problem} ({_running('measure', pair)})")

    def _call(self, function: str, annotations: Sequence[Annotation], *arguments: Any) -> Any:
        """The result of one of the file's functions. An error names the photos of `annotations`."""
        module = self._module()
        with blaming(self.file, _running(function, annotations)):
            return getattr(module, function)(*arguments)

    def _as_arrays(self, function: str, result: Any) -> Arrays:
        """A function's result in the form that the cache and the verifier file hold."""
        by_name = result if isinstance(result, Mapping) and result else {_ONLY_ARRAY: result}
        arrays = {}
        for name, value in by_name.items():
            array = _as_numbers(value)
            if array is None or not isinstance(name, str):
                problem = f"{function} must return an array of numbers, or a dict of them with text as keys"
                raise self.source.mistake(self.file, function, f"{problem}, but returned {_in_short(result)}")
            arrays[name] = array
        return arrays

    def _unrepeatable(self, function: str) -> FeatureFileError:
        problem = f"{function} gave two results for the same input. Seed any random numbers inside the function."
        return self.source.mistake(self.file, function, problem)


def _as_returned(arrays: Arrays) -> Any:
    """Undo `FileFeatures._as_arrays`. These are copies, so that nothing done to them can affect another pair."""
    copies = {name: array.copy()[()] for name, array in arrays.items()}  # the index makes a lone number a scalar
    return copies.get(_ONLY_ARRAY, copies)


def _as_numbers(value: Any) -> NDArray[Any] | None:
    """The value as a new array, or None if it is not numbers in a regular shape."""
    try:
        array = np.array(value, order="C")
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in _NUMERIC_KINDS else None


def _in_short(value: Any) -> str:
    """What a value is, for an error."""
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with the shape {value.shape}"
    return " ".join(reprlib.repr(value).split())


def _running(function: str, annotations: Sequence[Annotation]) -> str:
    """Such as `running measure on a.jpg and b.jpg`. A photo that is only in memory has no name to give."""
    sources = [annotation.photo.source for annotation in annotations]
    names = [source.name if isinstance(source, PurePath) else "a photo in memory" for source in sources]
    return f"running {function} on {' and '.join(names)}" if names else f"running {function}"
