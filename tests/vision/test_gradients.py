import numpy as np
from helpers import texture

from resight.vision.gradients import gradient_cells


def test_gradients_do_not_depend_on_where_arrays_lie_in_memory():
    grey = texture(0, (108, 340))
    ballast = []
    results = set()

    for k in range(40):
        ballast.append(np.empty(100_000 + 16 * k, np.uint8))  # moves whatever is allocated next
        (cells,) = gradient_cells(grey, spacings=[1])
        results.add(cells.tobytes())

    assert len(results) == 1
