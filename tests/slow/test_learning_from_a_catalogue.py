"""From identify back to train: a catalogue's labels give it a model of its own."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import SMALL, individuals

from resight.catalogue.store import CatalogueStore

pytestmark = pytest.mark.slow


def test_training_on_a_catalogue_sets_its_model_and_identify_decides_again(cli, herd, stored):
    rows = pd.read_csv(herd.table, dtype=str)
    unnamed = rows["encounter"].str.endswith("-2") & (rows["encounter"] < "04")
    rows.assign(identity=rows["identity"].mask(unnamed)).to_csv("some.csv", index=False)
    cli("identify", "some.csv", "--images", herd.table.parent, "--catalogue", "cat", "--model", stored)
    assert len(individuals("cat")[""].split()) == unnamed.sum()

    assert "cat:1 is now the catalogue's model" in cli("train", "cat", *SMALL, "budget.false_link=0.4").out
    catalogue = CatalogueStore(Path("cat"))
    assert catalogue.verifier(catalogue.state().model).card["metrics"]["data/annotations"] >= (~unnamed).sum()
    result = cli("identify", "--catalogue", "cat", "-o", "out.csv", "--json").json
    assert result["model_version"] == "cat:1"
    assert result["budget_holds"]
    assert result["new_below"] == 0  # since the review was unfinished
    found = pd.read_csv("out.csv", dtype=str)
    linked = unnamed & found["individual"].isin(rows["identity"])
    assert linked.any()
    assert found["individual"][linked | ~unnamed].equals(rows["identity"][linked | ~unnamed])
