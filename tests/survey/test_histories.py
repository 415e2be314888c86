from pathlib import Path

import markinp
import pandas as pd
import pytest
from helpers import stand_ins, survey
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight.data.reading import read_annotations
from resight.survey.exports import WRITERS
from resight.survey.histories import capture_histories
from resight.survey.sources import Source

ROWS = """identity,time,sex,trip,viewpoint,encounter,latitude,longitude
Ada,2023-12-31 23:30-05:00,F,trip 10,left,1,1.5,36.5
Ada,2023-12-31 23:35-05:00,,trip 10,left,1,,
Bo,2024-01-01 08:00,M,trip 2,right,2,1.6,36.6
Ada,2024-04-02 09:00,f,trip 1,left,3,1.7,36.7
Cy,2024-04-20 09:00,,trip 1,,4,,
"""


@pytest.fixture
def histories(cli):
    def run(*flags, more="", output="h.inp"):
        header, *lines = (ROWS + more).splitlines()
        stand_ins(*(f"{k}.png" for k in range(len(lines))), size=(40, 30))
        Path("t.csv").write_text("\n".join([f"path,{header}", *(f"{k}.png,{line}" for k, line in enumerate(lines))]))
        return cli("histories", "t.csv", "-o", output, *flags)

    return run


def records(path="h.inp"):
    parsed = markinp.parse_file(path)
    assert [
        each for each in [*parsed.diagnostics, *markinp.validate(parsed.dataset)] if each.severity.name == "ERROR"
    ] == []
    return {each.comment: (each.history, *each.frequencies) for each in parsed.dataset.records}


def occasions():
    return pd.read_csv("h.occasions.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("by", "expected", "names", "gaps"),
    [
        ("year", "11 01 01", "2023 2024", "1"),
        ("Month", "101 010 001", "2023-12 2024-01 2024-04", "1 3"),
        ("week", "1010 0100 0001", "2023-W52 2024-W01 2024-W14 2024-W16", "1 13 2"),
        ("day", "1010 0100 0001", "2023-12-31 2024-01-01 2024-04-02 2024-04-20", "1 92 18"),
        ("trip", "101 010 001", "trip 10 trip 2 trip 1", "1 101"),
    ],
)
def test_histories_match_those_worked_out_by_hand(histories, by, expected, names, gaps):
    assert histories("--occasion", by).code == 0
    assert records() == {
        name: (history, 1) for name, history in zip(["Ada", "Bo", "Cy"], expected.split(), strict=True)
    }
    assert (" ".join(occasions()["occasion"]), " ".join(occasions()["interval"]).strip()) == (names, gaps)
    assert Path("h.discovery.png").read_bytes().startswith(b"\x89PNG")


def test_groups_in_all_three_formats_with_sightings_and_chips(histories):
    printed = histories("--occasion", "month", "--group", "SEX", "--sightings", "s.csv", "--chips", "chips").out
    assert records() == {"Ada": ("101", 1, 0, 0), "Bo": ("010", 0, 1, 0), "Cy": ("001", 0, 0, 1)}
    assert "Group 3: sex=unknown" in printed
    assert "up to 1 may be counted twice" in printed
    sightings = pd.read_csv("s.csv")[["individual", "occasion", "latitude"]].fillna(0).to_numpy().tolist()
    assert sightings == [["Ada", 1, 1.5], ["Ada", 3, 1.7], ["Bo", 2, 1.6], ["Cy", 3, 0]]
    assert {each.name: len(list(each.iterdir())) for each in Path("chips").iterdir()} == {"Ada": 3, "Bo": 1, "Cy": 1}
    histories("--occasion", "month", "--group", "sex", output="h.txt")
    assert Path("h.txt").read_text() == "ch\tindividual\tsex\n101\tAda\tF\n010\tBo\tM\n001\tCy\tunknown\n"
    histories("--occasion", "year", output="h.csv")
    assert Path("h.csv").read_text() == "individual,ch,2023,2024\nAda,11,1,1\nBo,01,0,1\nCy,01,0,1\n"


def test_listed_occasions_include_a_survey_that_saw_nothing_and_read_back(histories):
    Path("o.csv").write_text(
        "Name;From;To\nspring;01/04/2024;20/04/2024\nwinter;31/12/2023;01/01/2024\nwet;15/02/2024;\n"
    )
    assert histories("--occasions", "o.csv").code == 0
    assert records() == {"Ada": ("101", 1), "Bo": ("100", 1), "Cy": ("001", 1)}
    assert list(occasions()["interval"]) == ["45.5", "55.5", ""]
    written = Path("h.occasions.csv").read_text()
    assert "would be overwritten" in histories("--occasions", "h.occasions.csv").err
    Path("o.csv").write_text(written)
    histories("--occasions", "o.csv")
    assert Path("h.occasions.csv").read_text() == written


