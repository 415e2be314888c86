"""Every matcher by its name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from resight.data.annotation import Annotation
from resight.matching import matchers
from resight.matching.classic import CLASSICS
from resight.matching.features import Pair
from resight.matching.lnbnn import SHORTLIST
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.description import Extractor, posed_extractor
from resight.vision.preparation import suited_pose

RERANKED = 30


def extractor_for(annotations: Sequence[Annotation], pose: str) -> Extractor:
    return posed_extractor(suited_pose(annotations) if pose == "auto" else pose)


def untrained(extractor: Extractor, top: int) -> dict[str, matchers.Matcher]:
    """The matchers that need no model, able to rank at least `top` photos."""
    cache = Cache.default()
    classics = {name: partial(matchers.pairwise, name, extractor, cache) for name in CLASSICS}
    return {"lnbnn": partial(matchers.lnbnn, extractor, cache, max(top, SHORTLIST)), **classics}


def verifying(verifier: Verifier, top: int, pose: str) -> matchers.Matcher:
    """LNBNN's shortlist, of at least `top` photos, re-ranked by the verifier's probability of a match.

    A ranking decides nothing, so unlike a verdict it may use another `pose` than the model was trained in.
    """
    count, features = max(top, RERANKED), verifier.model.features
    if pose not in ("auto", features.extractor.pose):
        extractor = replace(features.extractor, pose=pose, orientation=posed_extractor(pose).orientation)
        verifier = Verifier(replace(verifier.model, features=replace(features, extractor=extractor)), verifier.cache)

    def judge(pairs: Sequence[Pair]) -> Floats:
        return verifier.judge(pairs)["p_positive"].to_numpy()

    first = partial(matchers.lnbnn, verifier.model.features.extractor, verifier.cache, max(count, SHORTLIST))
    return partial(matchers.reranked, first, judge, count)
