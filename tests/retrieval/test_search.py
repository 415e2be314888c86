from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import bend, newt_on_tray, save, texture

from resight.cli.options import MATCHERS
from resight.retrieval.matchers import MATCHER_NAMES, VERIFIER, untrained_matchers
from resight.retrieval.scoring import SearchRequest, reranked_scores
from resight.vision.description import Extractor


@pytest.fixture
def ponds():
    """Four animals, each twice on a first visit and once, bent, on a second. The last two are in another pond.

    The table is ponds.csv, and `21.png` is take 1 of animal 2.
    """
    rows = []
    for animal in range(4):
        pixels = texture(animal, (150, 200))
        pond = "N" if animal < 2 else "S"
        takes = [(1, pixels), (1, pixels[2:]), (2, bend(pixels, 3))]
        for take, (visit, photo) in enumerate(takes):
            path = save(Path(f"{animal}{take}.png"), photo)
            rows.append((path, f"0{animal}", f"{animal}-{visit}", pond))
    pd.DataFrame(rows, columns=["path", "identity", "encounter", "Pond"]).to_csv("ponds.csv", index=False)


def search(cli, queries, *flags, database="ponds.csv"):
    done = cli("search", queries, "--in", database, "-o", "found.csv", *flags)
    assert done.code == 0, done.err
    return pd.read_csv("found.csv", dtype={"identity": str})


def test_the_command_offers_every_matcher():
    assert set(MATCHERS) == set(MATCHER_NAMES) == {VERIFIER, *untrained_matchers(Extractor(), 1)}


@pytest.mark.parametrize("matcher", MATCHERS)
def test_each_matcher_ranks_the_recapture_first_and_never_the_same_encounter(cli, project, ponds, matcher):
    found = search(cli, "ponds.csv", "--matcher", matcher, "--top", 20)

    assert list(found) == ["query", "rank", "image_id", "identity", "score"]
    assert found.groupby("query")["score"].is_monotonic_decreasing.all()
    assert found.groupby("query").size().tolist() == [10, 10, 11] * 4
    best = found[found["rank"] == 1]
    assert (best["identity"] == "0" + best["query"].str[0]).all()


@pytest.mark.parametrize("matcher", MATCHERS)
def test_a_blank_query_gets_finite_scores(cli, project, ponds, matcher):
    save(Path("blank.png"), np.zeros((50, 50), np.uint8))

    found = search(cli, "blank.png", "--matcher", matcher)

    assert np.isfinite(found["score"]).sum() == 10


def test_a_copy_of_a_stored_photo_does_not_find_itself(cli, ponds):
    Path("copy.png").write_bytes(Path("02.png").read_bytes())

    found = search(cli, "copy.png", "--matcher", "lnbnn", "--top", 2)

    assert set(found["image_id"]) == {"00.png", "01.png"}


def test_same_keeps_a_query_to_its_own_site_unless_that_is_unknown(cli, project, ponds):
    Path("q.csv").write_text("path,pond\n02.png, s \n12.png,\n22.png,East\n")

    found = search(cli, "q.csv", "--same", "pond", "--top", 20)

    animals_found = found.groupby("query")["identity"].agg(set).to_dict()
    assert animals_found == {"02.png": {"02", "03"}, "12.png": {"00", "01", "02", "03"}}


def test_same_names_a_column_that_is_missing(cli, ponds):
    done = cli("search", "02.png", "--in", "ponds.csv", "-o", "f.csv", "--matcher", "fast", "--same", "site")

    assert done.code == 2
    assert "no column 'site'" in done.err


def test_queries_with_no_allowed_candidate_are_counted(cli, project, ponds):
    done = cli("search", "00.png", "--in", "00.png", "-o", "found.csv")

    assert "1 had no candidate" in done.out


@pytest.mark.parametrize("matcher", MATCHERS)
@pytest.mark.slow
def test_each_matcher_searches_a_tray_once_told_to_straighten(cli, project, matcher):
    for folder, heading, curl in (("old", 0.3, 1.5), ("new", 2.4, -1)):
        Path(folder).mkdir()
        for animal in range(3):
            save(Path(folder, f"{animal}.png"), newt_on_tray(animal, heading, curl)[0])

    found = search(cli, "new", "--top", 1, "--pose", "straight", "--matcher", matcher, database="old")

    assert found["image_id"].tolist() == found["query"].tolist()


@pytest.mark.parametrize(
    ("one_table", "later", "is_offered"),
    [
        (False, "2025-05-01", True),
        (False, "2024-05-01", False),
        (True, "2025-05-01", True),
        (True, "2024-05-05", False),
    ],
)
def test_an_encounter_name_that_recurs_in_another_season_hides_no_match(cli, ponds, one_table, later, is_offered):
    header = "path,encounter,time\n"
    known = "00.png,visit1,2024-05-01\n10.png,visit2,2024-05-01\n"
    query = f"02.png,visit1,{later}\n"
    Path("known.csv").write_text(header + known)
    Path("queries.csv").write_text(header + query)
    Path("both.csv").write_text(header + known + query)
    queries, database = ("both.csv", "both.csv") if one_table else ("queries.csv", "known.csv")

    found = search(cli, queries, "--matcher", "fast", database=database)

    offered = set(found["image_id"][found["query"] == "02.png"])
    assert ("00.png" in offered) == is_offered


@pytest.mark.parametrize(("best_of_first", "reranked"), [(0.95, 2), (0.3, 4)])
def test_only_a_query_without_a_sure_match_is_reranked_further(best_of_first, reranked):
    request = SearchRequest(["query"], list(range(6)), np.ones((1, 6), bool))

    scores = reranked_scores(
        lambda _: np.arange(6.0, 0, -1)[None], lambda pairs: np.full(len(pairs), best_of_first), 2, request
    )

    assert (scores[0] > 0).tolist() == [place < reranked for place in range(6)]
