"""A result finds its run again, wherever the working folder now is. Each test starts in another than the run's."""

from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from resight import ResightError
from resight.data.sheets import write_sheet
from resight.ops.store import Store
from resight.ops.training_result import _read_predictions


def test_the_tables_are_the_runs_and_line_up(trained):
    result = trained.result
    table, predictions = result.pair_table(), result.predictions()
    shared = ["a", "b", "fold", "label", "photobomb", "evaluation", "made", "lnbnn"]
    pd.testing.assert_frame_equal(table[shared], predictions[shared], check_dtype=False)
    assert set(trained.verifier.model.feature_names) < set(table)
    scored = predictions[predictions["evaluation"]]
    assert roc_auc_score(scored["label"] == "positive", scored["p_positive"]) == pytest.approx(result.metrics["auc"])
    assert not list(Path().iterdir())


def test_the_address_is_the_runs_page_and_stays_out_of_the_json(trained):
    result = trained.result
    experiment = Store.locate(result.tracking_uri).client.get_experiment_by_name("herd").experiment_id
    assert result.url().startswith(f"http://127.0.0.1:5000/#/experiments/{experiment}/runs/{result.run_id}?")
    assert result.url("http://localhost:81/").startswith("http://localhost:81/#/experiments/")
    assert " ".join(asdict(result)) == "name version alias why champion run_id metrics notes candidates"


def test_a_store_that_has_gone_is_named_and_not_made_again(trained):
    with pytest.raises(ResightError, match=r"no longer at .*gone"):
        replace(trained.result, tracking_uri="gone").pair_table()
    assert not Path("gone").exists()


def test_image_ids_come_back_as_they_were():
    written = pd.DataFrame({"a": ["007", "=1+1"], "b": ["NA", "1e3"], "p_positive": [0.1 + 0.2, 1e-17]})
    write_sheet(written, Path("p.csv"))
    assert _read_predictions(Path("p.csv")).to_dict() == written.to_dict()
