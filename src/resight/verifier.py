"""The one deployable object: annotations in, verdicts out.

`Verifier.verify_in_full` is the verify journey. Everything else here is a way to hand it pairs.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.in_memory import Picture, is_picture
from resight.data.rows import read_row
from resight.data.table import annotations_of, image_ids
from resight.features.feature_file import FileFeatures
from resight.features.feature_set import compute_features, describe_all
from resight.features.pairs import Pair
from resight.features.stages import compute_stage_features
from resight.model.cascade import FULL
from resight.model.decision import decide, state_probabilities
from resight.model.file_format import describe_model, load_model, save_model
from resight.model.guards import apply_guards
from resight.model.model import Model
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError, ResightError

if TYPE_CHECKING:
    from resight.model.explanation import Explanation

#: A photo's path, its pixels, or one row of annotation columns.
Subject: TypeAlias = "str | PathLike[str] | Picture | Mapping[str, Any] | pd.Series[Any] | Annotation"
#: Pairs of image ids: a table with the columns `a` and `b`, or tuples.
IdPairs: TypeAlias = pd.DataFrame | Iterable[tuple[str, str]]

#: Scoring all pairs is refused beyond this many, which is about a working day of one core.
MAX_ALL_PAIRS = 2_000_000
#: For that refusal's estimate, where the model does not record its own cost.
USUAL_SECONDS_PER_PAIR = 0.015
#: Pairs are scored so many at a time, which bounds the memory.
PAIRS_PER_PART = 20_000
MAX_IDS_NAMED = 10  # in an error


class _WithGrounds:
    """Gives a verdict a slot for what it rests on. A slot stays out of its fields, its `vars` and its pickle."""

    __slots__ = ("_grounds",)
    _grounds: tuple[Model, pd.DataFrame]  # the model, and the pair's part of `Verified.features`

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True)
class Verdict(_WithGrounds):
    """What a model says about one pair. The three probabilities of the match state sum to 1."""

    p_positive: float  # the same animal
    p_negative: float  # different animals
    p_incomparable: float  # the photos cannot tell
    p_photobomb: float  # a second animal is causing the match
    decision: Literal["positive", "negative", "incomparable", "review"]
    reason: str
    stage: str  # `full`, or the stage of the cascade at which the pair stopped
    model_version: str

    def explain(self) -> "Explanation":
        """Return the thresholds that the verdict was held to, and how far each feature group moved it."""
        from resight.model.explanation import explain

        if not hasattr(self, "_grounds"):
            raise ResightError(
                "Only a verdict that comes straight from `verify` can explain itself, and not a copy or a pickled "
                "one. Verify the pair again."
            )
        return explain(vars(self), *self._grounds)


class Verified(NamedTuple):
    """Verdicts, and the features that they rest on. Both are indexed by the pairs' positions."""

    verdicts: pd.DataFrame  # the fields of a `Verdict`
    features: pd.DataFrame  # only of the pairs that reached the full model


