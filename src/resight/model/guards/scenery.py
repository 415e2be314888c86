"""The guard against shared scenery: what a fixed camera shows in every frame is no evidence of the same animal.

A pair's keypoint matches are sorted into three kinds. Those on *scenery* lie at the same place in both photos, to
the pixel, which the markings of a bending animal do not. Those on a *banner* lie along the top or the bottom of both
photos, and are more alike than any others, because they are printed. If a pair has either kind, the rest of its
matches must show the same animal by themselves.

Dense patterns also match print that is too small or too blurred for keypoints. So where the keypoints show nothing, a
pair whose patterns agree mostly along one edge is taken to have a banner too.

Positions in a photo are complex numbers, as in `features.matching.camera`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from resight.data.annotation import Annotation
from resight.features.alignment import AlignmentFeatures
from resight.features.feature_set import FeatureSet
from resight.features.group import KeypointMatching
from resight.features.matching.camera import fit_camera_movement
from resight.features.matching.correspondences import consensus, keypoint_correspondences
from resight.features.matching.dense import dense_correspondences
from resight.features.pairs import Pair, for_each_pair
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.cache import Cache
from resight.vision.chip import photo_points
from resight.vision.copies import is_copy
from resight.vision.description import Extractor
from resight.vision.pattern import TURNS
from resight.vision.preparation import posed_chip

#: Two frames of one camera have the same proportions, to within the rounding of a resized copy.
MAX_ASPECT_DIFFERENCE = 0.004
#: Scenery is found at its place to within this fraction of the chip's side, or one pixel of a small chip.
IN_PLACE = 0.004
#: Within this fraction of the chip's side, a match is near its place, as those of two well aligned crops are.
NEAR_PLACE = 0.03
#: Scenery needs this many matches in place. By chance, two strangers have one or two.
MIN_SCENERY_MATCHES = 8
#: And they must be this fraction of those that are near their place. On aligned crops of one animal, few of them are.
MIN_RIGID_FRACTION = 0.4
#: Once there is scenery, a match this near its place is taken for scenery too, since shadows creep and twigs sway.
SCENERY_MARGIN = 0.012
#: The margin grows by this fraction of the camera's shift, since a camera that turns also changes its perspective.
MARGIN_PER_SHIFT = 0.25

#: A banner lies within this fraction of the height from the top or the bottom, of both the photo and the chip.
BANNER_DEPTH = 0.2
#: A banner shows in so many matches. Their descriptors are nearer than this fraction of the distance of as many of the
#: best other matches, and nearer than this distance, which two photos of one marking seldom are.
BANNER_MATCHES = 3
MAX_BANNER_RATIO = 0.85
MAX_BANNER_DISTANCE = 0.21

#: The consensus that the other matches need. Two strangers seldom reach the lower limit. Plenty of scenery leaves some
#: stray matches among them, so more is asked in proportion to its own consensus, up to the higher limit.
MIN_CONSENSUS = 1.5
MAX_CONSENSUS = 8.0
CONSENSUS_PER_SCENERY = 0.1

PAIRS_PER_BATCH = 256  # about half a second of work


def rests_on_scenery(pairs: Sequence[Pair], feature_set: FeatureSet, cache: Cache) -> Mask:
    """Return, for each pair, whether its photos share scenery or a banner and do not match clearly without it.

    It can be asked of any pair, whatever its verdict, and gives the same answer in either order. It looks at the chips
    with their scenery left in, since the scraps that `background` misses can still match, but are too few to recognise.
    """
    if not pairs:
        return np.zeros(0, bool)
    check = partial(_pair_rests_on_scenery, feature_set.extractor, feature_set.group(AlignmentFeatures), cache)
    with_scenery = [(replace(a, other_frames=()), replace(b, other_frames=())) for a, b in pairs]
    return for_each_pair(check, with_scenery, "Checking for shared scenery", PAIRS_PER_BATCH) > 0


@dataclass(frozen=True)
class _MatchEnds:
    """Where n matches lie in one of their two annotations."""

    in_chip: Floats  # (n, 2) in pixels
    in_photo: Floats  # (n,) complex
    edge: Indices  # (n,) -1 where a banner along the top would be, 1 for one along the bottom, and otherwise 0
    chip_side: float  # in the unit of `in_photo`
    chip_pixel: float  # likewise

    @classmethod
    def of(cls, annotation: Annotation, chip_size: Indices, in_chip: Floats) -> Self:
        """Return the places of those points of the annotation's unposed chip, whose width and height are given."""
        photo_size = np.array([annotation.photo.width, annotation.photo.height])
        photo_side = np.sqrt(photo_size.prod())
        from_centre = photo_points(annotation, chip_size, in_chip + 0.5) - photo_size / 2

        down_photo = from_centre[:, 1] / photo_size[1]
        down_chip = in_chip[:, 1] / chip_size[1] - 0.5
        is_at_edge = np.minimum(abs(down_photo), abs(down_chip)) > 0.5 - BANNER_DEPTH

        _, _, box_width, box_height = annotation.box
        chip_side = np.sqrt(box_width * box_height) / photo_side
        return cls(
            in_chip=in_chip,
            in_photo=from_centre @ [1, 1j] / photo_side,
            edge=np.sign(down_photo).astype(int) * is_at_edge,
            chip_side=chip_side,
            chip_pixel=chip_side / np.sqrt(chip_size.prod()),
        )

    def at_the_same_edge_as(self, other: Self) -> Mask:
        """Return which matches lie where one banner would be in both annotations, (n,)."""
        return (self.edge != 0) & (self.edge == other.edge)


