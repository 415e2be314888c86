"""The `Annotation`: one animal in one photo. It is what this package hands to verifying, training and identifying.

An annotation holds only what scoring may use. The animal's identity and the row's image id stay in the table, so they
cannot leak into a verdict.
"""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from resight.data.photos import Photo
from resight.runtime.cache import digest

#: x, y, width and height, in pixels of the upright photo.
Box = tuple[float, float, float, float]
#: The x and y of each point, in pixels of the upright photo.
Points = tuple[tuple[float, float], ...]

#: What an annotation counts as, where no quality is stated.
USUAL_QUALITY = 3
#: The first half of a key. Two keys differ within it, so it alone settles which annotation of a pair comes first.
ORDERING_DIGITS = 16


@dataclass(frozen=True)
class Annotation:
    """One animal in one photo: where it is, and what is known about the sighting. None means unknown."""

    photo: Photo
    bbox: Box | None = None  # None for the whole photo
    theta: float = 0.0  # radians by which the box is turned clockwise about its centre
    mask: Photo | None = None  # a picture, in the photo's proportions, of which pixels are the animal
    viewpoint: str | None = None  # as `parse_viewpoint` spells it
    quality: int | None = None  # from 1 (junk) to 5 (excellent)
    time: datetime | None = None
    place: tuple[float, float] | None = None  # latitude and longitude, in degrees
    spine: Points | None = None  # along the body, from the head
    prepared: bool = False  # the photo is a posed chip already
    species: str | None = field(default=None, repr=False)  # as typed. It is no feature, and so is in no cache key
    #: The known cells of the user's own columns, as text by squashed header. A model reads only those that it names.
    #: They are left out of `repr`, and so out of every cache key.
    other_cells: tuple[tuple[str, str], ...] = field(default=(), repr=False, hash=False)
    #: Photos of the same station on other visits, which show the scenery behind the animal. See `vision.other_frames`.
    other_frames: tuple[Photo, ...] = field(default=(), repr=False)

    @property
    def box(self) -> Box:
        """The box that was given, or else the whole photo."""
        return self.bbox or (0, 0, self.photo.width, self.photo.height)

    @property
    def has_time_of_day(self) -> bool:
        """Whether its time says more than the day. A date alone is read as midnight."""
        return self.time is not None and self.time.time() != datetime.min.time()

    @cached_property
    def key(self) -> str:
        """A hash of what decides the annotation's pixels: the photo, box, angle, mask and spine.

        It keys the cache and fixes the order within a pair. Models and catalogues store it, so it must not change.
        `prepared` is not in it, so one photo must not be used both as a prepared chip and as a plain photo.
        """
        geometry = [float(value) + 0.0 for value in (*self.box, self.theta)]  # the sum turns -0.0 into 0.0
        mask_hash = self.mask.sha256 if self.mask else None
        spine = self.spine or ()
        key = digest(self.photo.sha256, geometry, mask_hash, *spine)
        if self.photo.is_redecoded or (self.mask and self.mask.is_redecoded):
            # Under the plain key, a cache may hold results from Pillow's own decoding of this file. A new ending
            # misses those, and the old start keeps the order within a pair.
            return key[:ORDERING_DIGITS] + digest(key, "redecoded")[ORDERING_DIGITS:]
        return key

    @cached_property
    def key_with_frames(self) -> str:
        """A hash of all the pixels that a description may draw on. Without `other_frames`, it is the `key`."""
        if not self.other_frames:
            return self.key
        return digest(self.key, "frames", *(frame.sha256 for frame in self.other_frames))
