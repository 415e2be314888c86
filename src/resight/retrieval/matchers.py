"""Every matcher by its name."""

from collections.abc import Sequence
from functools import partial

from resight.features.pairs import Pair
from resight.retrieval import scoring
from resight.retrieval.classic import CLASSICS
from resight.retrieval.lnbnn import SHORTLIST
from resight.retrieval.poses import with_pose
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.description import Extractor
from resight.vision.quick import QuickExtractor

RERANKED = 30
QUICK_SHORTLIST, QUICK_UNVERIFIED = 10, 0.3  # with few keypoints, a true match can fail verification


def untrained(extractor: Extractor, top: int) -> dict[str, scoring.Matcher]:
    """The matchers that need no model, able to rank at least `top` photos."""
    cache = Cache.default()
    quick = QuickExtractor("upright" if extractor.pose == "box" else "any")  # posing would take ten times as long
    return {
        "lnbnn": partial(scoring.lnbnn_scores, extractor, cache, max(top, SHORTLIST)),
        "fast": partial(scoring.lnbnn_scores, quick, cache, max(top, QUICK_SHORTLIST), unverified=QUICK_UNVERIFIED),
        **{name: partial(scoring.pairwise, name, extractor, cache) for name in CLASSICS},
    }


def verifying(verifier: Verifier, top: int, pose: str) -> scoring.Matcher:
    """LNBNN's shortlist, of at least `top` photos, re-ranked by the verifier's probability of a match.

    A ranking decides nothing, so unlike a verdict it may use another `pose` than the model was trained in.
    """
    count, verifier = max(top, RERANKED), with_pose(verifier, pose)

    def judge(pairs: Sequence[Pair]) -> Floats:
        return verifier.verify_pairs(pairs)["p_positive"].to_numpy()

    first = partial(scoring.lnbnn_scores, verifier.model.features.extractor, verifier.cache, max(count, SHORTLIST))
    return partial(scoring.reranked, first, judge, count)
