"""The champion rule: when a newly registered version becomes the one that a model's bare name stands for.

It must have been scored on the same pairs and under the same error budget as the champion, and its average precision
must be higher by more than chance would give. A version that learned without enough labels never replaces a champion.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from mlflow.exceptions import MlflowException

from resight.evaluation.gain import chance_gain
from resight.ops.model_versions import ModelVersions
from resight.runtime.errors import InputError
from resight.training.split import Split
from resight.verifier import Verifier

#: The tags of a registered version, which `ModelVersions.add` writes.
Tags = Mapping[str, str]


@dataclass(frozen=True)
class Ruling:
    """Whether a version replaces the champion, with the reason in words for the user."""

    wins: bool
    why: str


def challenge(versions: ModelVersions, champion: int | None, version: int, verifier: Verifier, split: Split) -> Ruling:
    """Return whether `verifier`, scored on `split` and registered as `version`, beats the version `champion`."""
    if champion is None:
        return Ruling(True, "there was no champion")
    if champion == version:
        return Ruling(True, "it was promoted by hand")
    if split.population.provisional:
        return Ruling(False, "it learned from provisional animals, so its scores are only estimates")

    tags = {number: entry.tags for number, entry in versions.by_number().items()}
    if obstacle := _why_incomparable(tags[version], tags[champion]):
        return Ruling(False, obstacle)

    score = float(tags[version]["average_precision"])
    champion_score = float(tags[champion]["average_precision"])
    scores = f"its average precision is {score:.4f}, against the champion's {champion_score:.4f}"
    if score <= champion_score:
        return Ruling(False, scores)

    try:
        champion_verifier = versions.download(champion)
    except (InputError, MlflowException, OSError):
        return Ruling(False, f"{scores}, but the champion's file cannot be read, so the gain cannot be tested")

    candidates = _candidates_tried(tags, champion, version)
    gain_by_chance = chance_gain(split, verifier.model.record, champion_verifier.model.record, candidates)
    limit = f"up to {gain_by_chance:.4f}"
    if candidates > 1:
        limit += f" for the best of {candidates} candidates"
    if score - champion_score > gain_by_chance:
        return Ruling(True, f"{scores}, a gain beyond chance ({limit})")
    return Ruling(False, f"{scores}, a gain within chance ({limit})")


def _why_incomparable(tags: Tags, champion_tags: Tags) -> str | None:
    """Return why a version's score cannot be set against the champion's, or None if it can."""
    if tags["fingerprint"] != champion_tags["fingerprint"]:
        return "the champion was scored on other data, so the scores cannot be compared"
    if tags["budget"] != champion_tags["budget"]:
        return f"the champion has another error budget ({champion_tags['budget']})"
    return None


def _candidates_tried(tags: Mapping[int, Tags], champion: int, version: int) -> int:
    """Return how many settings have been tried against this champion, those of `version` included.

    Seeds that are tried one run at a time are as many chances of a lucky score as one sweep of them.
    """
    total = 0
    for number, version_tags in tags.items():
        is_rival = number > champion or number == version
        if is_rival and not _why_incomparable(version_tags, tags[champion]):
            total += int(version_tags.get("candidates", 1))  # the versions of older stores lack the tag
    return total
