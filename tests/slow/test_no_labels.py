"""The synthetic herd without its labels: training on it, and a catalogue that teaches itself."""

import pandas as pd
import pytest
from helpers import SMALL, artifact

import resight

pytestmark = pytest.mark.slow


@pytest.fixture
def truth(herd):
    """The herd's rows. Their paths and boxes alone are written to `photos.csv`."""
    rows = pd.read_csv(herd.table, dtype=str)
    rows["path"] = [herd.table.parent / path for path in rows["path"]]
    rows.filter(["image_id", "path", "bbox", "theta"]).to_csv("photos.csv", index=False)
    return rows.set_index("image_id")


def test_a_run_without_labels_says_that_it_estimates_and_leaves_the_champion(project, truth, herd, cli):
    done = cli("train", "photos.csv", "--name", "herd", *SMALL)

    assert "herd:2 is the challenger: it learned from provisional animals" in done.out
    assert "The budget of false matches rests on decoys." in done.out
    assert "Every figure on this page is an estimate." in artifact(project, "report.html").read_text()
    verifier = resight.load("herd:2")
    assert verifier.card["thresholds"]["reject"] is None
    assert verifier.verify(herd.a, herd.b).reason == "the markings match, by a budget estimated from decoys"
    assert verifier.verify(herd.a, herd.c).decision == "review"


def test_identify_needs_no_model(truth, cli, tmp_path):
    result = cli("identify", "photos.csv", "--catalogue", "cat", "-o", "out.csv", "--json").json

    assert result["self_taught"]
    assert result["budget_rests_on"] == "decoys"
    assert not list(tmp_path.glob("mlruns")) + list(tmp_path.glob("demo"))

    # So few photos cannot keep the budget of links, so the model shows its worth in the order of the candidates.
    catalogue = resight.open_catalogue("cat")
    identity = truth["identity"]
    ranks = []
    while question := catalogue.next_question():
        same = next((each for each in question.candidates if identity[each] == identity[question.subject]), None)
        if same:
            ranks.append(question.candidates.index(same))
        catalogue.answer(question, same=same)
    assert ranks.count(0) > 0.75 * len(ranks)
    individual = catalogue.table().set_index("image_id")["individual"]
    assert identity.groupby(individual).nunique().max() == 1
    assert individual.nunique() <= truth.groupby(["identity", "viewpoint"]).ngroups
