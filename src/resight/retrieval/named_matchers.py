"""Every matcher by its name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from resight.data.annotation import Annotation
from resight.features.pairs import Pair
from resight.retrieval import matchers
from resight.retrieval.classic import CLASSICS
from resight.retrieval.lnbnn import SHORTLIST
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.description import Extractor, posed_extractor
from resight.vision.preparation import suited_pose
from resight.vision.quick import QuickExtractor

RERANKED = 30
QUICK_SHORTLIST, QUICK_UNVERIFIED = 10, 0.3  # with few keypoints, a true match can fail verification


def extractor_for(annotations: Sequence[Annotation], pose: str) -> Extractor:
    return posed_extractor(suited_pose(annotations, Cache.default()) if pose == "auto" else pose)


def untrained(extractor: Extractor, top: int) -> dict[str, matchers.Matcher]:
    """The matchers that need no model, able to rank at least `top` photos."""
    cache = Cache.default()
    quick = QuickExtractor("upright" if extractor.pose == "box" else "any")  # posing would take ten times as long
    return {
        "lnbnn": partial(matchers.lnbnn, extractor, cache, max(top, SHORTLIST)),
        "fast": partial(matchers.lnbnn, quick, cache, max(top, QUICK_SHORTLIST), unverified=QUICK_UNVERIFIED),
        **{name: partial(matchers.pairwise, name, extractor, cache) for name in CLASSICS},
    }


def reposed(verifier: Verifier, pose: str) -> Verifier:
    if pose in ("auto", (features := verifier.model.features).extractor.pose):
        return verifier
    extractor = replace(features.extractor, pose=pose, orientation=posed_extractor(pose).orientation)
    return Verifier(replace(verifier.model, features=replace(features, extractor=extractor)), verifier.cache)


def verifying(verifier: Verifier, top: int, pose: str) -> matchers.Matcher:
    """LNBNN's shortlist, of at least `top` photos, re-ranked by the verifier's probability of a match.

    A ranking decides nothing, so unlike a verdict it may use another `pose` than the model was trained in.
    """
    count, verifier = max(top, RERANKED), reposed(verifier, pose)

    def judge(pairs: Sequence[Pair]) -> Floats:
        return verifier.verify_pairs(pairs)["p_positive"].to_numpy()

    first = partial(matchers.lnbnn, verifier.model.features.extractor, verifier.cache, max(count, SHORTLIST))
    return partial(matchers.reranked, first, judge, count)