class Verifier:
    """Says whether two annotations show the same animal. Get one from `resight.load`."""

    def __init__(self, model: Model, cache: Cache | None = None) -> None:
        self.model = model
        self.cache = cache or Cache.default()

    @classmethod
    def load(cls, path: str | PathLike[str], cache: Cache | None = None) -> "Verifier":
        """The verifier in a verifier file."""
        return cls(load_model(Path(path)), cache)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a verifier file."""
        save_model(self.model, Path(path))

    @property
    def version(self) -> str:
        """The model's name and version, as its verdicts give them."""
        return self.model.card.model_version

    @property
    def card(self) -> dict[str, Any]:
        """What the model was trained on, how well it did, its settings and its thresholds, as plain data."""
        description = describe_model(self.model)
        shown = ("format_version", "features", "thresholds", "cascade")
        card = description["card"] | {name: description.get(name) for name in shown}
        files = [{"name": group.file, "sha256": group.source.sha256} for group in self.model.features.files]
        return card | {"feature_files": files}

    def trusting(self, *hashes: str) -> "Verifier":
        """A verifier like this one that may run the feature files with these SHA-256 hashes. Nothing is recorded."""
        features = self.model.features
        groups = tuple(
            group.trusted() if isinstance(group, FileFeatures) and group.source.sha256 in hashes else group
            for group in features.groups
        )
        return Verifier(replace(self.model, features=replace(features, groups=groups)), self.cache)

    def for_any_species(self) -> "Verifier":
        """A verifier like this one that also decides on photos unlike its training photos, where no budget holds."""
        return Verifier(replace(self.model, familiarity=None), self.cache)

    def verify(self, a: Subject, b: Subject, *, cascade: bool = False) -> Verdict:
        """The verdict on one pair, which is the same in either order. With `cascade`, it may stop at an early stage."""
        verdicts, features = self.verify_with_features([(as_annotation(a), as_annotation(b))], cascade)
        verdict = Verdict(*verdicts.to_numpy()[0])
        object.__setattr__(verdict, "_grounds", (self.model, features))  # it is frozen
        return verdict

    def features(self, a: Subject, b: Subject) -> "pd.Series[float]":
        """The features that the model sees of one pair, by name. They are the same in either order."""
        features = compute_features([(as_annotation(a), as_annotation(b))], self.model.features, self.cache)
        return features[list(self.model.feature_names)].iloc[0].rename(self.version).rename_axis("feature")

    def score(self, annotations: pd.DataFrame, pairs: IdPairs | None = None, *, cascade: bool = False) -> pd.DataFrame:
        """A row with `a`, `b` and the verdict's fields for each pair of image ids. Without `pairs`, for all pairs."""
        ids = image_ids(annotations)
        if pairs is None:
            self.refuse_too_many_pairs(len(ids))  # before any photo is opened
        by_id = dict(zip(ids, annotations_of(annotations), strict=True))
        return pd.concat(self.score_in_parts(by_id, pairs, cascade), ignore_index=True)

    def score_in_parts(
        self, annotations: Mapping[str, Annotation], pairs: IdPairs | None, cascade: bool
    ) -> Iterator[pd.DataFrame]:
        """The rows of `score`, for annotations by image id, in one or more parts of up to `PAIRS_PER_PART`."""
        if pairs is None:
            self.refuse_too_many_pairs(len(annotations))
        self.model.features.columns.check(annotations)
        id_pairs = combinations(annotations, 2) if pairs is None else _as_id_pairs(pairs)
        part = list(islice(id_pairs, PAIRS_PER_PART))
        while True:
            _refuse_unknown_ids(part, annotations)
            verdicts = self.verify_pairs([(annotations[a], annotations[b]) for a, b in part], cascade)
            yield pd.DataFrame(part, columns=["a", "b"]).join(verdicts)
            part = list(islice(id_pairs, PAIRS_PER_PART))
            if not part:
                return

    def refuse_too_many_pairs(self, annotations: int) -> None:
        """Raise `InputError`, with the cost and a better way, if so many annotations make too many pairs to score."""
        count = annotations * (annotations - 1) // 2
        if count <= MAX_ALL_PAIRS:
            return
        seconds_per_pair = self.model.cascade.seconds[FULL] if self.model.cascade else USUAL_SECONDS_PER_PAIR
        hours = count * seconds_per_pair / 3600
        raise InputError(
            f"{annotations:,} annotations make {count:,} pairs, over the limit of {MAX_ALL_PAIRS:,}. Scoring them "
            f"in full would take about {hours:,.0f} CPU hours. `resight search` finds each photo's likely matches "
            "without trying every pair. Or list the pairs that you want."
        )

    def verify_pairs(self, pairs: Sequence[Pair], cascade: bool = False) -> pd.DataFrame:
        """A row with the verdict's fields for each pair."""
        return self.verify_with_features(pairs, cascade).verdicts

    judge = verify_pairs  # the name that the scripts stored with older MLflow models call

    def verify_with_features(self, pairs: Sequence[Pair], cascade: bool) -> Verified:
        """The verdicts and their features. With `cascade`, only the pairs that it lets through are verified in full."""
        stopped = self._stop_early(pairs) if cascade else pd.DataFrame()
        if stopped.empty:
            return self.verify_in_full(pairs)
        remaining = pd.RangeIndex(len(pairs)).difference(stopped.index)
        full = self.verify_in_full([pairs[place] for place in remaining])
        verdicts = pd.concat([full.verdicts.set_axis(remaining), stopped]).sort_index()
        return Verified(verdicts, full.features.set_axis(remaining))

    def verify_in_full(self, pairs: Sequence[Pair]) -> Verified:
        """The verify journey: annotations, descriptions, features, probabilities, decision, guards."""
        features = compute_features(pairs, self.model.features, self.cache)  # describes each photo, then each pair
        predictions = self.model.predict(features)
        verdicts = decide(predictions, self.model.calibration, self.model.thresholds, self.model.card.budget_rests_on)
        verdicts = apply_guards(verdicts, pairs, self.model, self.cache)
        return Verified(verdicts.assign(stage=FULL, model_version=self.version), features)

    def match_probabilities(self, pairs: Sequence[Pair]) -> Floats:
        """Each pair's `p_positive`, for a ranking, which needs no decision and no guards."""
        predictions = self.model.predict(compute_features(pairs, self.model.features, self.cache))
        return state_probabilities(predictions.match_state, predictions.blank, self.model.calibration)[:, 0]

    def _stop_early(self, pairs: Sequence[Pair]) -> pd.DataFrame:
        """The verdicts of the pairs that the cascade stops, by position. A model with no stages stops none."""
        cascade = self.model.cascade
        if not (pairs and cascade and cascade.stages):
            return pd.DataFrame()
        describe_all((annotation for pair in pairs for annotation in pair), self.model.features, self.cache)
        stage_features = partial(compute_stage_features, feature_set=self.model.features, cache=self.cache)
        verdicts = cascade.stop_early(pairs, stage_features)
        verdicts = apply_guards(verdicts, [pairs[place] for place in verdicts.index], self.model, self.cache)
        return verdicts.assign(model_version=self.version)


