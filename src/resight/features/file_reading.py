"""Reading a feature file for training, and checking that it keeps the contract of `feature_file`."""

import ast
import inspect
import math
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import decode_source
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

from resight.features.feature_file import FILE_NAME, FileFeatures, Range
from resight.features.source import FeatureFileError, Source, TrustedSource, blaming, located

#: What resight's own features' names start with. The data checks go by these, so no file may be called so.
RESERVED_TITLES = (
    *("global", "column", "len", "sum", "mean", "std", "med"),
    *("consensus", "dense", "warp", "aligned", "pixels", "look", "deep"),
)
#: Longer names would not fit in the report's figures.
MAX_NAME_LENGTH = 40
#: Every model needs these modules, so they need not be looked up, which takes a second.
_ALWAYS_INSTALLED = ("numpy", "cv2")


def read_source(path: Path) -> bytes:
    """Return a Python file as UTF-8 with plain newlines, so that its hash is the same on every system."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FeatureFileError(f"Cannot open the feature file {path.absolute()}: {error.strerror}.") from error
    try:
        return decode_source(content).encode()
    except (SyntaxError, UnicodeError) as error:
        raise FeatureFileError(f"{path} is not a Python file in UTF-8.") from error


def group_of_file(file: str, content: bytes) -> FileFeatures:
    """Run a feature file that the user has asked to train with, and return its group. Raises `FeatureFileError`."""
    if not FILE_NAME.fullmatch(file):
        raise FeatureFileError(f"Rename {file!r}: a feature file's name is up to 60 letters, digits, - and _, and .py.")
    if Path(file).stem in RESERVED_TITLES:
        raise FeatureFileError(f"Rename {file}: its features would clash with resight's own {Path(file).stem}(...).")
    source = TrustedSource.of(content)
    libraries_of(source, file)
    module = source.module(file)
    names = _names(module, source, file)
    _check_function(module, source, file, "describe", ["pixels", "foreground"])
    if hasattr(module, "learn"):
        _check_function(module, source, file, "learn", ["descriptions", "animals"])
        _check_function(module, source, file, "measure", ["a", "b", "learned"])
    else:
        _check_function(module, source, file, "measure", ["a", "b"])
    return FileFeatures(file, names, _ranges(module, source, file, names), source)


def libraries_of(source: Source, file: str) -> list[str]:
    """Return the installed libraries that a file imports, beyond NumPy and OpenCV. It is not run for that.

    Raises `FeatureFileError` for any other import, such as a file beside it, which would not travel with the model.
    """
    with blaming(file, "loading the file"):
        tree = ast.parse(source.text, file)
    libraries = set()
    for module, line in _imports(tree).items():
        if module in sys.stdlib_module_names or module in _ALWAYS_INSTALLED:
            continue
        if module == "resight" or module not in _libraries_by_module():
            raise FeatureFileError(
                f"{located(file, line)}: {module} cannot be imported. A feature file travels alone with its model, so "
                "it may import only installed libraries, and neither resight nor your other files. Install the "
                "library, or copy the code into the file."
            )
        libraries.update(_libraries_by_module()[module])
    return sorted(libraries)


@cache
def _libraries_by_module() -> Mapping[str, list[str]]:
    return packages_distributions()


def _imports(tree: ast.Module) -> dict[str, int]:
    """The line on which each top-level module is imported. A relative import keeps its dots."""
    lines: dict[str, int] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            lines |= {alias.name.partition(".")[0]: node.lineno for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            lines["." * node.level + (node.module or "").partition(".")[0]] = node.lineno
    return lines


def _names(module: ModuleType, source: Source, file: str) -> tuple[str, ...]:
    names = getattr(module, "NAMES", None)
    if not isinstance(names, list | tuple) or not names:
        raise source.mistake(file, "NAMES", 'NAMES must list the features\' names, as in NAMES = ["difference"].')
    for name in names:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH):
            raise source.mistake(file, "NAMES", f"{name!r} is not a name of 1 to {MAX_NAME_LENGTH} characters.")
        if names.count(name) > 1:
            raise source.mistake(file, "NAMES", f"NAMES has {name!r} twice.")
    return tuple(map(str, names))


def _check_function(module: ModuleType, source: Source, file: str, name: str, parameters: list[str]) -> None:
    try:
        inspect.signature(getattr(module, name)).bind(*parameters)
    except (AttributeError, TypeError, ValueError):
        raise source.mistake(file, name, f"the file must define a function {name}({', '.join(parameters)}).") from None


def _ranges(module: ModuleType, source: Source, file: str, names: tuple[str, ...]) -> tuple[Range, ...]:
    given = getattr(module, "RANGES", {})
    if not isinstance(given, Mapping) or not all(map(_is_range, given.values())):
        example = f'RANGES = {{"{names[0]}": (0, 1)}}'
        raise source.mistake(file, "RANGES", f"RANGES must give a low and a high end by name, as in {example}.")
    for name in given:
        if name not in names:
            raise source.mistake(file, "RANGES", f"RANGES has {name!r}, which is not in NAMES.")
    ends = (given.get(name, (None, None)) for name in names)
    return tuple((_limit(low), _limit(high)) for low, high in ends)


def _is_range(ends: Any) -> bool:
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        return False
    numbers = [end for end in ends if end is not None]
    return all(isinstance(end, Real) for end in numbers) and numbers == sorted(numbers)


def _limit(end: float | None) -> float | None:
    """One end of a range as JSON can hold it, which has no infinity."""
    return float(end) if end is not None and math.isfinite(end) else None
