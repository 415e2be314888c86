from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import save

from resight import InputError
from resight.training.labels import gather
from resight.training.split import PER_ANIMAL, split_animals


@pytest.fixture
def table(tmp_path):
    def make(**columns):
        count = len(next(iter(columns.values())))
        paths = [save(tmp_path / f"{k}.png", np.array([divmod(k, 256)], np.uint8)) for k in range(count)]
        return pd.DataFrame({"image_id": list(map(str, range(count))), "path": paths, **columns})

    return make


def explicit(*rows):
    return pd.DataFrame(rows, columns=["a", "b", "label", "photobomb"], dtype=object)


def named(population, pairs):
    return {
        tuple(sorted(map(int, population.ids[[i, j]]))): label for i, j, label in pairs[["i", "j", "label"]].to_numpy()
    }


def all_labels(population):
    return named(population, population.pairs(*np.triu_indices(len(population.ids), 1)))


def test_labels_follow_names_and_viewpoints(table):
    population = gather(
        table(identity=["x", "x", "x", "y", "unknown"], viewpoint=["left", "frontleft", "right", None, "left"]), None, 1
    )
    assert population.left_out == 1
    assert all_labels(population) == {
        (0, 1): "positive",
        **dict.fromkeys([(0, 2), (1, 2)], "incomparable"),
        **dict.fromkeys([(0, 3), (1, 3), (2, 3)], "negative"),
    }


def test_positives_span_encounters_groups_and_bursts(table):
    start = datetime(2024, 1, 1)
    for columns in (
        {"encounter": "aab"},
        {"group": "aab"},
        {"time": [start + timedelta(minutes=m) for m in (0, 50, 200)]},
    ):
        population = gather(
            table(identity=["x"] * 3, **{name: list(values) for name, values in columns.items()}), None, 1
        )
        assert set(all_labels(population)) == {(0, 2), (1, 2)}


def test_a_row_with_no_encounter_joins_the_one_that_its_burst_names(table):
    times = ["2024-01-01 10:00", "2024-01-01 10:01", "2024-02-01 10:00"]
    population = gather(table(identity=["x"] * 3, encounter=["e", None, None], time=times), None, 1)
    assert set(all_labels(population)) == {(0, 2), (1, 2)}


@pytest.mark.parametrize("first", range(0, 24, 3))
def test_three_recaptures_reach_three_folds(table, first):
    sides = [side for k in range(30) for side in ("left", "left" if first <= k < first + 3 else "right")]
    split = split_animals(gather(table(identity=[f"n{k // 2}" for k in range(60)], viewpoint=sides), None, 1))
    assert sorted(split.fold[split.pairs.query("label == 'positive'")["i"]]) == [0, 1, 2]


def test_explicit_labels_outrank_the_rule_and_join_names(table):
    given = explicit(("0", "1", "incomparable", None), ("2", "3", "positive", None), ("0", "24", "positive", None))
    split = split_animals(gather(table(identity=[f"n{k // 3}" for k in range(24)] + [None]), given, 1))
    labels = named(split.population, split.pairs)
    assert [labels[pair] for pair in [(0, 1), (2, 3), (0, 5), (0, 24)]] == ["incomparable", *["positive"] * 3]


def test_a_pair_file_alone_is_enough(table):
    rows = [(str(a), str(b), "positive" if a // 2 == b // 2 else "negative", None) for a in range(12) for b in range(a)]
    split = split_animals(gather(table(identity=[None] * 12), explicit(*rows), 1))
    assert split.pairs["label"].value_counts().to_dict() == {"negative": 12, "positive": 6}
    assert split.straddling == 48


def test_skewed_data_splits_by_animal_with_no_animal_dominating(table):
    identities = ["star"] * 200 + [f"twice{k // 2}" for k in range(12)] + [f"once{k}" for k in range(60)]
    split = split_animals(gather(table(identity=identities), None, 1))
    assert pd.Series(split.fold).groupby(split.population.animal).nunique().max() == 1
    assert (split.fold[split.pairs["i"]] == split.fold[split.pairs["j"]]).all()
    assert (split.pairs["label"] == "positive").sum() == PER_ANIMAL["positive"] + 6


def test_the_fingerprint_follows_content_and_not_order_or_names(table):
    rows = table(identity=[f"n{k // 3}" for k in range(24)])
    renamed = rows.assign(identity=rows["identity"] + "x", image_id=rows["image_id"] + "y")[::-1]
    relabelled = rows.assign(identity=["n1", *rows["identity"][1:]])
    same, again, other = (split_animals(gather(each, None, 1)).fingerprint for each in (rows, renamed, relabelled))
    assert same == again != other


@pytest.mark.parametrize("identities", [["x"] * 5, list("abcdefgh"), [None] * 3])
def test_too_little_data_says_what_is_needed(table, identities):
    with pytest.raises(InputError, match="needs at least 6 animals"):
        split_animals(gather(table(identity=identities), None, 1))
