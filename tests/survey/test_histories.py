from pathlib import Path

import markinp
import pandas as pd
import pytest
from helpers import stand_ins, survey
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resight import read_annotations
from resight.catalogue.events import Event, EventKind
from resight.catalogue.store import CatalogueStore
from resight.runtime.errors import InputError
from resight.survey.histories import HistorySettings, Treatment, capture_histories
from resight.survey.history_formats import write_mark, write_rmark
from resight.survey.sources import Source

ROWS = """identity,time,sex,trip,viewpoint,encounter,latitude,longitude
Ada,2023-12-31 23:30-05:00,F,trip 10,left,1,1.5,36.5
Ada,2023-12-31 23:35-05:00,,trip 10,left,1,,
Bo,2024-01-01 08:00,M,trip 2,right,2,1.6,36.6
Ada,2024-04-02 09:00,f,trip 1,left,3,1.7,36.7
Cy,2024-04-20 09:00,,trip 1,,4,,
"""
#: Further rows, which `--where trip=n` selects. Di is seen twice in one night, and Ed at the next noon.
NIGHTS = """Di,2024-05-01 21:00,,n,,,,
Di,2024-05-02 03:00,,n,,,,
Ed,2024-05-02 12:00,,n,,,,
"""
#: A photo with no date, and an encounter of two photos with no identity.
INCOMPLETE = """Di,,,,,5,,
,2024-02-01,,,,6,,
,2024-02-01,,,,6,,
"""


def write_table(more_rows=""):
    """Write t.csv, in which row k has the photo `k.png`."""
    header, *rows = (ROWS + more_rows).splitlines()
    paths = [f"{k}.png" for k in range(len(rows))]
    stand_ins(*paths, size=(40, 30))
    lines = [f"{path},{row}" for path, row in zip(paths, rows, strict=True)]
    Path("t.csv").write_text("\n".join([f"path,{header}", *lines]))


@pytest.fixture
def histories(cli):
    """Runs `resight histories` on `ROWS` and any `more`."""

    def run(*flags, more="", output="h.inp"):
        write_table(more)
        return cli("histories", "t.csv", "-o", output, *flags)

    return run


def mark_records():
    """Return each individual's history and frequencies in h.inp, which an independent parser must find valid."""
    parsed = markinp.parse_file("h.inp")
    diagnostics = [*parsed.diagnostics, *markinp.validate(parsed.dataset)]
    assert [diagnostic for diagnostic in diagnostics if diagnostic.severity.name == "ERROR"] == []
    return {record.comment: (record.history, *record.frequencies) for record in parsed.dataset.records}


def written_occasions():
    return pd.read_csv("h.occasions.csv", dtype=str, keep_default_na=False)


def written_files():
    return list(Path().glob("h.*"))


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
    done = histories("--occasion", by)

    assert done.code == 0
    ada, bo, cy = expected.split()
    assert mark_records() == {"Ada": (ada, 1), "Bo": (bo, 1), "Cy": (cy, 1)}
    assert " ".join(written_occasions()["occasion"]) == names
    assert " ".join(written_occasions()["interval"]).strip() == gaps
    assert Path("h.discovery.png").read_bytes().startswith(b"\x89PNG")


def test_groups_are_frequency_columns_for_mark_and_come_with_sightings_and_chips(histories):
    done = histories("--occasion", "month", "--group", "SEX", "--sightings", "s.csv", "--chips", "chips")

    assert mark_records() == {"Ada": ("101", 1, 0, 0), "Bo": ("010", 0, 1, 0), "Cy": ("001", 0, 0, 1)}
    assert "Group 3: sex=unknown" in done.out
    assert "up to 1 may be counted twice" in done.out
    sightings = pd.read_csv("s.csv")[["individual", "occasion", "latitude"]].fillna(0)
    assert sightings.to_numpy().tolist() == [["Ada", 1, 1.5], ["Ada", 3, 1.7], ["Bo", 2, 1.6], ["Cy", 3, 0]]
    chip_counts = {folder.name: len(list(folder.iterdir())) for folder in Path("chips").iterdir()}
    assert chip_counts == {"Ada": 3, "Bo": 1, "Cy": 1}


