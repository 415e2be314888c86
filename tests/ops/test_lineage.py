"""The data sets that a run logs, as MLflow reads them back."""

import json
import shutil

import mlflow
import pandas as pd
from helpers import save, survey, texture
from mlflow.types import Schema

from resight.data.reading import read_data
from resight.ops.lineage import annotation_input, pair_input
from resight.ops.tracking import start_run


def digest_of(table):
    return annotation_input(read_data(table), table).dataset.digest


def test_a_run_its_children_and_its_models_name_their_data(store, trained, herd):
    run = store.client.get_run(trained.result.run_id)
    by_context = {given.tags[0].value: given for given in run.inputs.dataset_inputs}
    annotations = by_context["training"].dataset
    for context, file in {"training": herd.table, "labels": herd.pairs}.items():
        dataset = by_context[context].dataset
        assert mlflow.data.get_source(dataset).load() == str(file)
        assert json.loads(dataset.profile)["num_rows"] == len(pd.read_csv(file))
    assert "identity" in Schema.from_json(json.dumps(json.loads(annotations.schema)["mlflow_colspec"])).input_names()

    for output in run.outputs.model_outputs:
        metrics = store.client.get_logged_model(output.model_id).metrics
        assert {(each.dataset_name, each.dataset_digest) for each in metrics} == {
            ("herd/annotations.csv", annotations.digest)
        }

    inputs = [by_context["training"]]
    with start_run(store, run.info.experiment_id, "sweep", {}, inputs) as parent, parent.child("one") as child:
        assert store.client.get_run(child.id).inputs.dataset_inputs == inputs


def test_the_digest_follows_photos_and_labels_but_not_folders_or_order():
    first = digest_of(survey("one/t.csv", "1a", "1b", "2a", identity=["x", "x", "y"]))
    shutil.copytree("one", "two")
    pd.read_csv("one/t.csv")[::-1].to_csv("two/t.csv", index=False)
    assert digest_of("two/t.csv") == first

    save("two/1a.png", texture(9))
    assert digest_of("two/t.csv") != first
    assert digest_of(survey("one/t.csv", "1a", "1b", "2a", identity=["x", "y", "y"])) != first


def test_a_data_frame_has_a_source_that_mlflow_can_read():
    pairs = pd.DataFrame({"a": ["1a"], "b": ["2a"], "label": ["negative"], "photobomb": [True]})
    dataset = pair_input(pairs, pairs).dataset
    assert mlflow.data.get_source(dataset).to_dict() == {"tags": {}}
    assert json.loads(dataset.profile) == {"num_rows": 1, "labels": {"negative": 1}, "photobombs": 1}
