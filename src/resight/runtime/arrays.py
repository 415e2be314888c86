"""Names for the kinds of array that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of either precision
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[Any]  # bytes: (height, width) grey, or (height, width, 3) RGB
Arrays = dict[str, NDArray[Any]]