def test_undated_and_unplaced_photos_are_refused_until_told(histories):
    more = "Di,,,,,5,,\n,2024-02-01,,,,6,,\n,2024-02-01,,,,6,,\n"
    refused = histories("--occasion", "month", more=more)
    assert (refused.code, "--undated" in refused.err, "--unreviewed" in refused.err) == (2, True, True)
    assert not list(Path().glob("h.*"))
    histories("--occasion", "month", "--undated", "skip", "--unreviewed", "skip", more=more)
    assert records() == {"Ada": ("1001", 1), "Bo": ("0100", 1), "Cy": ("0001", 1)}
    histories("--occasion", "month", "--undated", "skip", "--unreviewed", "new", more=more)
    assert records()["unreviewed 6"] == ("0010", 1)


@pytest.mark.parametrize(
    ("flags", "listed", "cause"),
    [
        ("", "", "Give --occasion"),
        ("--occasion fortnight", "", "no column 'fortnight'"),
        ("--occasion day --group trip", "", "disagree on 'trip'"),
        ("--occasion day -o h.dat", "", "ends in .inp"),
        ("--occasion day --sightings t.csv", "", "would be overwritten"),
        ("--occasion day --chips .", "", "not empty"),
        ("--occasions o.csv", "start\n2024-01-01", "fall in no listed occasion"),
        ("--occasions o.csv", "start,end\n2024-01-01,2024-03-01\n2024-03-01,", "overlap"),
        ("--occasions o.csv", "start,end\n2024-02-01,2024-01-01", "row 2, end '2024-01-01': is before"),
        ("--occasions o.csv", "start\n01/02/2024", "ambiguous"),
        ("--occasions o.csv --occasion trip", "occasion\ntrip 1\nTrip 1", "more than once"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(histories, flags, listed, cause):
    Path("o.csv").write_text(listed)
    result = histories(*flags.split())
    assert (result.code, cause in result.err, list(Path().glob("h.*"))) == (2, True, [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.text("*/; \n\t'\"#=é01", min_size=1).filter(str.strip), min_size=2, max_size=2, unique=True))
def test_no_name_breaks_a_record(histories, names):
    if not Path("t.csv").exists():
        histories("--occasion", "year")
    table = read_annotations("t.csv")[1:3].assign(identity=names, sex=names)
    made = capture_histories(Source(table, ()), "year", groups=["sex"])
    for name in ("h.inp", "h.txt"):
        WRITERS[Path(name).suffix](made, Path(name))
    assert [each.history for each in markinp.parse_file("h.inp").dataset.records] == ["10", "01"]
    assert [len(line.split()) for line in Path("h.txt").read_text().splitlines()] == [3] * 3


def test_selecting_on_a_trait_and_respelt_names_are_warned_of(histories):
    assert "--where selects photos" in histories("--occasion", "year", "--where", "sex=f").err
    assert "'Ada / ada'" in histories("--occasion", "year", more="ada,2024-05-01,,,,9,,").out


def test_with_no_dates_a_column_may_be_called_year(cli):
    stand_ins("a.png", "b.png")
    Path("t.csv").write_text("path,identity,Year\na.png,Ada,2024\nb.png,Bo,2023\n")
    assert "intervals are unknown" in cli("histories", "t.csv", "--occasion", "year", "-o", "h.inp").out
    assert records() == {"Bo": ("10", 1), "Ada": ("01", 1)}


def test_undated_folders_are_refused_by_period_and_are_occasions_themselves(cli, linking):
    for table, row in {"2023/spring/t.csv": "1a", "2024/spring/t.csv": "1b"}.items():
        Path(survey(table, row)).unlink()
        cli("identify", table[:4], "--catalogue", "cat", "--model", linking)
    assert "2 photos have no date" in cli("histories", "cat", "--occasion", "month", "-o", "h.inp").err
    cli("histories", "cat", "--occasion", "added_from", "-o", "h.inp")
    assert (records(), list(occasions()["occasion"])) == ({"R-0001": ("11", 1)}, ["2023/spring", "2024/spring"])


def test_a_catalogue_gives_its_individuals_once_it_is_reviewed(identify, cli, stored):
    identify("1a", "1b", "2a", time=["2024-01-05", "2024-03-05", "2024-03-06"], site=["n", "n", "s"])
    cli("histories", "cat", "--occasion", "month", "-o", "h.inp")
    assert records() == {"R-0001": ("11", 1), "R-0002": ("01", 1)}
    identify("3a", time=["2024-04-01"], site=["s"], model=stored)
    assert "1 photos have no individual" in cli("histories", "cat", "--occasion", "month", "-o", "h.inp").err
    cli("histories", "cat", "--occasion", "month", "-o", "h.inp", "--where", "site=n")
    assert records() == {"R-0001": ("11", 1)}


@pytest.mark.parametrize("encounter", ["night", ""])
@pytest.mark.parametrize("by", ["day", "month"])
def test_an_encounter_that_runs_past_midnight_is_no_recapture(histories, encounter, by):
    more = f"Di,2024-05-31 23:58,,,,{encounter},,\nDi,2024-06-01 00:02,,,,{encounter},,\n"
    printed = histories("--occasion", by, "--sightings", "s.csv", more=more).out
    assert records()["Di"][0][-2:] == "10"
    assert "continue an encounter from an earlier occasion, and count only there: '6.png'" in printed
    assert set(pd.read_csv("s.csv").query("individual == 'Di'")["occasion"]) == {len(occasions()) - 1}


def test_an_encounter_name_that_recurs_in_another_season_is_another_encounter(histories):
    more = "Di,2024-06-01,,,,v,,\nDi,2024-08-01,,,,v,,\n,2024-06-01,,,,w,,\n,2024-08-01,,,,w,,\n"
    histories("--occasion", "month", "--unreviewed", "new", more=more)
    endings = {name: history[-2:] for name, (history, _) in records().items() if "1" in history[-2:]}
    assert endings == {"Di": "11", "unreviewed w": "10", "unreviewed w (2)": "01"}


NIGHTS = "Di,2024-05-01 21:00,,n,,,,\nDi,2024-05-02 03:00,,n,,,,\nEd,2024-05-02 12:00,,n,,,,\n"


@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        ("--occasion day --day-starts 12", ""),
        ("--occasions o.csv", "start,end\n2024-05-01 12:00,2024-05-02 12:00\n2024-05-02 12:00,2024-05-03 12:00"),
        ("--occasions o.csv", "start\n2024-05-01 12:00\n2024-05-02 12:00"),
        ("--occasions o.csv --day-starts 12:00", "start,end\n2024-05-01,2024-05-01\n2024-05-02,2024-05-02"),
    ],
)
def test_occasions_may_run_from_noon_to_noon(histories, flags, listed):
    Path("o.csv").write_text(listed)
    assert histories(*flags.split(), "--where", "trip=n", more=NIGHTS).code == 0
    assert records() == {"Di": ("10", 1), "Ed": ("01", 1)}
    assert occasions().loc[0, ["start", "end", "interval"]].tolist() == [
        "2024-05-01 12:00:00",
        "2024-05-02 11:59:59",
        "1",
    ]


def test_an_end_that_is_typed_as_midnight_is_that_moment(histories):
    Path("o.csv").write_text("start,end\n2024-05-01 00:00,2024-05-02 00:00\n2024-05-02 00:00,2024-05-03 00:00")
    histories("--occasions", "o.csv", "--where", "trip=n", more=NIGHTS)
    assert records() == {"Di": ("11", 1), "Ed": ("01", 1)}


def test_groups_and_names_that_differ_still_do_in_the_rmark_file(histories):
    more = "x y,2024-05-01,a b,n,,,,\nx_y,2024-05-01,a_b,n,,,,\nz,2024-05-01,a b,n,,,,\n"
    histories("--occasion", "day", "--group", "sex", "--where", "trip=n", more=more, output="h.txt")
    assert Path("h.txt").read_text() == "ch\tindividual\tsex\n1\tx_y_2\ta_b_2\n1\tx_y\ta_b\n1\tz\ta_b_2\n"


def test_the_warnings_about_a_table_reach_every_command_that_uses_it(identify, cli):
    names = ["F1", "F1, M2", "M2"]
    printed = [identify("1a", "2a", "3a", identity=names, time=["2000-01-02", "2024-05-01", "2024-05-02"])]
    printed.append(cli("check", "photos/t.csv"))
    printed.append(cli("search", "photos/1a.png", "--in", "photos/t.csv", "--matcher", "fast", "-o", "s.csv"))
    printed += [cli("histories", source, "--occasion", "year", "-o", "h.inp") for source in ("photos/t.csv", "cat")]
    for done in printed:
        assert "'F1, M2'" in done.out + done.err
        assert "clock: '1a (2000-01-02)'" in done.out + done.err
