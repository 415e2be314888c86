from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from helpers import save

import resight
from resight import Verifier
from resight.model.calibration import PROBABILITIES
from resight.runtime.cache import Cache
from resight.runtime.workers import computed, computing


@pytest.mark.slow
def test_a_stopped_pair_costs_no_features_and_the_rest_are_verified_as_ever(cascading, herd, tmp_path):
    table = resight.read_annotations(herd.table)[:16]
    before = computed.copy()
    lazy = Verifier(cascading.model, Cache(tmp_path / "cache")).score(table, cascade=True)
    through = lazy["stage"] == "full"
    assert 0 < (computed - before)["matches"] == through.sum() < len(lazy) / 2
    full = cascading.score(table)
    pd.testing.assert_frame_equal(lazy[through], full[through], check_exact=True)
    assert through[full["decision"] == "positive"].mean() == 1
    assert set(lazy.loc[~through, "decision"]) == {"negative", "review"}
    np.testing.assert_allclose(lazy[list(PROBABILITIES)].sum(axis=1), 1)

    with computing(workers=1):
        swapped = cascading.score(table[::-1], zip(lazy["b"], lazy["a"], strict=True), cascade=True)
    pd.testing.assert_frame_equal(lazy.iloc[:, 2:], swapped.iloc[:, 2:], check_exact=True)
    for k in range(1, 16):
        assert asdict(cascading.verify(table.iloc[k], table.iloc[0], cascade=True)) == lazy.iloc[k - 1, 2:].to_dict()


def test_a_blank_photo_is_incomparable_in_the_cascade_too(cascading, herd, tmp_path):
    blank = save(tmp_path / "blank.png", np.full((200, 300), 128, np.uint8))
    assert cascading.verify(herd.a, blank, cascade=True) == cascading.verify(herd.a, blank)


def test_a_model_without_a_cascade_verifies_in_full(cascading, herd):
    older = Verifier(replace(cascading.model, cascade=None))
    assert older.verify(herd.a, herd.c, cascade=True) == cascading.verify(herd.a, herd.c)
