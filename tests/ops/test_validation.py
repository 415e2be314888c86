"""Running a suite: what is taken from the cache, and that checking many columns together hides no failure."""

import sys

import numpy as np
import pandas as pd
import pytest

from resight.ops.validation import IN_RANGE, BadExpectation, run_suite
from resight.runtime.cache import Cache

TABLE = pd.DataFrame({"x1": [0.0, 1.0, np.nan], "x2": np.nan, "x3": [0.5, 2.0, 3.0], "y": 9.0})


def in_range(meta, **arguments):
    return {"type": IN_RANGE, "kwargs": {"min_value": 0, "max_value": {"$PARAMETER": "top"}, **arguments}, "meta": meta}


@pytest.mark.parametrize(("top", "passed"), [(3, [True, True, True]), (2, [True, True, False])])
def test_a_pattern_of_columns_gives_what_each_gives_by_itself(top, passed):
    one_by_one = [in_range({}, column=column) for column in ("x1", "x2", "x3")]

    checks = run_suite("ranges", [in_range({"columns": "^x"})], TABLE, Cache(), {"top": top})

    assert [check.passed for check in checks] == passed
    assert checks == run_suite("ranges", one_by_one, TABLE, Cache(), {"top": top})


def test_only_an_unchanged_suite_on_an_unchanged_table_does_without_great_expectations(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    entries = [in_range({"columns": "^x"})]
    first = run_suite("ranges", entries, TABLE, cache, {"top": 2})
    monkeypatch.setitem(sys.modules, "great_expectations", None)

    assert run_suite("ranges", entries, TABLE.copy(), cache, {"top": 2}) == first

    changes = [
        (entries, TABLE, 3),
        (entries, TABLE.replace(2.0, 2.5), 2),
        (entries, TABLE.rename(columns={"y": "x4"}), 2),
        ([in_range({"columns": "^y"})], TABLE, 2),
    ]
    for other_entries, table, top in changes:
        with pytest.raises(ImportError):
            run_suite("ranges", other_entries, table, cache, {"top": top})


def test_an_unknown_expectation_is_named():
    with pytest.raises(BadExpectation, match="ExpectMiracles"):
        run_suite("typo", [{"type": "expect_miracles", "kwargs": {}}], TABLE, Cache())