def as_annotation(subject: Subject) -> Annotation:
    """The annotation that a path, a picture or a row of annotation columns stands for."""
    return subject if isinstance(subject, Annotation) else read_row(as_row(subject))


def as_row(subject: object) -> dict[str, Any]:
    """The annotation columns of a path, a picture or a row. Raises `InputError` for anything else."""
    if isinstance(subject, str | PathLike) or is_picture(subject):
        return {"path": subject}
    if isinstance(subject, pd.DataFrame):
        raise InputError("Expected one photo, but got a data frame. Give one of its rows, such as table.iloc[0].")
    if hasattr(subject, "_asdict"):  # a row of `itertuples`
        return dict(subject._asdict())
    if hasattr(subject, "keys"):
        return dict(cast(Mapping[str, Any], subject))
    raise InputError(
        "A photo is a path, a NumPy array, a PIL image or a row of annotation columns, "
        f"but this is of type {type(subject).__name__}."
    )


def _as_id_pairs(pairs: IdPairs) -> Iterator[tuple[str, str]]:
    rows = pairs[["a", "b"]].itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs
    return ((as_text(a), as_text(b)) for a, b in rows)


def _refuse_unknown_ids(id_pairs: Iterable[tuple[str, str]], annotations: Mapping[str, Annotation]) -> None:
    unknown = sorted({image_id for pair in id_pairs for image_id in pair} - annotations.keys())
    if unknown:
        raise InputError(f"The annotation table has no image_id {', '.join(map(repr, unknown[:MAX_IDS_NAMED]))}.")
