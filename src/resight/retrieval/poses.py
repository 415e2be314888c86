"""Choosing the pose that photos are described in before a search. A pose says how a chip is cut and turned."""

from collections.abc import Sequence
from dataclasses import replace

from resight.data.annotation import Annotation
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.description import Extractor, posed_extractor
from resight.vision.preparation import suited_pose


def extractor_for(annotations: Sequence[Annotation], pose: str) -> Extractor:
    """Return an untrained extractor in that pose. With `auto`, it is the pose that suits these annotations."""
    if pose == "auto":
        pose = suited_pose(annotations, Cache.default())
    return posed_extractor(pose)


def with_pose(verifier: Verifier, pose: str) -> Verifier:
    """Return a verifier like this one that describes photos in `pose`. With `auto`, it keeps its own.

    The model's thresholds hold only for the pose that it was trained in, so use the result to rank, not to decide.
    """
    features = verifier.model.features
    if pose in ("auto", features.extractor.pose):
        return verifier
    extractor = replace(features.extractor, pose=pose, orientation=posed_extractor(pose).orientation)
    model = replace(verifier.model, features=replace(features, extractor=extractor))
    return Verifier(model, verifier.cache)