def test_the_rmark_file_has_a_column_for_each_group(histories):
    histories("--occasion", "month", "--group", "sex", output="h.txt")

    assert Path("h.txt").read_text() == "ch\tindividual\tsex\n101\tAda\tF\n010\tBo\tM\n001\tCy\tunknown\n"


def test_the_csv_file_has_a_column_for_each_occasion(histories):
    histories("--occasion", "year", output="h.csv")

    assert Path("h.csv").read_text() == "individual,ch,2023,2024\nAda,11,1,1\nBo,01,0,1\nCy,01,0,1\n"


def test_listed_occasions_include_a_survey_that_saw_nothing_and_read_back(histories):
    listed = ["Name;From;To", "spring;01/04/2024;20/04/2024", "winter;31/12/2023;01/01/2024", "wet;15/02/2024;"]
    Path("o.csv").write_text("\n".join(listed))

    assert histories("--occasions", "o.csv").code == 0
    assert mark_records() == {"Ada": ("101", 1), "Bo": ("100", 1), "Cy": ("001", 1)}
    assert list(written_occasions()["interval"]) == ["45.5", "55.5", ""]

    written = Path("h.occasions.csv").read_text()
    assert "would be overwritten" in histories("--occasions", "h.occasions.csv").err
    Path("o.csv").write_text(written)
    histories("--occasions", "o.csv")
    assert Path("h.occasions.csv").read_text() == written


def test_undated_and_unreviewed_photos_are_refused_together(histories):
    done = histories("--occasion", "month", more=INCOMPLETE)

    assert done.code == 2
    assert "--undated" in done.err
    assert "--unreviewed" in done.err
    assert written_files() == []


def test_undated_and_unreviewed_photos_may_be_skipped(histories):
    histories("--occasion", "month", "--undated", "skip", "--unreviewed", "skip", more=INCOMPLETE)

    assert mark_records() == {"Ada": ("1001", 1), "Bo": ("0100", 1), "Cy": ("0001", 1)}


def test_an_unreviewed_encounter_may_count_as_one_new_animal(histories):
    histories("--occasion", "month", "--undated", "skip", "--unreviewed", "new", more=INCOMPLETE)

    assert mark_records()["unreviewed 6"] == ("0010", 1)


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

    done = histories(*flags.split())

    assert done.code == 2
    assert cause in done.err
    assert written_files() == []


@pytest.fixture
def two_years():
    """A table with one photo from 2023 and one from 2024."""
    write_table()
    return read_annotations("t.csv")[1:3]


AWKWARD_NAMES = st.text("*/; \n\t'\"#=é01", min_size=1).filter(str.strip)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(AWKWARD_NAMES, min_size=2, max_size=2, unique=True))
def test_no_name_breaks_a_record(two_years, names):
    source = Source(two_years.assign(identity=names, sex=names))
    histories = capture_histories(source, HistorySettings("year", groups=["sex"]))

    write_mark(histories, Path("h.inp"))
    write_rmark(histories, Path("h.txt"))

    assert [record.history for record in markinp.parse_file("h.inp").dataset.records] == ["10", "01"]
    assert [len(line.split()) for line in Path("h.txt").read_text().splitlines()] == [3, 3, 3]


def test_groups_and_names_that_differ_still_do_in_the_rmark_file(histories):
    more = "x y,2024-05-01,a b,n,,,,\nx_y,2024-05-01,a_b,n,,,,\nz,2024-05-01,a b,n,,,,\n"

    histories("--occasion", "day", "--group", "sex", "--where", "trip=n", more=more, output="h.txt")

    assert Path("h.txt").read_text() == "ch\tindividual\tsex\n1\tx_y_2\ta_b_2\n1\tx_y\ta_b\n1\tz\ta_b_2\n"


def test_selecting_on_a_trait_that_some_photos_lack_is_warned_of(histories):
    done = histories("--occasion", "year", "--where", "sex=f")

    assert "--where selects photos" in done.err


def test_a_respelt_name_is_warned_of(histories):
    done = histories("--occasion", "year", more="ada,2024-05-01,,,,9,,")

    assert "'Ada / ada'" in done.out


