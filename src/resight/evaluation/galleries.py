"""The report's pictures of pairs: those that the model gets wrong, and those whose labels look wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import cv2
import pandas as pd

from resight.data.annotation import Annotation
from resight.evaluation.evidence import draw_pair
from resight.evaluation.metrics import Classified, classifications
from resight.training.cross_validation import CrossValidation

MAX_WIDTH = 860  # pixels
JPEG_QUALITY = 80  # the pictures are embedded in the page, and make up most of its size


@dataclass(frozen=True)
class Picture:
    """Two chips with their matches."""

    jpeg: bytes
    caption: str


def failures(cv: CrossValidation, count: int) -> dict[str, pd.DataFrame]:
    """The `count` most confident cases of each kind of failure, under a title that counts them all.

    A kind of failure is a cell off the diagonal of a classifier's first confusion matrix.
    """
    table = cv.table[["a", "b", "animal_a"]].join(cv.verdicts)
    table["p_other"] = 1 - table["p_photobomb"]
    first_results: dict[str, Classified] = {}
    for result in classifications(cv):
        first_results.setdefault(result.model, result)

    found = {}
    for result in first_results.values():
        for (truth, labelled), (predicted, taken) in permutations(enumerate(result.classes), 2):
            wrong = table[result.rows][(result.truth == truth) & (result.predicted == predicted)]
            if len(wrong):
                title = f"{labelled.capitalize()} pairs taken for {taken} ({len(wrong):,} of the {result.sample})"
                found[title] = _most_confident(wrong, f"p_{taken}", count)
    return found


def strongest_suspects(suspects: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first `count` rows of `find_suspects`, each with a `caption`."""
    captions = []
    for row in suspects[:count].itertuples():
        names = f"{row.identity_a or 'nothing'} and {row.identity_b or 'nothing'}"
        caption = f"{row.kind}? Named {names}; match {row.p_positive:.0%}"
        if row.a_looks_like:
            caption += f". The first looks like {row.a_looks_like}"
        captions.append(caption)
    return suspects[:count].assign(caption=captions)


def draw(pairs: pd.DataFrame, annotations: Mapping[str, Annotation], cv: CrossValidation) -> list[Picture]:
    """A picture for each row of `pairs`, which has the image ids `a` and `b` and a `caption`."""
    pictures = []
    for a, b, caption in pairs[["a", "b", "caption"]].itertuples(index=False):
        pixels, _ = draw_pair((annotations[a], annotations[b]), cv.features, cv.cache)
        zoom = min(MAX_WIDTH / pixels.shape[1], 1)
        small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        pictures.append(Picture(jpeg.tobytes(), f"{a} and {b}: {caption}"))
    return pictures


def _most_confident(wrong: pd.DataFrame, confidence: str, count: int) -> pd.DataFrame:
    """The `count` highest in the column `confidence`, of different animals where possible, each with a `caption`."""
    worst = wrong.sort_values(confidence, ascending=False, kind="stable")
    worst = worst.sort_values("animal_a", key=pd.Series.duplicated, kind="stable")[:count]
    captions = [
        f"match {row.p_positive:.0%}, photobomb {row.p_photobomb:.0%}, decision: {row.decision}"
        for row in worst.itertuples()
    ]
    return worst.assign(caption=captions)
