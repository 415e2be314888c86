"""Pictures of the pairs that a model gets wrong, and of suspected label errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import cv2
import pandas as pd

from resight.data.annotation import Annotation
from resight.evaluation.evidence import draw_pair
from resight.evaluation.metrics import Classified, classifications
from resight.training.cross_validation import CrossValidation

WIDTH = 860


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    caption: str


def failures(trial: CrossValidation, count: int) -> dict[str, pd.DataFrame]:
    """The most confident cases of each kind of failure, under a title that counts them all and names their sample.

    A kind is a cell off the diagonal of a classifier's first confusion matrix.
    """
    table = trial.table[["a", "b", "animal_a"]].join(trial.verdicts)
    table["p_other"] = 1 - table["p_photobomb"]
    first_results: dict[str, Classified] = {}
    for result in classifications(trial):
        first_results.setdefault(result.model, result)

    found = {}
    for result in first_results.values():
        for (truth, labelled), (predicted, taken) in permutations(enumerate(result.classes), 2):
            wrong = table[result.rows][(result.truth == truth) & (result.predicted == predicted)]
            if len(wrong):
                title = f"{labelled.capitalize()} pairs taken for {taken} ({len(wrong):,} of the {result.sample})"
                found[title] = _most_confident(wrong, f"p_{taken}", count)
    return found


def _most_confident(wrong: pd.DataFrame, confidence: str, count: int) -> pd.DataFrame:
    """The `count` highest in the column `confidence`, of different animals where possible, each with a caption."""
    worst = wrong.sort_values(confidence, ascending=False, kind="stable")
    worst = worst.sort_values("animal_a", key=pd.Series.duplicated, kind="stable")[:count]
    captions = [
        f"match {row.p_positive:.0%}, photobomb {row.p_photobomb:.0%}, decision: {row.decision}"
        for row in worst.itertuples()
    ]
    return worst.assign(caption=captions)


def suspect_picks(suspects: pd.DataFrame, count: int) -> pd.DataFrame:
    captions = [
        f"{row.kind}? Named {row.identity_a or 'nothing'} and {row.identity_b or 'nothing'}; match {row.p_positive:.0%}"
        + (f". The first looks like {row.a_looks_like}" if row.a_looks_like else "")
        for row in suspects[:count].itertuples()
    ]
    return suspects[:count].assign(caption=captions)


def draw(picks: pd.DataFrame, annotations: Mapping[str, Annotation], trial: CrossValidation) -> list[Picture]:
    """`picks` has the columns `a`, `b` and `caption`."""
    pictures = []
    for a, b, caption in picks[["a", "b", "caption"]].itertuples(index=False):
        pixels = draw_pair((annotations[a], annotations[b]), trial.features, trial.cache)[0]
        zoom = min(WIDTH / pixels.shape[1], 1)
        small = cv2.resize(pixels[..., ::-1], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        pictures.append(
            Picture(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), f"{a} and {b}: {caption}")
        )
    return pictures