def test_with_no_dates_a_column_may_be_called_year(cli):
    stand_ins("a.png", "b.png")
    Path("t.csv").write_text("path,identity,Year\na.png,Ada,2024\nb.png,Bo,2023\n")

    done = cli("histories", "t.csv", "--occasion", "year", "-o", "h.inp")

    assert "intervals are unknown" in done.out
    assert mark_records() == {"Bo": ("10", 1), "Ada": ("01", 1)}


def test_undated_folders_are_refused_by_period_and_are_occasions_themselves(cli, linking):
    for year, photo in (("2023", "1a"), ("2024", "1b")):
        Path(survey(f"{year}/spring/t.csv", photo)).unlink()  # which leaves a bare folder of photos
        cli("identify", year, "--catalogue", "cat", "--model", linking)

    by_month = cli("histories", "cat", "--occasion", "month", "-o", "h.inp")
    cli("histories", "cat", "--occasion", "added_from", "-o", "h.inp")

    assert "2 photos have no date" in by_month.err
    assert mark_records() == {"R-0001": ("11", 1)}
    assert list(written_occasions()["occasion"]) == ["2023/spring", "2024/spring"]


def test_a_catalogue_gives_its_individuals_once_it_is_reviewed(identify, cli, stored):
    command = "histories", "cat", "--occasion", "month", "-o", "h.inp"
    identify("1a", "1b", "2a", time=["2024-01-05", "2024-03-05", "2024-03-06"], site=["n", "n", "s"])
    cli(*command)
    assert mark_records() == {"R-0001": ("11", 1), "R-0002": ("01", 1)}

    identify("3a", time=["2024-04-01"], site=["s"], model=stored)
    assert "1 photos have no individual" in cli(*command).err

    cli(*command, "--where", "site=n")
    assert mark_records() == {"R-0001": ("11", 1)}


@pytest.mark.parametrize("encounter", ["night", ""])
@pytest.mark.parametrize("by", ["day", "month"])
def test_an_encounter_that_runs_past_midnight_is_no_recapture(histories, encounter, by):
    more = f"Di,2024-05-31 23:58,,,,{encounter},,\nDi,2024-06-01 00:02,,,,{encounter},,\n"

    done = histories("--occasion", by, "--sightings", "s.csv", more=more)

    history, _ = mark_records()["Di"]
    assert history.endswith("10")
    assert "continue an encounter from an earlier occasion, and count only there: '6.png'" in done.out
    sightings = pd.read_csv("s.csv").query("individual == 'Di'")
    assert set(sightings["occasion"]) == {len(written_occasions()) - 1}


def test_an_encounter_name_that_recurs_in_another_season_is_another_encounter(histories):
    more = "Di,2024-06-01,,,,v,,\nDi,2024-08-01,,,,v,,\n,2024-08-01,,,,w,,\n,2024-06-01,,,,w,,\n"

    histories("--occasion", "month", "--unreviewed", "new", more=more)

    in_summer = {name: history[-2:] for name, (history, _) in mark_records().items() if "1" in history[-2:]}
    assert in_summer == {"Di": "11", "unreviewed w": "10", "unreviewed w (2)": "01"}


def test_the_encounter_name_of_undated_photos_does_not_overrule_their_occasions(histories):
    more = "Di,,,trip 1,,v,,\nDi,,,trip 2,,v,,\n"

    histories("--occasion", "trip", more=more)

    assert mark_records()["Di"] == ("011", 1)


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

    done = histories(*flags.split(), "--where", "trip=n", more=NIGHTS)

    assert done.code == 0
    assert mark_records() == {"Di": ("10", 1), "Ed": ("01", 1)}
    first = written_occasions().iloc[0]
    assert (first["start"], first["end"]) == ("2024-05-01 12:00:00", "2024-05-02 11:59:59")
    assert first["interval"] == "1"


def test_an_end_that_is_typed_as_midnight_is_that_moment(histories):
    Path("o.csv").write_text("start,end\n2024-05-01 00:00,2024-05-02 00:00\n2024-05-02 00:00,2024-05-03 00:00")

    histories("--occasions", "o.csv", "--where", "trip=n", more=NIGHTS)

    assert mark_records() == {"Di": ("11", 1), "Ed": ("01", 1)}


