"""The user's own table columns as features, from the table to the verdict."""

import json
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import EAGER, survey
from own_files import PAIR, save_model_with

import resight
from resight import InputError
from resight.batch import score_rows
from resight.catalogue.store import CatalogueStore
from resight.data.annotation import Annotation
from resight.data.reading import read_data
from resight.data.rows import with_other_cells
from resight.features.columns import ColumnFeatures
from resight.features.metadata import GLOBAL_NAMES
from resight.model.forest import Forest
from resight.training.fitting import photobomb_examples
from resight.training.out_of_fold import predict_out_of_fold
from resight.training.own_columns import choose_column_features
from resight.training.split import FOLDS

GROUP = ColumnFeatures((("sex", "category"), ("length", "number")))
NAN = np.nan


def annotation(**cells):
    return with_other_cells(Annotation(None), cells)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ({"Sex": " Female", "Length ": "12,5"}, {"sex": "FEMALE", "length": 10}, [1, 10, 12.5, 2.5]),
        ({"sex": "F", "length": "NA"}, {"sex": "M", "length": 10}, [0, NAN, NAN, NAN]),
        ({"sex": "unknown", "length": 0}, {"sex": "unknown", "length": "0"}, [NAN, 0, 0, 0]),
        ({"sex": "1,0"}, {"sex": 1}, [1, NAN, NAN, NAN]),
    ],
)
def test_cells_are_read_as_people_type_them_and_compared_symmetrically(a, b, expected):
    a, b = GROUP.values(annotation(**a)), GROUP.values(annotation(**b))
    np.testing.assert_array_equal([GROUP.measure(a, b, None), GROUP.measure(b, a, None)], [expected, expected])


def test_other_columns_change_no_key():
    (plain,) = read_data(survey("plain.csv", "1a")).annotations.values()
    (measured,) = read_data(survey("measured.csv", "1a", length=[3])).annotations.values()

    assert (measured.key, repr(measured)) == (plain.key, repr(plain))
    assert measured != plain


def choose(*asked, **columns):
    """The group for these settings, on six animals that were each seen twice."""
    cells = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    annotations = [annotation(**row) for row in cells]
    rows = np.arange(12)
    population = SimpleNamespace(ids=list(map(str, rows)), annotations=annotations, animal=rows // 2, sighting=rows)
    return choose_column_features(asked, population)


def test_a_columns_kind_is_inferred_unless_it_is_given():
    group = choose("Length", "sex", "site:category", length=range(12), sex=["M", "M", "F", "F"] * 3, site=[1, 2] * 6)
    assert group.columns == (("Length", "number"), ("sex", "category"), ("site", "category"))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        *[(name, "give away") for name in ("identity", "Image ID", "path", "encounter", "group", "Individual")],
        ("tag", "6 of 6 resighted animals"),
        ("quality", "one of its own columns"),
        ("lenght", "own columns with values are: length, tag"),
        ("length", "image_id '11', length '12 cm': is not a number"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        choose(asked, length=[*range(11), "12 cm"], tag=np.arange(12) // 2)


def test_columns_are_hidden_with_the_metadata_and_also_alone():
    names = ["column(sex_same)", *GLOBAL_NAMES]
    table = pd.DataFrame(1.0, range(2), names).assign(fold=0, hidden=[True, False], ranked=True, made="", photobomb=0)
    is_known = Forest(  # one split, which gives class 1 if the first feature has a value
        roots=np.int32([0]),
        feature=np.int32([0, -1, -1]),
        threshold=np.array([-1.0, 0, 0]),
        nan_goes_left=np.ones(3, bool),
        children=np.int32([[1, 2], [0, 0], [0, 0]]),
        leaf_values=np.array([[0.0, 0], [1, 0], [0, 1]]),
    )

    by_view = predict_out_of_fold([is_known] * FOLDS, table, names)

    np.testing.assert_array_equal(photobomb_examples(table, names).vectors[:, 0], [NAN, 1])
    seen = {view: probabilities[0, 1] for view, probabilities in by_view.items()}
    assert seen == {"given": 1, "no_time_place": 1, "no_metadata": 0, "no_columns": 0}


@pytest.fixture
def model():
    """A model whose trees first ask whether the lengths differ by more than 5."""
    return save_model_with(GROUP, "m.resight", threshold=5, linking=EAGER)


def test_verify_score_and_a_batch_all_read_the_columns(cli, model):
    verifier = resight.load(model)
    a, b = map(str, PAIR)
    far = verifier.verify({"path": a, "length": 1}, {"path": b, "length": 50})
    near = verifier.verify({"path": a, "length": 1}, {"path": b, "length": 2})
    assert far.p_positive != near.p_positive

    for length, expected in (("50,0", far), ("2", near)):
        table = pd.DataFrame({"path": [a, b], "Length": ["1", length]})
        table.to_csv("t.csv", index=False)
        cli("score", "t.csv", "--model", model, "-o", "out.csv")
        rows = pd.DataFrame([{"a": a, "b": b, "meta_a": '{"LENGTH": 1}', "meta_b": json.dumps({"length": length})}])
        assert pd.read_csv("out.csv")["p_positive"].item() == pytest.approx(expected.p_positive, abs=1e-6)
        assert verifier.score(table)["p_positive"].item() == expected.p_positive
        assert score_rows(verifier, rows).to_dict("records") == [asdict(expected)]


@pytest.mark.slow
def test_a_catalogue_scores_again_after_a_correction_and_stores_no_bad_cell(identify, model):
    def scores():
        return {score.p for score in CatalogueStore(Path("cat")).state().scores}

    identify("1a", "1b", model=model, length=[1, 50])
    far = scores()
    refused = identify("1a", "1b", model=model, length=[1, "long"])
    assert (refused.code, scores()) == (2, far)
    assert "image_id '1b', length 'long': is not a number" in refused.err

    identify("1a", "1b", model=model, length=[1, 2])
    assert scores() != far
