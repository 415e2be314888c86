"""Verifiers as MLflow models give the verdicts that they give in resight."""

from dataclasses import asdict

import mlflow
import pandas as pd


def test_both_models_of_a_run_load_in_mlflow_with_signatures_and_no_pickle(trained, herd):
    pair = pd.DataFrame({"a": [str(herd.a)], "b": [str(herd.b)]})
    first_outputs = {}
    for path in trained.folder.glob("mlruns/**/MLmodel"):
        model = mlflow.pyfunc.load_model(str(path.parent))
        predicted = model.predict(pair)
        assert list(predicted) == model.metadata.get_output_schema().input_names()
        first_outputs[predicted.columns[0]] = predicted.iloc[0, 0]

    verdict = trained.verifier.verify(herd.a, herd.b)
    assert first_outputs == {"p_positive": verdict.p_positive, "p_photobomb": verdict.p_photobomb}
    assert not list(trained.folder.rglob("*.pkl"))


def test_an_exported_pyfunc_gives_whole_verdicts_with_metadata(cli, stored, cascading, herd):
    assert cli("export", "--pyfunc", "-o", "batch", "--model", stored).code == 0
    rows = pd.DataFrame({"a": str(herd.a), "b": str(herd.b), "meta_a": [None, '{"bbox": [0, 0, 99, 80]}']})

    predicted = mlflow.pyfunc.load_model("batch").predict(rows)

    whole = cascading.verify(herd.a, herd.b)
    boxed = cascading.verify({"path": herd.a, "bbox": [0, 0, 99, 80]}, herd.b)
    assert predicted.to_dict("records") == [asdict(whole), asdict(boxed)]
