"""`resight survey`."""

import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import stand_ins

SHEET = """station,latitude,longitude,start,end
Hidden Valley,45.0312,9.0456,2024-04-01,2024-06-30
Lone Rock,45.0478,9.0611,2024-05-01,2024-06-30
"""
#: Of the animals a0 to a11, which were seen in each month. So May and June have 8 and 9, with 6 in both.
SEEN = {"2024-04-10": [0, 1, 11], "2024-05-10": range(8), "2024-06-10": range(2, 11)}
PERIOD = ("--from", "2024-05-01", "--to", "2024-06-30")


def write_table(**columns):
    rows = [(f"a{animal}", f"{day} {animal + 6:02}:00") for day, animals in SEEN.items() for animal in animals]
    table = pd.DataFrame(rows, columns=["identity", "time"]).assign(station="Hidden Valley").assign(**columns)
    table["path"] = [f"{number}.png" for number in table.index]
    stand_ins(*table["path"], size=(40, 30))
    table.to_csv("t.csv", index=False)
    Path("s.csv").write_text(SHEET)


@pytest.fixture
def report(cli):
    """Writes the report on `t.csv`, and returns its figures and its page without the pictures' bytes."""
    write_table()

    def run(*flags):
        done = cli("survey", "t.csv", "--stations", "s.csv", "--occasion", "month", "-o", "r.html", "--json", *flags)
        assert done.code == 0, done.err
        return done.json, re.sub(r"base64,[^\"]+", "", Path("r.html").read_text("utf-8"))

    return run


def test_a_period_has_its_new_resighted_and_missing_animals_its_effort_and_an_estimate(report):
    figures, page = report(*PERIOD)

    assert [figures[name] for name in ("individuals", "new", "resighted", "missing")] == [11, 9, 2, 1]
    assert figures["station_days"] == 2 * 61
    assert figures["abundance"]["estimate"] == pytest.approx(9 * 10 / 7 - 1)
    assert "Chapman's estimate" in page
    assert "a11 (2024-04-10)" in page
    assert page.count('class="card"') == 11


def test_three_occasions_take_chaos_estimate(report):
    figures, _ = report()

    assert (figures["abundance"]["method"], figures["missing"]) == ("Chao", 0)
    assert figures["abundance"]["estimate"] == pytest.approx(12 + 2 / 3 * 4**2 / (2 * 8))


@pytest.mark.parametrize(
    ("flags", "reason"),
    [(["--to", "2024-05-31"], "Only 2 animal(s) were seen on more"), (["--from", "2024-06-01"], "only one occasion")],
)
def test_it_declines_where_recaptures_are_too_few(report, flags, reason):
    figures, page = report(*flags)

    assert figures["abundance"] is None
    assert reason in page


def test_it_declines_where_the_sides_cannot_be_joined_until_one_is_chosen(report):
    write_table(viewpoint=lambda table: table["identity"].map(lambda name: "right" if name == "a10" else "left"))

    assert "The sides cannot be joined" in report()[1]
    assert report("--where", "viewpoint=left")[0]["abundance"]


@pytest.mark.parametrize(
    ("places", "has_plot", "has_names"), [("exact", True, True), ("coarse", True, False), ("none", False, False)]
)
def test_places_can_be_blurred_or_left_out(report, places, has_plot, has_names):
    write_table(notes="dens under Lone Rock")

    _, page = report("--places", places, "--where", "station=Hidden Valley")

    assert ("Stations and sightings" in page) == has_plot
    assert ("Hidden Valley" in page) == ("Lone Rock" in page) == has_names


def test_without_places_no_folder_names_an_occasion_or_an_animal(cli):
    write_table(
        trip=lambda table: "Hidden Valley " + table["time"].str[:7],
        identity=lambda table: table["identity"].replace("a11", ""),
        image_id=lambda table: "Hidden Valley/" + table.index.astype(str),
    )

    assert (
        cli("survey", "t.csv", "--occasion", "trip", "--unreviewed", "new", "--places", "none", "-o", "r.html").code
        == 0
    )
    assert "Hidden Valley" not in Path("r.html").read_text("utf-8")


def test_what_other_times_show_of_an_animal_or_a_camera_holds_for_the_period(report):
    def in_april(value, otherwise=""):
        return lambda table: table["time"].str.startswith("2024-04").map({True: value, False: otherwise})

    def side(table):
        return (
            in_april("left")(table)
            .where(table["identity"] != "a5", "left")
            .where((table["identity"] != "a0") | (table.index == 0), "right")
        )

    write_table(viewpoint=side, sex=in_april("female"), age=in_april("cub", "adult"))
    Path("s.csv").write_text(SHEET.replace("2024-04-01,2024-06-30", "2024-04-01,"))

    figures, page = report("--from", "2024-05-01", "--to", "2024-05-31")

    assert "may be counted" not in page.replace("that is counted twice", "")
    assert (page.count("Sex: female"), page.count("Age: cub")) == (2, 0)
    assert figures["station_days"] == 2 * 31


def test_listed_occasions_outside_the_period_are_left_out_and_a_shared_day_counts_once(report):
    Path("o.csv").write_text(
        "start,end\n2024-04-10,2024-04-10\n2024-05-10 01:00,2024-05-10 09:30\n2024-05-10 09:30,2024-05-10 20:00"
    )

    figures, page = report("--occasions", "o.csv", "--from", "2024-05-01", "--to", "2024-05-31")

    assert (figures["occasions"], figures["station_days"]) == (2, 2)
    assert "2024-05-10 to 2024-05-10" in page


def test_a_coarse_plot_is_the_same_wherever_in_its_cell_a_station_is(report):
    def page_with(sheet, places):
        Path("s.csv").write_text(sheet)
        report("--places", places)
        return Path("r.html").read_bytes()

    moved = SHEET.replace("45.0312,9.0456", "45.0901,9.0012")
    assert page_with(SHEET, "coarse") == page_with(moved, "coarse")
    assert page_with(SHEET, "exact") != page_with(moved, "exact")


def test_the_page_needs_nothing_else_and_users_text_stays_text(report):
    write_table(identity=lambda table: table["identity"].replace("a0", "<script>$\\x$"), sex="<b>")

    _, page = report()

    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|Sex: <b>|(src|href)=\"(?!data:)", page)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "2030-01-01"], "No animal was photographed"),
        (["--from", "2024-06-01", "--to", "2024-05-01"], "before it begins"),
    ],
)
def test_a_period_with_nothing_in_it_is_refused(cli, flags, message):
    write_table()

    assert message in cli("survey", "t.csv", "-o", "r.html", *flags).err
    assert not Path("r.html").exists()


def test_a_catalogue_gives_the_duplicates_that_may_remain(identify, cli):
    identify("1a", "1b", "2a", time=["2024-05-01", "2024-05-02", "2024-05-02"])

    done = cli("survey", "cat", "-o", "r.html")

    assert "2 individuals were seen" in done.out
    assert "counted twice" in done.out
    assert Path("r.html").read_text("utf-8").count("data:image/jpeg") == 2
