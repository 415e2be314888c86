"""The one deployable object: annotations in, verdicts out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.rows import read_row
from resight.data.table import annotations_of, image_ids
from resight.features.feature_set import compute_features, describe_all
from resight.features.pairs import Pair
from resight.features.stages import glance_at
from resight.model.cascade import FULL
from resight.model.file_format import describe_model, load_model, save_model
from resight.model.model import Model
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError

#: A photo's path, or one row of annotation columns.
Subject: TypeAlias = "str | PathLike[str] | Mapping[str, Any] | pd.Series[Any] | Annotation"

IdPairs: TypeAlias = pd.DataFrame | Iterable[tuple[str, str]]

USUAL_SECONDS = 0.015  # per pair
MAX_ALL_PAIRS = 2_000_000
CHUNK = 20_000


@dataclass(frozen=True)
class Verdict:
    p_positive: float
    p_negative: float
    p_incomparable: float
    p_photobomb: float
    decision: Literal["positive", "negative", "incomparable", "review"]
    reason: str
    stage: str  # full, or the stage of the cascade at which the pair stopped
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
        shown = ("format_version", "features", "thresholds", "cascade")
        return {**self.model.card, **{name: stored.get(name) for name in shown}}

    def verify(self, a: Subject, b: Subject, *, cascade: bool = False) -> Verdict:
        """The verdict on one pair, which is the same in either order. With `cascade`, it may stop at an early stage."""
        return Verdict(*self.verify_pairs([(as_annotation(a), as_annotation(b))], cascade).to_numpy()[0])

    def score(self, annotations: pd.DataFrame, pairs: IdPairs | None = None, *, cascade: bool = False) -> pd.DataFrame:
        """`a`, `b` and the verdict's fields for pairs of image ids; without `pairs`, for all of them."""
        return pd.concat(self.score_in_parts(annotations, pairs, cascade), ignore_index=True)

    def score_in_parts(self, annotations: pd.DataFrame, pairs: IdPairs | None, cascade: bool) -> Iterator[pd.DataFrame]:
        """At least one part of `score`, each of at most `CHUNK` rows."""
        ids = image_ids(annotations)
        if pairs is None:
            self.afford_all_pairs(len(ids))
        listed = pairs[["a", "b"]].itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs
        names = combinations(ids, 2) if listed is None else ((as_text(a), as_text(b)) for a, b in listed)
        by_id, part = dict(zip(ids, annotations_of(annotations), strict=True)), list(islice(names, CHUNK))
        while True:
            if unknown := sorted({name for pair in part for name in pair} - by_id.keys()):
                raise InputError(f"The annotation table has no image_id {', '.join(map(repr, unknown[:10]))}.")
            yield pd.DataFrame(part, columns=["a", "b"]).join(
                self.verify_pairs([(by_id[a], by_id[b]) for a, b in part], cascade)
            )
            if not (part := list(islice(names, CHUNK))):
                return

    def afford_all_pairs(self, annotations: int) -> None:
        if (count := annotations * (annotations - 1) // 2) > MAX_ALL_PAIRS:
            hours = count * (self.model.cascade.seconds[FULL] if self.model.cascade else USUAL_SECONDS) / 3600
            raise InputError(
                f"{annotations:,} annotations make {count:,} pairs, over the limit of {MAX_ALL_PAIRS:,}. Scoring them "
                f"in full would take about {hours:,.0f} CPU hours. `resight search` finds each photo's likely matches "
                "without trying every pair. Or list the pairs that you want."
            )

    def verify_pairs(self, pairs: Sequence[Pair], cascade: bool = False) -> pd.DataFrame:
        return self.verify_with_features(pairs, cascade)[0]

    judge = verify_pairs  # the scripts that release 1 stored with its MLflow models call this

    def verify_with_features(self, pairs: Sequence[Pair], cascade: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The verdicts, and the features of the pairs that were judged in full: all, if the model has no cascade."""
        model, cache, stopped = self.model, self.cache, pd.DataFrame()
        if cascade and model.cascade and model.cascade.stages and pairs:
            describe_all(
                (each for pair in pairs for each in pair), model.features.extractor, cache, model.features.pattern_model
            )
            stopped = model.cascade.stop(pairs, partial(glance_at, features=model.features, cache=cache))
        rest = pd.RangeIndex(len(pairs)).difference(stopped.index)
        measured = compute_features([pairs[k] for k in rest], model.features, cache).set_axis(rest)
        full = model.judge(measured).set_axis(rest)
        verdicts = pd.concat([full, stopped]).sort_index() if len(stopped) else full
        return verdicts.assign(model_version=self.version), measured


def as_annotation(subject: Subject) -> Annotation:
    if isinstance(subject, Annotation):
        return subject
    return read_row({"path": subject} if isinstance(subject, str | PathLike) else dict(subject))
