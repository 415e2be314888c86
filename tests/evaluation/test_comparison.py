import pytest
from helpers import SMALL, survey

import resight
from resight.data.table import write_annotations


@pytest.fixture
def early(project, herd):
    """The model `early`, trained on the first half of the animals that `herd:1` saw."""
    table = resight.read_annotations(herd.table)
    first_half = table["identity"].str[-2:].astype(int) < 10
    write_annotations(table[first_half], project / "early.csv")
    resight.train("early.csv", name="early", overrides=["features=thesis", *SMALL, "model.n_estimators=1"])


@pytest.mark.slow
def test_models_are_compared_only_on_animals_that_are_new_to_them(cli, early, herd):
    alone = cli("evaluate", herd.table, "--model", "early", "--json").json
    assert (alone["animals"], alone["models"][0]["out_of_fold"]) == (8, False)

    both = cli("evaluate", herd.table, "--model", "early", "--model", "herd", "--json").json
    assert [model["out_of_fold"] for model in both["models"]] == [False, True]
    assert both["animals"] <= 8
    first, second = (model["scores"]["auc"]["value"] for model in both["models"])
    gain = both["differences"][0]["scores"]["auc"]
    assert gain["low"] < gain["value"] == pytest.approx(second - first)
    assert "out-of-fold" in cli("evaluate", herd.table, "--model", "early", "--model", "herd").out


def test_a_model_is_never_scored_on_its_own_animals_even_under_new_names(cli, project, herd):
    table = resight.read_annotations(herd.table)
    write_annotations(table.assign(identity="new " + table["identity"]), project / "renamed.csv")
    for data in (herd.table, "renamed.csv"):
        done = cli("evaluate", data)
        assert (done.code, "0 are new to herd:1" in done.err) == (2, True)


def test_two_models_of_the_same_data_meet_on_their_out_of_fold_predictions(cli, project, herd, trained):
    same = cli("evaluate", herd.table, "--pairs", herd.pairs, "--model", "herd", "--model", "herd:1", "--json").json
    assert same["differences"][0]["scores"]["auc"] == {"value": 0, "low": 0, "high": 0}
    assert same["models"][0]["scores"]["false_match"]["value"] == trained.result.metrics["decisions/false_match"]


def test_strangers_with_the_training_animals_names_are_new_and_a_note_says_so(cli, project):
    rows = [f"{animal}{photo}" for animal in (0, 1, 4) for photo in "ab"]
    strangers = survey("strangers/t.csv", *rows, identity=[f"striped-0{row[0]}" for row in rows])
    done = cli("evaluate", strangers)
    assert "of 3 animals" in done.out
    assert "3 animal(s) (striped-00, striped-01, striped-04) have a name that herd:1 trained on" in done.out
