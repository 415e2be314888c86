"""What `verify`, `score` and `plot_evidence` do around the verifier: load it, read the input and write the files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.faults import log_notes
from resight.data.sheets import write_sheet
from resight.model.guards.reasons import UNFAMILIAR
from resight.ops.loading import ModelChoice, load_verifier
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.verifier import Subject, Verdict, Verifier, as_annotation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from resight.data.reading import Options
    from resight.vision.detection.detector import Detector


@dataclass(frozen=True)
class ScoreSummary:
    """What `score_to_file` wrote. The fields are the keys of `resight score --json`."""

    output: str
    pairs: int
    model_version: str
    decisions: dict[str, int]  # pairs per decision, the commonest first
    stages: dict[str, int]  # pairs per stage of the cascade at which they stopped, the commonest first
    unfamiliar: int  # pairs that went to review for being unlike the training photos


def verify_photos(
    a: str, b: str, model: str | None, plot: Path | None, detector: "Detector | None", *, any_species: bool
) -> Verdict:
    """Return the verdict on two photos, or on the main animal that a `detector` finds in each.

    If `plot` is given, also draw the evidence there as a PNG.
    """
    pair = (as_annotation(a), as_annotation(b))  # first, so that a bad photo is named even if there is no model
    verifier = _verifier(model, any_species)
    if detector:
        pair = (_main_animal_of(pair[0], a, detector), _main_animal_of(pair[1], b, detector))
    verdict = verifier.verify(*pair)
    if plot:
        from resight.evaluation.evidence import plot_verdict  # Matplotlib is slow to import

        write_whole(plot, plot_verdict(pair, verdict, verifier.model.features, verifier.cache))
    return verdict


def _verifier(model: str | None, any_species: bool) -> Verifier:
    verifier = load_verifier(model)
    return verifier.for_any_species() if any_species else verifier


def _main_animal_of(whole: Annotation, name: str, detector: "Detector") -> Annotation:
    """The annotation of the main animal in the photo of that name. Notes tell of other animals, and of a poor one."""
    from resight.vision.detection.detector import with_box

    animals = detector.find(whole.photo)
    if not animals:
        raise InputError(
            f"The detector found no animal in {name}. "
            "If there is one, give a lower --confidence, or crop the photos and leave out --boxes auto."
        )
    main = animals[0]
    if len(animals) > 1:
        log_notes([f"{name} shows {len(animals)} animals, and the most prominent was compared. `score` compares all."])
    if main.set_aside:
        log_notes([f"The animal in {name} may be impossible to identify, since it is {main.set_aside}."])
    return with_box(whole, main.box)


def plot_evidence(a: Subject, b: Subject, *, model: ModelChoice = None) -> "Figure":
    """Return a figure of the verdict on two photos, and of the markings that correspond in them.

    The photos are those of `Verifier.verify`, and `model` is a verifier or whatever `load` takes. A notebook shows the
    figure, and its `savefig` writes it.
    """
    from resight.evaluation.evidence import evidence_figure

    pair = (as_annotation(a), as_annotation(b))
    verifier = load_verifier(model)
    return evidence_figure(pair, verifier.verify(*pair), verifier.model.features, verifier.cache)


def score_to_file(
    data: str,
    reading: "Options",
    pair_file: Path | None,
    model: str | None,
    output: Path,
    *,
    cascade: bool,
    any_species: bool,
) -> ScoreSummary:
    """Write a CSV with the verdict on each pair in `pair_file`, or else on all pairs of `data`, and count them.

    The verdicts are written part by part, so the number of pairs is not limited by memory.
    """
    from resight.catalogue.reading import read_any  # `verify` needs none of the readers

    verifier = _verifier(model, any_species)
    dataset = read_any(data, verifier.model.sides, **reading).report_or_raise()
    pairs = dataset.pairs(pair_file) if pair_file else None
    decisions = Counter[str]()
    stages = Counter[str]()
    reasons = Counter[str]()

    def counted_parts() -> Iterator[pd.DataFrame]:
        for part in verifier.score_in_parts(dataset.annotations, pairs, cascade):
            decisions.update(part["decision"])
            stages.update(part["stage"])
            reasons.update(part["reason"])
            yield part

    write_sheet(counted_parts(), output)
    return ScoreSummary(
        output=str(output),
        pairs=decisions.total(),
        model_version=verifier.version,
        decisions=dict(decisions.most_common()),
        stages=dict(stages.most_common()),
        unfamiliar=reasons[UNFAMILIAR],
    )
