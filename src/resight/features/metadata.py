"""The thesis's nine global features: what viewpoint, quality, time and place say about a pair."""

import numpy as np

from resight.data.annotation import Annotation
from resight.data.places import great_circle_km
from resight.data.times import posix_seconds
from resight.data.viewpoints import viewpoint_code, viewpoint_distance

VIEWPOINT = ("global(view_min)", "global(view_max)", "global(view_delta)")
QUALITY = ("global(qual_min)", "global(qual_max)", "global(qual_delta)")
PLACE = ("global(gps_delta)", "global(speed)")
TIME_AND_PLACE = ("global(time_delta)", *PLACE)
GLOBAL_NAMES = (*VIEWPOINT, *QUALITY, *TIME_AND_PLACE)


def global_features(a: Annotation, b: Annotation) -> list[float]:
    """In the order of `GLOBAL_NAMES`, in hours, km and km/h. What is unknown is NaN, and sorts last."""
    views = np.sort([viewpoint_code(a.viewpoint), viewpoint_code(b.viewpoint)])
    low, high = np.sort([a.quality or np.nan, b.quality or np.nan])
    hours = abs(posix_seconds(a.time) - posix_seconds(b.time)) / 3600
    km = great_circle_km(*sorted([a.place, b.place])) if a.place and b.place else np.nan
    speed = km / np.maximum(hours, 1 / 3600)  # clocks tick in seconds
    return [*views, viewpoint_distance(a.viewpoint, b.viewpoint), low, high, high - low, hours, km, speed]
