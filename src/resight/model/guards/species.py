"""The guard against other species: the error budget holds only for photos like the training photos."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from resight.features.pairs import Pair
from resight.model.familiarity import Familiarity
from resight.runtime.arrays import Mask
from resight.runtime.cache import Cache
from resight.vision.description import Extractor
from resight.vision.texture import textures


def are_unfamiliar(pairs: Sequence[Pair], familiarity: Familiarity, extractor: Extractor, cache: Cache) -> Mask:
    """Return whether each pair is unlike the training photos. The answer is the same in either order."""
    annotations = list(chain.from_iterable(pairs))
    photo_of_end, _ = pd.factorize(np.array([annotation.key for annotation in annotations], object))
    _, first_ends = np.unique(photo_of_end, return_index=True)
    distances = familiarity.distances(textures([annotations[end] for end in first_ends], extractor, cache))
    return familiarity.is_unfamiliar(distances[photo_of_end].reshape(-1, 2))