def _pair_rests_on_scenery(extractor: Extractor, alignment: AlignmentFeatures | None, cache: Cache, pair: Pair) -> bool:
    if pair[0].key == pair[1].key:
        return False
    matching = KeypointMatching(pair, extractor, cache, cache)
    a, b = matching.descriptions
    matches = np.sort(matching.matches, order="distance")
    ends_a = _MatchEnds.of(pair[0], a.size, a.xy[matches["i"]])
    ends_b = _MatchEnds.of(pair[1], b.size, b.xy[matches["j"]])

    at_edge = ends_a.at_the_same_edge_as(ends_b)
    on_scenery = _on_scenery(ends_a, ends_b, ~at_edge) if _same_proportions(pair) else np.zeros(len(matches), bool)
    of_scenery = consensus(keypoint_correspondences(a, b, matches[on_scenery]))
    of_the_rest = consensus(keypoint_correspondences(a, b, matches[~on_scenery & ~at_edge]))
    if of_the_rest >= np.clip(CONSENSUS_PER_SCENERY * of_scenery, MIN_CONSENSUS, MAX_CONSENSUS):
        return False
    shares_something = on_scenery.any() or _shows_banner(matches["distance"], at_edge)
    if not (shares_something or (alignment and _patterns_agree_along_an_edge(alignment, matching, cache))):
        return False

    # These two exceptions need pixels, so they come last. A posed animal has been cut out of its scenery.
    if any(posed_chip(annotation, extractor.chip_size, extractor.pose, cache) for annotation in pair):
        return False
    if on_scenery.any() and not _taken_at_different_times(pair):
        chip_a, chip_b = (extractor.chip(annotation, cache).pixels for annotation in pair)
        return not is_copy(chip_a, chip_b, ends_a.in_chip[on_scenery], ends_b.in_chip[on_scenery])
    return True


def _on_scenery(a: _MatchEnds, b: _MatchEnds, clear_of_banner: Mask) -> Mask:
    """Return which matches lie on scenery, (n,). None does, unless enough of them are rigidly in place.

    A banner stays where it is when the camera moves, so only the matches that are clear of one are asked about that.
    """
    chip_side = max(a.chip_side, b.chip_side)
    tolerance = max(IN_PLACE * chip_side, a.chip_pixel, b.chip_pixel)
    movement = fit_camera_movement(a.in_photo[clear_of_banner], b.in_photo[clear_of_banner], tolerance)
    misses = movement.misses(a.in_photo, b.in_photo)

    in_place = np.count_nonzero(misses[clear_of_banner] < tolerance)
    near_place = np.count_nonzero(misses[clear_of_banner] < NEAR_PLACE * chip_side)
    if in_place < max(MIN_SCENERY_MATCHES, MIN_RIGID_FRACTION * near_place):
        return np.zeros(len(misses), bool)
    return misses < max(SCENERY_MARGIN * chip_side, tolerance) + MARGIN_PER_SHIFT * abs(movement.shift)


def _shows_banner(distances: Floats, at_edge: Mask) -> bool:
    """Whether the matches along an edge are alike as only print is. Their descriptors' `distances` (n,) must rise."""
    along_edge = distances[at_edge]
    elsewhere = np.append(distances[~at_edge], np.ones(BANNER_MATCHES))
    limit = min(MAX_BANNER_RATIO * elsewhere[BANNER_MATCHES - 1], MAX_BANNER_DISTANCE)
    return bool(np.count_nonzero(along_edge < limit) >= BANNER_MATCHES)


def _patterns_agree_along_an_edge(alignment: AlignmentFeatures, keypoints: KeypointMatching, cache: Cache) -> bool:
    """Whether the dense correspondences have more of their consensus where a banner would be than elsewhere."""
    a, b = (alignment.describe(annotation, keypoints.extractor, cache) for annotation in keypoints.pair)
    dense = dense_correspondences(a, b, TURNS[keypoints.extractor.orientation], keypoints.correspondences)
    ends = []
    for annotation, chip, places in zip(
        keypoints.pair, keypoints.descriptions, (dense.source, dense.target), strict=True
    ):
        in_chip = np.column_stack([places.real, places.imag]) * np.sqrt(chip.size.prod()) - 0.5
        ends.append(_MatchEnds.of(annotation, chip.size, in_chip))
    at_edge = ends[0].at_the_same_edge_as(ends[1])
    return consensus(dense.take(np.flatnonzero(at_edge))) > consensus(dense.take(np.flatnonzero(~at_edge)))


def _same_proportions(pair: Pair) -> bool:
    aspect_a, aspect_b = (annotation.photo.width / annotation.photo.height for annotation in pair)
    return abs(aspect_a / aspect_b - 1) < MAX_ASPECT_DIFFERENCE


def _taken_at_different_times(pair: Pair) -> bool:
    """Whether the two files say so themselves. Two empty frames can otherwise be as alike as copies."""
    time_a, time_b = (annotation.photo.time for annotation in pair)
    return time_a is not None and time_b is not None and time_a != time_b
