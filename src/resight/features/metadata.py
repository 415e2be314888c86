"""The feature group of metadata: what viewpoint, quality, time and place say about a pair.

These are the nine "global" features of Crall's thesis.
"""

from dataclasses import dataclass

import numpy as np

from resight.data.annotation import Annotation
from resight.data.places import great_circle_km
from resight.data.times import posix_seconds
from resight.data.viewpoints import viewpoint_code, viewpoint_distance
from resight.features.group import FeatureGroup, KeypointMatching
from resight.runtime.cache import Cache
from resight.vision.description import Extractor
from resight.vision.sides import given_viewpoint

VIEWPOINT = ("global(view_min)", "global(view_max)", "global(view_delta)")
QUALITY = ("global(qual_min)", "global(qual_max)", "global(qual_delta)")
TIME_GAP = "global(time_delta)"
PLACE = ("global(gps_delta)", "global(speed)")
TIME_AND_PLACE = (TIME_GAP, *PLACE)
GLOBAL_NAMES = (*VIEWPOINT, *QUALITY, *TIME_AND_PLACE)

SECONDS_PER_HOUR = 3600
#: Cameras' clocks count whole seconds, so two photos with the same time may be up to a second apart.
SHORTEST_GAP_HOURS = 1 / SECONDS_PER_HOUR


@dataclass(frozen=True)
class MetadataFeatures(FeatureGroup[Annotation]):
    """Compares what the table says about the two annotations."""

    kind = "metadata"
    runs_in_workers = False

    @property
    def names(self) -> list[str]:
        """The nine `GLOBAL_NAMES`."""
        return list(GLOBAL_NAMES)

    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Annotation:
        """The annotation itself, which holds its metadata."""
        return annotation

    def measure(self, a: Annotation, b: Annotation, keypoints: KeypointMatching) -> list[float]:
        """The `global_features` of the pair."""
        return global_features(a, b)


def global_features(a: Annotation, b: Annotation) -> list[float]:
    """The values of `GLOBAL_NAMES`, with gaps in hours, km and km/h.

    What is unknown is NaN. Where only one of two values is known, it counts as the minimum. An inferred side counts as
    unknown, because a forest would trust it as far as a given one.
    """
    viewpoints = given_viewpoint(a), given_viewpoint(b)
    view_min, view_max = np.sort([viewpoint_code(viewpoint) for viewpoint in viewpoints])
    view_delta = viewpoint_distance(*viewpoints)
    quality_min, quality_max = np.sort([a.quality or np.nan, b.quality or np.nan])
    hours = abs(posix_seconds(a.time) - posix_seconds(b.time)) / SECONDS_PER_HOUR
    km = great_circle_km(*sorted([a.place, b.place])) if a.place and b.place else np.nan
    speed = km / np.maximum(hours, SHORTEST_GAP_HOURS)
    return [view_min, view_max, view_delta, quality_min, quality_max, quality_max - quality_min, hours, km, speed]
