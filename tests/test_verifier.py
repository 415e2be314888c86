import json
import subprocess
import sys
import zipfile
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import save

import resight
from resight import InputError, Verifier
from resight.runtime.cache import Cache
from resight.runtime.workers import computing


def test_the_same_animal_scores_above_a_stranger(verifier, herd):
    assert verifier.verify(herd.a, herd.b).p_positive > max(0.8, verifier.verify(herd.a, herd.c).p_positive)


@pytest.mark.slow
def test_order_batch_workers_and_cache_never_matter(verifier, herd, tmp_path):
    table = resight.read_annotations(herd.table)[:14]
    together = Verifier(verifier.model, Cache(tmp_path / "one")).score(table)
    with computing(workers=1):
        swapped = Verifier(verifier.model, Cache()).score(table[::-1], zip(together["b"], together["a"], strict=True))
    pd.testing.assert_frame_equal(together.iloc[:, 2:], swapped.iloc[:, 2:], check_exact=True)
    for k, (i, j) in list(enumerate(combinations(range(14), 2)))[::9]:
        verdict = verifier.verify(table.iloc[i], table.iloc[j])
        assert verdict == verifier.verify(table.iloc[j], table.iloc[i])
        assert asdict(verdict) == together.iloc[k, 2:].to_dict()


def test_names_and_identities_do_not_reach_the_score(verifier, herd, tmp_path):
    (tmp_path / "other.jpg").write_bytes(herd.a.read_bytes())
    renamed = {"path": tmp_path / "other.jpg", "identity": "x"}, {"path": herd.c, "identity": "x"}
    assert verifier.verify(*renamed) == verifier.verify(herd.a, herd.c)


@pytest.mark.parametrize("shape", [(200, 300), (1, 1), (2, 3000)])
def test_a_photo_with_nothing_to_describe_is_incomparable(verifier, herd, tmp_path, shape):
    verdict = verifier.verify(herd.a, save(tmp_path / "blank.png", np.full(shape, 128, np.uint8)))
    assert (verdict.decision, verdict.p_incomparable) == ("incomparable", 1)


@pytest.mark.slow
def test_an_exported_file_scores_alike_and_loads_no_framework(verifier, herd):
    verifier.save("m.resight")
    script = (
        "import json, sys\n"
        "sys.modules['scipy'] = None  # numba would import it, but does not need it\n"
        "import resight, resight.web.service\n"
        "print(json.dumps([vars(resight.load('m.resight').verify(*sys.argv[1:])), list(sys.modules)]))"
    )
    verdict, modules = json.loads(subprocess.check_output([sys.executable, "-c", script, herd.a, herd.b]))
    assert verdict == asdict(verifier.verify(herd.a, herd.b))
    assert not {"mlflow", "hydra", "great_expectations", "sklearn", "matplotlib"} & set(modules)


def test_a_damaged_or_newer_file_is_named(verifier, tmp_path):
    verifier.save("m.resight")
    (tmp_path / "cut.resight").write_bytes((tmp_path / "m.resight").read_bytes()[:-100])
    with zipfile.ZipFile("new.resight", "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 99}))
    for name, cause in (("cut", "damaged"), ("new", "newer resight"), ("gone", "Cannot open")):
        with pytest.raises(InputError, match=cause):
            resight.load(f"{name}.resight")


def test_scores_are_written_part_by_part(cli, project, herd, monkeypatch):
    arguments = "score", herd.table, herd.pairs, "--cascade", "--json", "-o"
    whole = cli(*arguments, "whole.csv").json
    monkeypatch.setattr("resight.verifier.PAIRS_PER_PART", 4)
    assert cli(*arguments, "parts.csv", "--workers", 1).json["stages"] == whole["stages"]
    assert (project / "parts.csv").read_bytes() == (project / "whole.csv").read_bytes()
    assert len(pd.read_csv("parts.csv")) == whole["pairs"] > 8


@pytest.mark.parametrize("cascade", [False, True])
def test_no_pairs_give_an_empty_table(cascading, herd, cascade):
    scores = cascading.score(resight.read_annotations(herd.a), cascade=cascade)
    assert (len(scores), list(scores)[2:]) == (0, list(asdict(cascading.verify(herd.a, herd.b))))


def test_all_pairs_of_a_huge_table_are_priced_and_refused(verifier):
    with pytest.raises(InputError, match=r"49,995,000 pairs.* CPU hours. `resight search`"):
        verifier.score(pd.DataFrame({"path": [f"{k}.jpg" for k in range(10_000)]}))
