"""How a fixed camera moved between two frames, which says where the scenery of one lies in the other.

Most often it has not moved at all. But wind, a passing animal or a change of its card may nudge it.

Positions are complex numbers x + iy, so that a zoom and a turn together are one multiplication. They are measured from
the photo's centre, and their unit is its side, meaning the side of a square with the photo's area.
"""

from dataclasses import dataclass

import numpy as np

from resight.runtime.arrays import Floats

#: How far a camera may have moved between two frames, as when its card was changed, in photo sides.
MAX_SHIFT = 0.15
#: How far its zoom and turn together may be from none. This is about 5 degrees.
MAX_TURN = 0.08
#: So many of the best matches each propose a movement of the camera.
PROPOSALS = 64
#: The movement is fitted again at each of these multiples of the tolerance, to the matches that it explains so well.
REFITS = (4, 3, 2, 1.5, 1)


@dataclass(frozen=True)
class CameraMovement:
    """The map from a place in one frame to the same scenery in another."""

    factor: complex = 1  # the zoom (modulus) and turn (argument)
    shift: complex = 0

    @property
    def is_slight(self) -> bool:
        """Whether a fixed camera could have moved so."""
        return abs(self.shift) < MAX_SHIFT and abs(self.factor - 1) < MAX_TURN

    def misses(self, source: Floats, target: Floats) -> Floats:
        """Return how far each target (n,) lies from where scenery at its source would be."""
        return np.abs(self.factor * source + self.shift - target)


def fit_camera_movement(source: Floats, target: Floats, tolerance: float) -> CameraMovement:
    """Return the slight movement, or none, that explains most matches within `tolerance`. The best must come first."""
    shifts = target - source
    proposed = shifts[np.abs(shifts) < MAX_SHIFT][:PROPOSALS]
    movements = [CameraMovement()]
    if len(proposed):
        votes = (np.abs(shifts - proposed[:, None]) < REFITS[0] * tolerance).sum(axis=1)
        movements.append(_refit(CameraMovement(shift=proposed[votes.argmax()]), source, target, tolerance))
    return max(movements, key=lambda movement: np.count_nonzero(movement.misses(source, target) < tolerance))


def _refit(movement: CameraMovement, source: Floats, target: Floats, tolerance: float) -> CameraMovement:
    for multiple in REFITS:
        near = movement.misses(source, target) < multiple * tolerance
        design = np.column_stack([source[near], np.ones(near.sum())])
        fitted = CameraMovement(*np.linalg.lstsq(design, target[near])[0])
        if fitted.is_slight:
            movement = fitted
    return movement
