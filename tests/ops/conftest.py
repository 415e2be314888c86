"""Views of the shared training run."""

import pandas as pd
import pytest
from helpers import artifact

from resight.ops.store import Store


@pytest.fixture
def pair_table(trained):
    """The pair table that the run logged."""
    return pd.read_parquet(artifact(trained.folder, "pair_table.parquet"))


@pytest.fixture
def store(project):
    """A copy of the run's store, ready for writing."""
    store = Store.locate()
    store.prepare()
    return store
