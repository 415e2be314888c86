import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from resight.evaluation import figures


@pytest.mark.parametrize("lowest", [1, 0.95, 0.92, 0.87, 0.4, 0])
def test_the_rank_figures_ticks_stand_where_their_labels_say(lowest):
    axes = Figure().subplots()
    figures.cmc(axes, pd.DataFrame({"rank": [1, 2], "lnbnn": [lowest, 1], "reranked": 1, "queries": 100}))
    labelled = [float(label.get_text().strip("%").replace("\N{MINUS SIGN}", "-")) for label in axes.get_yticklabels()]
    np.testing.assert_allclose(labelled, 100 * axes.get_yticks(), atol=1e-6)