def test_the_warnings_about_a_table_reach_every_command_that_uses_it(identify, cli):
    runs = [
        identify("1a", "2a", "3a", identity=["F1", "F1, M2", "M2"], time=["2000-01-02", "2024-05-01", "2024-05-02"]),
        cli("check", "photos/t.csv"),
        cli("search", "photos/1a.png", "--in", "photos/t.csv", "--matcher", "fast", "-o", "s.csv"),
        cli("histories", "photos/t.csv", "--occasion", "year", "-o", "h.inp"),
        cli("histories", "cat", "--occasion", "year", "-o", "h.inp"),
    ]

    for done in runs:
        printed = done.out + done.err
        assert "'F1, M2'" in printed
        assert "clock: '1a (2000-01-02)'" in printed


def save_event(event):
    with CatalogueStore(Path("cat")).transaction("tester") as transaction:
        transaction.append([event])


def test_photos_that_await_a_search_are_warned_of_until_they_have_had_it(identify, cli):
    command = "histories", "cat", "--occasion", "month", "-o", "h.inp"
    identify("1a", "2a", time=["2024-01-05", "2024-03-05"])
    save_event(Event(EventKind.SEARCH_AGAIN, 1))

    before = cli(*command)
    cli("identify", "--catalogue", "cat", "--workers", 1)
    after = cli(*command)

    assert before.code == 0
    assert "1 photo(s) await a search" in before.out
    assert "await a search" not in after.out


def test_excluded_photos_are_counted_and_their_occasion_stays(identify, cli):
    identify("1a", "1b", time=["2024-01-05", "2024-03-05"])
    save_event(Event(EventKind.EXCLUDE, 2))

    done = cli("histories", "cat", "--occasion", "month", "-o", "h.inp")

    assert mark_records() == {"R-0001": ("10", 1)}
    assert "1 photo(s) were excluded in review, and are in no history: '1b'" in done.out


@pytest.mark.parametrize("by", ["year", "trip"])
@pytest.mark.parametrize(
    ("first", "second", "name", "expected"),
    [
        ("2024-06-01 10:00", "2024-06-01 10:05", "", ["5.png"]),
        ("2024-06-01 10:00", "2024-06-01 15:00", "", ["5.png", "6.png"]),
        ("2024-06-01", "2024-06-03", "v", ["5.png"]),
        ("2024-06-01", "2024-09-01", "v", ["5.png", "6.png"]),
    ],
)
def test_sightings_are_the_encounters_that_every_command_finds(histories, by, first, second, name, expected):
    more = f"Di,{first},,n,,{name},,\nDi,{second},,n,,{name},,\n"

    histories("--occasion", by, "--sightings", "s.csv", more=more)

    assert list(pd.read_csv("s.csv").query("individual == 'Di'")["image_id"]) == expected


def test_each_photo_of_no_known_encounter_is_a_sighting(histories):
    histories("--occasion", "trip", "--sightings", "s.csv", more="Di,,,n,,,,\nDi,,,n,,,,\n")

    assert list(pd.read_csv("s.csv").query("individual == 'Di'")["image_id"]) == ["5.png", "6.png"]


def test_the_days_of_a_columns_occasion_start_when_the_user_says(histories):
    histories("--occasion", "trip", "--day-starts", "12:00", "--where", "identity=Di", more=NIGHTS)

    night = written_occasions().iloc[0]
    assert (night["start"], night["end"]) == ("2024-05-01 12:00:00", "2024-05-02 11:59:59")


def test_day_starts_is_not_advised_where_a_column_parts_an_encounter(histories):
    done = histories("--occasion", "trip", more="Di,2024-05-01,,x,,v,,\nDi,2024-05-02,,y,,v,,\n")

    assert "correct their 'trip'" in done.out
    assert "--day-starts" not in done.out


@pytest.mark.parametrize("treatment", Treatment)
def test_possible_duplicates_stay_apart_under_either_treatment_as_the_refusal_says(two_years, treatment):
    source = Source(two_years, possible_duplicates=1)

    with pytest.raises(InputError, match="With either, they count as different animals"):
        capture_histories(source, HistorySettings("year"))
    histories = capture_histories(source, HistorySettings("year", unreviewed=treatment))

    assert list(histories.seen.index) == ["Ada", "Bo"]
