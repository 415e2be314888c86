"""One animal in one photo, with only what scoring may use: no identity, id or file name."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from resight.data.photos import Photo
from resight.runtime.cache import digest

Box = tuple[float, float, float, float]
Points = tuple[tuple[float, float], ...]

ORDERING_DIGITS = 16  # half of a key


@dataclass(frozen=True)
class Annotation:
    """`bbox` is x, y, width, height in upright pixels, turned clockwise by `theta` radians about its centre."""

    photo: Photo
    bbox: Box | None = None
    theta: float = 0.0
    mask: Photo | None = None
    viewpoint: str | None = None
    quality: int | None = None
    time: datetime | None = None
    place: tuple[float, float] | None = None
    spine: Points | None = None  # along the body, from the head
    prepared: bool = False  # the photo is a posed chip already

    @property
    def box(self) -> Box:
        return self.bbox or (0, 0, self.photo.width, self.photo.height)

    @cached_property
    def key(self) -> str:
        """Names the pixels. It keys the cache and fixes the order within a pair."""
        geometry = [float(value) + 0.0 for value in (*self.box, self.theta)]
        key = digest(self.photo.sha256, geometry, self.mask and self.mask.sha256, *self.spine or ())
        if self.photo.is_redecoded or (self.mask and self.mask.is_redecoded):
            # A cache may hold what was computed from the other pixels. The key's start keeps the order within a pair.
            return key[:ORDERING_DIGITS] + digest(key, "redecoded")[ORDERING_DIGITS:]
        return key
