"""The one deployable object: annotations in, verdicts out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.rows import read_row
from resight.data.table import annotations_of, image_ids
from resight.learning.model import Model
from resight.learning.storage import describe_model, load_model, save_model
from resight.matching.features import Pair, measure_pairs
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError

#: A photo's path, or one row of annotation columns.
Subject: TypeAlias = "str | PathLike[str] | Mapping[str, Any] | pd.Series[Any] | Annotation"

MAX_ALL_PAIRS = 2_000_000
CHUNK = 50_000


@dataclass(frozen=True)
class Verdict:
    p_positive: float
    p_negative: float
    p_incomparable: float
    p_photobomb: float
    decision: str  # positive, negative, incomparable or review
    reason: str
    model_version: str


class Verifier:
    """Both forests, their thresholds and the feature extractor. Get one from `resight.load`."""

    def __init__(self, model: Model, cache: Cache | None = None) -> None:
        self.model, self.cache = model, cache or Cache.default()

    @classmethod
    def load(cls, path: str | PathLike[str], cache: Cache | None = None) -> "Verifier":
        return cls(load_model(Path(path)), cache)

    def save(self, path: str | PathLike[str]) -> None:
        save_model(self.model, Path(path))

    @property
    def version(self) -> str:
        return str(self.model.card["model_version"])

    @property
    def card(self) -> dict[str, Any]:
        """What the model was trained on, how well it did, its settings and its thresholds."""
        stored = describe_model(self.model)
        return {**self.model.card, **{name: stored[name] for name in ("format_version", "features", "thresholds")}}

    def verify(self, a: Subject, b: Subject) -> Verdict:
        """The verdict on one pair, which is the same in either order."""
        return Verdict(*self.judge([(as_annotation(a), as_annotation(b))]).to_numpy()[0])

    def score(
        self, annotations: pd.DataFrame, pairs: pd.DataFrame | Iterable[tuple[str, str]] | None = None
    ) -> pd.DataFrame:
        """`a`, `b` and the verdict's fields for pairs of image ids; without `pairs`, for all of them."""
        ids = image_ids(annotations)
        if pairs is None:
            if (count := len(ids) * (len(ids) - 1) // 2) > MAX_ALL_PAIRS:
                raise InputError(
                    f"{len(ids):,} annotations make {count:,} pairs, over the limit of {MAX_ALL_PAIRS:,}. "
                    "List the pairs."
                )
            pairs = combinations(ids, 2)
        listed = pairs[["a", "b"]].to_numpy() if isinstance(pairs, pd.DataFrame) else pairs
        names = [(as_text(a), as_text(b)) for a, b in listed]
        if unknown := sorted({name for pair in names for name in pair} - set(ids)):
            raise InputError(f"The annotation table has no image_id {', '.join(map(repr, unknown[:10]))}.")
        by_id = dict(zip(ids, annotations_of(annotations), strict=True))
        return pd.DataFrame(names, columns=["a", "b"]).join(self.judge([(by_id[a], by_id[b]) for a, b in names]))

    def judge(self, pairs: Sequence[Pair]) -> pd.DataFrame:
        chunks = (pairs[start : start + CHUNK] for start in range(0, len(pairs) or 1, CHUNK))
        verdicts = [self.model.judge(measure_pairs(chunk, self.model.features, self.cache)) for chunk in chunks]
        return pd.concat(verdicts, ignore_index=True).assign(model_version=self.version)


def as_annotation(subject: Subject) -> Annotation:
    if isinstance(subject, Annotation):
        return subject
    return read_row({"path": subject} if isinstance(subject, str | PathLike) else dict(subject))
