"""What a model's training photos looked like, so that it can tell when it is shown something else.

A photo's *distance* is how far its texture lies from those of the nearest training photos. It is measured in units of
how much the training photos vary, so a model of varied photos is the more tolerant. `training.familiarity` fits it,
and `guards.species` asks it about every pair.
"""

from dataclasses import dataclass

import numpy as np

from resight.runtime.arrays import Floats, Learned, Mask

#: A distance is the mean over so many training photos, so that one stray photo among them vouches for nothing.
NEIGHBOURS = 3
#: One odd photo is common within a species, so it makes its pair unfamiliar only beyond this many times the limit.
LONE_PHOTO_TOLERANCE = 2
#: Distances are computed for so many photos at a time, which bounds the memory.
PHOTOS_PER_PART = 64


@dataclass(frozen=True, eq=False, repr=False)
class Familiarity(Learned):
    """The textures of the training photos, and how far from them a pair may lie. A texture has d numbers."""

    references: Floats  # (photos, d) textures
    whitening: Floats  # (d, d): multiplied by this, textures vary by about 1 in every direction
    limit: Floats  # () the largest `pair_distances` at which the model still decides

    def distances(self, textures: Floats) -> Floats:
        """Return the distance (n,) of each of the textures (n, d). It does not depend on the others."""
        references = self._whitened(self.references)
        distances = np.zeros(len(textures))
        for start in range(0, len(textures), PHOTOS_PER_PART):
            part = slice(start, start + PHOTOS_PER_PART)
            to_each = np.linalg.norm(self._whitened(textures[part])[:, None] - references, axis=2)
            distances[part] = np.sort(to_each, axis=1)[:, :NEIGHBOURS].mean(axis=1)
        return distances

    def is_unfamiliar(self, distances: Floats) -> Mask:
        """Return whether each pair is unlike the training photos, from the distances (n, 2) of its two photos."""
        return pair_distances(distances) > self.limit

    def _whitened(self, textures: Floats) -> Floats:
        # Unlike a matrix product, this rounds alike for any number of rows.
        return np.asarray((textures[:, :, None] * self.whitening).sum(axis=1))


def pair_distances(distances: Floats) -> Floats:
    """Return a distance (n,) for each pair, from those (n, 2) of its photos. It is mostly that of the nearer one."""
    return np.asarray(np.maximum(distances.min(axis=1), distances.max(axis=1) / LONE_PHOTO_TOLERANCE))
