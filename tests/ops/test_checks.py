"""The data checks, on the shared run's pair table and on damaged copies of it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_files import BRIGHTNESS, group_of

from resight import InputError
from resight.ops.checks import check_feature_files, check_pair_table, enforce
from resight.ops.composition import load_config
from resight.runtime.cache import Cache

REPORT = Path("report.html")


@pytest.fixture
def run_checks(verifier):
    """A function that checks a table under the default limits."""
    limits = load_config().checks
    return lambda table: check_pair_table(table, verifier.model.features.names, limits, Cache())


@pytest.mark.slow
def test_a_table_without_metadata_or_incomparable_pairs_passes(pair_table, run_checks):
    plain = pair_table[pair_table["label"] != "incomparable"].copy()
    plain[list(plain.filter(like="global("))] = np.nan

    enforce(run_checks(plain), len(plain), REPORT)

    assert "Succeeded" in REPORT.read_text()


def test_metadata_that_gives_away_the_label_fails_by_default(pair_table, run_checks):
    pair_table.loc[pair_table["label"] == "negative", "global(time_delta)"] = np.nan

    checks = run_checks(pair_table)

    with pytest.raises(InputError, match=r"max_nan_metadata_gap. \(global\(time_delta\)"):
        enforce(checks, len(pair_table), REPORT)
    turned_off = [check for check in checks if check.expected.endswith("non null values to be between, min 0")]
    assert turned_off == []


def test_an_own_column_that_gives_away_the_label_fails(pair_table, verifier):
    name = "column(sex_same)"
    pair_table[name] = np.where(pair_table["label"] == "positive", 1, np.nan)

    checks = check_pair_table(pair_table, [*verifier.model.features.names, name], load_config().checks, Cache())

    assert [(check.suite, check.column) for check in checks if not check.passed] == [("missing_by_class", name)]


def test_a_files_features_must_have_values_within_their_ranges():
    names = '["fine", "high", "empty"]\nRANGES = {"fine": (0, float("inf")), "high": (0, 1)}'
    group = group_of(BRIGHTNESS.replace('["gap"]', names))
    table = pd.DataFrame({"own(fine)": [np.nan, 9], "own(high)": [0, 2], "own(empty)": np.nan})

    failed = {check.column: check.advice for check in check_feature_files(table, [group], Cache()) if not check.passed}

    assert failed.keys() == {"own(high)", "own(empty)"}
    assert "own.py left its range" in failed["own(high)"]


def test_each_way_of_breaking_the_table_is_explained(pair_table, run_checks):
    no_real_positives = pair_table[(pair_table["label"] == "negative") | (pair_table["made"] != "")]
    repeated = no_real_positives[:1].rename(columns={"a": "b", "b": "a"})
    repeated = repeated.assign(fold=(repeated["fold"] + 1) % 3, label="maybe")
    broken = pd.concat([no_real_positives, repeated], ignore_index=True)
    broken = broken.drop(columns="global(qual_min)").copy()
    broken.loc[0, ["global(speed)", "sum(scale1[ratio<1.0])", "mean(fgweight[ratio<1.0])"]] = np.inf
    broken[["med(scale1[ratio<1.0])", "len(matches[ratio<1.0])"]] = np.nan

    with pytest.raises(InputError) as caught:
        enforce(run_checks(broken), len(broken), REPORT)

    causes = [
        "Too few pairs are positive",
        "twice",
        "two folds",
        "A label is not",
        "columns are not",
        "speed is impossible",
        "or infinite",
        "outside 0 to 1",
        "Almost no pair",
        "Counts and sums",
    ]
    assert [cause for cause in causes if cause not in str(caught.value)] == []
    assert "Failed" in REPORT.read_text()
