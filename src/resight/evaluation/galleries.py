"""Pictures of the pairs that a model gets wrong, and of suspected label errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import cv2
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.pairs import STATES
from resight.evaluation.evidence import draw_pair
from resight.learning.calibration import PROBABILITIES
from resight.learning.trial import Trial

WIDTH = 860


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    caption: str


def failures(trial: Trial, count: int) -> dict[str, pd.DataFrame]:
    """For each kind of failure that occurs, its most confident cases, of different animals where possible."""
    rows = trial.table[["a", "b", "animal_a", "label", "photobomb", "made"]].join(trial.verdicts)
    real, likeliest = rows["made"] == "", rows[list(PROBABILITIES)].idxmax(axis=1)
    kinds = {
        f"{truth.capitalize()} pairs taken for {taken}": (
            real & (rows["label"] == truth) & (likeliest == f"p_{taken}"),
            rows[f"p_{taken}"],
        )
        for truth, taken in permutations(STATES, 2)
    }
    kinds["Photobombs missed"] = rows["photobomb"] & ~rows["flagged"], -rows["p_photobomb"]
    kinds["Other pairs taken for photobombs"] = real & ~rows["photobomb"] & rows["flagged"], rows["p_photobomb"]
    found = {}
    for title, (wrong, confidence) in kinds.items():
        worst = rows.loc[confidence[wrong].sort_values(ascending=False, kind="stable").index]
        worst = worst.sort_values("animal_a", key=pd.Series.duplicated, kind="stable")[:count]
        captions = [
            f"match {row.p_positive:.0%}, photobomb {row.p_photobomb:.0%}, decision: {row.decision}"
            for row in worst.itertuples()
        ]
        if captions:
            found[f"{title} ({wrong.sum():,}{', made examples included' * (wrong & ~real).any().item()})"] = (
                worst.assign(caption=captions)
            )
    return found


def suspect_picks(suspects: pd.DataFrame, count: int) -> pd.DataFrame:
    captions = [
        f"{row.kind}? Named {row.identity_a or 'nothing'} and {row.identity_b or 'nothing'}; match {row.p_positive:.0%}"
        + (f". The first looks like {row.a_looks_like}" if row.a_looks_like else "")
        for row in suspects[:count].itertuples()
    ]
    return suspects[:count].assign(caption=captions)


def draw(picks: pd.DataFrame, annotations: Mapping[str, Annotation], trial: Trial) -> list[Picture]:
    """`picks` has the columns `a`, `b` and `caption`."""
    pictures = []
    for a, b, caption in picks[["a", "b", "caption"]].itertuples(index=False):
        pixels = draw_pair((annotations[a], annotations[b]), trial.features, trial.match_state.learner.cache)[0]
        zoom = min(WIDTH / pixels.shape[1], 1)
        small = cv2.resize(pixels[..., ::-1], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        pictures.append(
            Picture(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), f"{a} and {b}: {caption}")
        )
    return pictures
