"""The matchers that `--matcher` names: each is a function of `scoring` with its settings bound."""

from collections.abc import Callable, Sequence
from functools import partial

from resight.data.annotation import Annotation
from resight.retrieval.classic import CLASSIC_MATCHERS
from resight.retrieval.lnbnn import SHORTLIST
from resight.retrieval.poses import extractor_for, with_pose
from resight.retrieval.scoring import DEEPER_FACTOR, Matcher, classic_scores, lnbnn_scores, reranked_scores
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.description import Extractor
from resight.vision.quick import QuickExtractor

#: The name of the one matcher that needs a model.
VERIFIER = "verifier"
MATCHER_NAMES = (VERIFIER, "lnbnn", "fast", *CLASSIC_MATCHERS)
#: The verifier re-ranks at least this many candidates. More rescue more matches, at a full verification each.
MIN_RERANKED = 30
#: The matcher `fast` verifies few candidates, and gives up some deep matches for its speed.
FAST_SHORTLIST = 10
#: It also has few keypoints, so a true match can fail spatial verification, and all its votes must count.
FAST_ALL_VOTES_WEIGHT = 0.3


def matcher_named(
    name: str, database: Sequence[Annotation], top: int, pose: str, load_verifier: Callable[[], Verifier]
) -> Matcher:
    """Return the matcher of that name, able to rank at least `top` candidates. Only `VERIFIER` loads a model."""
    if name == VERIFIER:
        return verifier_matcher(load_verifier(), top, pose)
    return untrained_matchers(extractor_for(database, pose), top)[name]


def untrained_matchers(extractor: Extractor, top: int) -> dict[str, Matcher]:
    """Return the matchers that need no model, by name, each able to rank at least `top` candidates."""
    cache = Cache.default()
    # Posing a chip would take ten times as long as the rest of `fast`, so it allows for any orientation instead.
    quick = QuickExtractor("upright" if extractor.pose == "box" else "any")
    matchers: dict[str, Matcher] = {
        "lnbnn": partial(lnbnn_scores, extractor, cache, max(top, SHORTLIST)),
        "fast": partial(lnbnn_scores, quick, cache, max(top, FAST_SHORTLIST), all_votes_weight=FAST_ALL_VOTES_WEIGHT),
    }
    for name in CLASSIC_MATCHERS:
        matchers[name] = partial(classic_scores, name, extractor, cache)
    return matchers


def verifier_matcher(verifier: Verifier, top: int, pose: str) -> Matcher:
    """Return a matcher that re-ranks at least `top` of LNBNN's best by the verifier's probability of a match.

    A ranking decides nothing, so unlike a verdict it may use another `pose` than the model was trained in.
    """
    posed = with_pose(verifier, pose)
    features = posed.model.features
    count = max(top, MIN_RERANKED)
    lnbnn = partial(lnbnn_scores, features.extractor, posed.cache, max(DEEPER_FACTOR * count, SHORTLIST))
    return partial(reranked_scores, lnbnn, posed.match_probabilities, count)
