"""Why a pair got its verdict: how its probabilities stand to the thresholds, and which feature groups moved them."""

import html
import math
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from resight.model.contributions import EXPLAINED, group_contributions
from resight.model.guards.reasons import GUARD_REASONS
from resight.model.model import Model

#: Each threshold's probability, the side on which it takes effect, and what it then does.
_RULES = {
    "accept": ("p_positive", "above", "accepted as a match"),
    "reject": ("p_positive", "below", "rejected"),
    "veto": ("p_photobomb", "above", "held back as a photobomb"),
}
#: A probability is shown with at least so many decimals, and with up to so many where it is close to 0 or 1.
MIN_DECIMALS = 3
MAX_DECIMALS = 8
TEXT_WIDTH = 100  # characters

_BLANK = "A photo has too few keypoints to compare. That alone decides, so no threshold or feature played a part."
_STOPPED = (
    "The cascade stopped this pair at its stage {stage!r}, so the full model never saw it, and the probabilities are "
    "that stage's. To see what the feature groups say, verify the pair without the cascade."
)
_STAGE_DISAGREES = "A stage rejects a pair only if all its forests agree, and only as negative, never as incomparable."
_FOLDS_DISAGREE = "A rejection also needs every forest of the cross-validation to agree, and at least one did not."
_GUARDED = "A guard made this decision, whatever the thresholds say, because the error budget does not hold here."
_METHOD = "The feature groups moved it from a reference pair, whose features lie where the trees first split:"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a pair got its verdict. Get one from `Verdict.explain`, and print it or show it in a notebook."""

    decision: str
    reason: str
    probabilities: "pd.Series[float]"  # the verdict's four, by name
    thresholds: dict[str, float | None]  # those that applied, of `accept`, `reject` and `veto`. None if one is off
    #: The probabilities of a reference pair. It is empty if the full model did not decide.
    baseline: "pd.Series[float]"
    #: A row for each feature group, the one that moved `p_positive` most first, and a column for each probability.
    #: With `baseline`, they add up to `probabilities`. It has no rows if the full model did not decide.
    contributions: pd.DataFrame
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return what the explanation adds to its verdict, as plain data."""
        return {
            "thresholds": self.thresholds,
            "baseline": self.baseline.to_dict(),
            "contributions": self.contributions.to_dict("index"),
            "notes": self.notes,
        }

    def details(self) -> str:
        """Return the explanation as text, without the decision that heads it."""
        paragraphs = [f"  {sentence}" for sentence in self._threshold_sentences()]
        paragraphs += [textwrap.fill(note, TEXT_WIDTH) for note in self.notes]
        if self.thresholds:
            paragraphs.insert(0, "Thresholds:")
        if not self.contributions.empty:
            paragraphs += [_METHOD, textwrap.indent(self._table().to_string(), "  ")]
        return "\n".join(paragraphs)

    def __repr__(self) -> str:
        return f"{self.decision}: {self.reason}\n{self.details()}"

    def _repr_html_(self) -> str:
        """What Jupyter shows."""
        parts = [f"<p><strong>{html.escape(self.decision)}</strong>: {html.escape(self.reason)}</p>"]
        if self.thresholds:
            items = [f"<li>{html.escape(sentence)}</li>" for sentence in self._threshold_sentences()]
            parts.append(f"<ul>{''.join(items)}</ul>")
        parts += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        if not self.contributions.empty:
            parts += [f"<p>{_METHOD}</p>", self._table().to_html(border=0)]
        return "\n".join(parts)

    def _threshold_sentences(self) -> list[str]:
        sentences = []
        for name, threshold in self.thresholds.items():
            probability, side, effect = _RULES[name]
            if threshold is None:
                sentences.append(f"{name} is off, so no pair is {effect}.")
                continue
            value = self.probabilities[probability]
            passes = value > threshold if side == "above" else value < threshold
            standing = side if passes else f"not {side}"
            decimals = _decimals_to_tell_apart(value, threshold)
            sentences.append(f"{probability} {value:.{decimals}f} is {standing} {name}, {threshold:.{decimals}f}.")
        return sentences

    def _table(self) -> pd.DataFrame:
        """The sum from the reference pair to this one, as text."""
        rows = [
            self.baseline.map("{:.3f}".format).to_frame("reference pair").T,
            self.contributions.map("{:+z.3f}".format),
            self.probabilities.map("{:.3f}".format).to_frame("this pair").T,
        ]
        return pd.concat(rows)


def explain(verdict: Mapping[str, Any], model: Model, features: pd.DataFrame) -> Explanation:
    """Return the explanation of the model's verdict, which is given by its fields.

    `features` has the pair's row of `compute_features`, or no row if the cascade stopped the pair.
    """
    probabilities = pd.Series({name: verdict[name] for name in EXPLAINED}, dtype=float)
    is_guarded = verdict["reason"] in GUARD_REASONS
    in_review = verdict["decision"] == "review" and not is_guarded
    thresholds: dict[str, float | None] = {}
    baseline = pd.Series(dtype=float)
    contributions = pd.DataFrame(index=pd.Index([], name="group"), columns=EXPLAINED, dtype=float)
    notes = []

    if features.empty:
        assert model.cascade, "only a cascade stops a pair"
        thresholds = {"reject": model.cascade.reject}
        notes.append(_STOPPED.format(stage=verdict["stage"]))
        if in_review and verdict["p_positive"] < (model.cascade.reject or 0):
            notes.append(_STAGE_DISAGREES)
    elif features["blank"].item():
        notes.append(_BLANK)
    else:
        thresholds = asdict(model.thresholds)
        baseline, contributions = group_contributions(model, features.iloc[0])
        contributions = contributions.sort_values("p_positive", key=abs, ascending=False, kind="stable")
        looks_rejected = model.thresholds.rejects(verdict["p_positive"])
        if in_review and looks_rejected and not model.thresholds.vetoes(verdict["p_photobomb"]):
            notes.append(_FOLDS_DISAGREE)
    if is_guarded:
        notes.append(_GUARDED)
    return Explanation(
        verdict["decision"], verdict["reason"], probabilities, thresholds, baseline, contributions, notes
    )


def _decimals_to_tell_apart(value: float, threshold: float) -> int:
    """Enough decimals that the threshold looks neither like the value, nor like 0 or 1."""
    gaps = [gap for gap in (abs(value - threshold), threshold, 1 - threshold) if gap > 0]
    needed = math.ceil(-math.log10(min(gaps)))
    return min(max(needed, MIN_DECIMALS), MAX_DECIMALS)
