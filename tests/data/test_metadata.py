"""What tags, maker notes and file names say about photos; choosing a period; and notes on what was not read."""

import struct
import zlib
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from helpers import save, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from resight import InputError, read_annotations
from resight.data.name_dates import DatePattern
from resight.data.photos import open_photo
from resight.data.reading import read_data
from resight.data.table import write_annotations

TAKEN = datetime(2014, 5, 3, 21, 7, 9)


def xmp(*tags):
    """An XMP packet with these tags, as digiKam and Lightroom write it."""
    items = "".join(f"<rdf:li>{tag}</rdf:li>" for tag in tags)
    return (
        '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:lr="http://ns.adobe.com/lightroom/1.0/">'
        f"<lr:hierarchicalSubject><rdf:Bag>{items}</rdf:Bag></lr:hierarchicalSubject>"
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def save_photo(path, *tags, time=None, note=None):
    """Save a small photo, of its own pattern, with these tags, DateTimeOriginal and maker note."""
    exif = Image.Exif()
    if time:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    if note:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote] = note
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = texture(zlib.crc32(path.encode()), (40, 60))
    return save(Path(path), pixels, exif=exif, xmp=xmp(*tags))


def read_dataset(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_data("t.csv", **options).report_or_raise()


# Tags


@pytest.fixture
def tagged():
    """A folder of four photos: with one animal, with two species, with two animals, and with no tags."""
    save_photo(
        "in/1.jpg", "individual|Oc01", "Species|Ocelot", "Sex|female", "Place|North", "Place|North|Ridge", "nice"
    )
    save_photo("in/2.jpg", "Individual|007", "Species|Ocelot", "Species|Agouti", "Sex|male", "Group|x")
    save_photo("in/3.jpg", "individual|Oc01", "individual|Zoë", "Species|Puma")
    save_photo("in/4.jpg")
    return "in"


def test_each_tag_group_is_a_column(tagged, caplog):
    table = read_annotations(tagged)
    assert list(table["individual"]) == ["Oc01", "007", "Oc01, Zoë", ""]
    assert list(table["identity"]) == ["Oc01", "007", None, None]
    assert list(table["species"]) == ["Ocelot", "Agouti, Ocelot", "Puma", None]
    assert list(table["Place"]) == ["North|Ridge", "", "", ""]
    assert table["group"].isna().all()
    assert "1 photo(s) have several tags for identity, so they got none: '3.jpg'" in caplog.text
    write_annotations(table, Path("clean.csv"))
    pd.testing.assert_frame_equal(read_annotations("clean.csv"), table)


def test_where_can_name_a_tag_group(tagged):
    def chosen(**where):
        return list(read_annotations(tagged, where=where)["image_id"])

    assert chosen(species="ocelot") == ["1.jpg", "2.jpg"]
    assert chosen(sex="male") == ["2.jpg"]
    assert chosen(individual="Oc01") == ["1.jpg", "3.jpg"]
    assert chosen(place="Ridge") == chosen(place="North") == ["1.jpg"]


def test_a_choice_of_columns_can_name_or_leave_a_tag_group(tagged):
    assert list(read_annotations(tagged, columns={"identity": "sex"})["identity"]) == ["female", "male", None, None]
    assert read_annotations(tagged, columns={"identity": ""})["identity"].isna().all()


def test_a_tables_own_columns_outrank_tags(tagged):
    (row,) = read_dataset("path,name,sex\nin/1.jpg,Ann,").table.itertuples()
    assert (row.identity, row.sex, row.species) == ("Ann", "", "Ocelot")


def test_tags_are_read_from_every_kind_of_file_and_from_sidecars():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp("individual|png").decode())
    save("1.png", texture(0), pnginfo=text)
    save("2.tif", texture(0), tiffinfo={700: xmp("individual|tif")})
    save_photo("3.webp", "individual|webp")
    save_photo("4.jpg", "individual|old")
    Path("4.jpg.xmp").write_bytes(xmp("individual|sidecar"))
    save_photo("5.jpg", "individual|<broken")

    dataset = read_data(".")

    assert list(dataset.table["identity"]) == ["png", "tif", "webp", "sidecar", None]
    assert "1 photo(s) have tags that cannot be read: '5.jpg'." in dataset.notes


# Times from maker notes and names


@pytest.mark.parametrize(
    "note",
    [
        pytest.param(b"\x01\xf1" + bytes(20) + struct.pack("<6H", 9, 7, 21, 5, 3, 2014), id="HyperFire"),
        pytest.param(b"\x01\xf1" + bytes(20) + struct.pack(">6H", 9, 7, 21, 5, 3, 2014), id="big-endian HyperFire"),
        pytest.param(b"RECONYXH2".ljust(62, b"\0") + struct.pack("<6H", 9, 7, 21, 3, 5, 2014), id="HyperFire 2"),
        pytest.param(b"RECONYXUF".ljust(59, b"\0") + struct.pack("<5BH", 9, 7, 21, 3, 5, 2014), id="UltraFire"),
    ],
)
def test_a_reconyx_maker_note_gives_the_time_that_exif_lacks(note):
    assert open_photo(save_photo("plain.jpg", note=note)).time == TAKEN
    assert open_photo(save_photo("dated.jpg", note=note, time="2020:01:02 00:00:00")).time == datetime(2020, 1, 2)
    assert open_photo(save_photo("cut_short.jpg", note=note[:-3])).time is None
    assert open_photo(save_photo("other_make.jpg", note=b"Ni" + note[2:])).time is None


@pytest.mark.parametrize(
    ("pattern", "path", "time"),
    [
        ("%Y%m%d_%H%M%S", "cam3/IMG_20140503_210709_001.jpg", TAKEN),
        ("IMG_%Y%m%d_%H%M%S.jpg", "IMG_20140503_210709.JPG", TAKEN),
        ("%Y%m%d", "20140503210709-RCNX0031.JPG", datetime(2014, 5, 3)),
        ("%d.%m.%y", "pond 12 3.5.14.jpg", datetime(2014, 5, 3)),
        ("%d%b%Y", "Z12_03MAY2014.jpg", datetime(2014, 5, 3)),
        ("%Y/%m/%d/*_%H%M%S", "2014\\05\\03\\a_210709.jpg", TAKEN),
        ("%F", "2020-01-01 export/2014-05-03.jpg", datetime(2014, 5, 3)),
        ("%y%m%d", "20110203.jpg", None),
        ("%Y%m%d", "DSC920140503.jpg", None),
        ("%Y%m%d", "20140231.jpg", None),
    ],
)
def test_a_date_is_found_in_a_name(pattern, path, time):
    assert DatePattern.parse(pattern).find(path) == time


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    st.permutations(["%Y", "%m", "%d", "%H", "%M", "%S"]),
    st.sampled_from(["", "-", ".", " (", "+"]),
)
def test_a_pattern_reads_what_strftime_writes(time, codes, gap):
    pattern = gap.join(codes)
    assert DatePattern.parse(pattern).find(f"cam_{time:{pattern}}_a.jpg") == time.replace(microsecond=0)


def test_a_name_outranks_exif_but_not_the_table():
    save_photo("a_20140503.jpg")
    save_photo("b_20140503.jpg", time="2014:05:03 21:07:09")
    save_photo("c_20140503.jpg", time="2000:01:01 00:00:00")
    save_photo("d.jpg")
    text = "path,time\na_20140503.jpg,\nb_20140503.jpg,\nc_20140503.jpg,\nd.jpg,\na_20140503.jpg,2020-01-02"

    dataset = read_dataset(text, date_pattern="%Y%m%d")

    no_exif, exif_agrees, exif_differs, no_date_in_name, typed = dataset.table["time"]
    assert no_exif == exif_differs == datetime(2014, 5, 3)
    assert exif_agrees == TAKEN
    assert no_date_in_name is None
    assert typed == datetime(2020, 1, 2)
    assert dataset.notes == [
        "--date-pattern finds no date in 1 name(s): 'd.jpg'.",
        "1 photo(s) are dated by their names, against their EXIF: 'c_20140503.jpg'.",
    ]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("YYYYMMDD", "needs a year"), ("%Y%m", "needs a year"), ("%Y%q", "'%q'"), ("%F", "no date")]
)
def test_a_pattern_that_gives_no_date_is_refused(pattern, cause):
    with pytest.raises(InputError, match=cause):
        read_annotations(save_photo("20140503.jpg"), date_pattern=pattern)


# Choosing a period


@pytest.fixture
def read_period():
    """Reads a table whose rows 1 to 3 are dated by EXIF, by name and by cell. Row 4 has no time, and 5 no photo."""
    save_photo("exif.jpg", time="2026:05:03 10:00:00")
    save_photo("20260603.jpg")
    save_photo("plain.jpg")
    text = (
        "image_id,path,time\n"
        "1,exif.jpg,\n"
        "2,20260603.jpg,\n"
        "3,plain.jpg,2026-12-31 23:30-08:00\n"
        "4,plain.jpg,\n"
        "5,gone.jpg,2025-05-03"
    )
    return lambda where, date_pattern="%Y%m%d": read_dataset(text, where=where, date_pattern=date_pattern)


@pytest.mark.parametrize(
    ("where", "image_ids"),
    [
        ({"year": "2026"}, ["1", "2", "3"]),
        ({"Year": "2026", "month": "May"}, ["1"]),
        ({"year": "2026", "month": "05"}, ["1"]),
        ({"date": "2026-05-03"}, ["1"]),
        ({"year": "2026", "day": "3"}, ["1", "2"]),
    ],
)
def test_where_chooses_a_period_wherever_the_time_came_from(read_period, where, image_ids):
    assert list(read_period(where).table["image_id"]) == image_ids


def test_the_undated_rows_that_a_period_leaves_out_are_counted(read_period):
    notes = read_period({"year": "2026"}, date_pattern=None).notes
    assert "2 row(s) have no time, so --where year left them out." in notes


@pytest.mark.parametrize(
    ("year", "cause"), [("2024", "They have 2025, 2026"), ("last", "is not a year"), ("2025", "gone.jpg")]
)
def test_a_period_that_is_empty_mistyped_or_faulty_is_refused(read_period, year, cause):
    with pytest.raises(InputError, match=cause):
        read_period({"year": year})


def test_choosing_a_period_reports_a_bad_clock_time_beside_a_date(photo):
    text = "path,date,time\np.png,2026-01-05,10:00\np.png,2026-01-05,noonish"
    with pytest.raises(InputError, match="row 3, time 'noonish'"):
        read_dataset(text, where={"year": "2026"})


def test_a_column_named_year_outranks_the_time(photo):
    text = "image_id,path,time,year\na,p.png,2026-01-05,2025\nb,p.png,2026-09-05,2026"
    assert list(read_dataset(text, where={"year": "2025"}).table["image_id"]) == ["a"]


def test_histories_of_one_year_can_be_made_from_tags_and_names(cli):
    save_photo("in/A_20260501.jpg", "Individual|A", "Sex|f")
    save_photo("in/A_20260502.jpg", "Individual|A", "Sex|f")
    save_photo("in/B_20260502.jpg", "Individual|B", "Sex|m")
    save_photo("in/C_20250501.jpg", "Individual|C", "Sex|m")
    options = ["--date-pattern", "%Y%m%d", "--where", "year=2026", "--group", "sex", "--occasion", "day"]

    result = cli("histories", "in", *options, "-o", "h.csv")

    assert result.code == 0
    written = pd.read_csv("h.csv", dtype=str)
    assert written[["individual", "ch", "Sex"]].to_numpy().tolist() == [["A", "11", "f"], ["B", "01", "m"]]


# Notes on what was not read as it was typed


def test_whatever_is_taken_for_unknown_or_merged_is_counted(photo):
    text = (
        "path,identity,lat,lon,viewpoint,date,time\n"
        "p.png,ND,0,0,unknown,,14:30\n"
        "p.png,ND,-9999,-9999,left,NA,\n"
        "p.png,new,-1,36,,2024-05-31,14:30\n"
        "p.png,F 1,,,,,\n"
        "p.png,F  1,,,,,\n"
        "p.png,,,,,,"
    )
    assert read_dataset(text).notes == [
        "3 row(s) have identity 'ND', 'new', which was taken for unknown.",
        "1 row(s) have viewpoint 'unknown', which was taken for unknown.",
        "1 row(s) have date 'NA', which was taken for unknown.",
        "2 row(s) have the coordinates '0, 0', '-9999, -9999', which was taken for unknown.",
        "1 row(s) have no date for the time '14:30', which was taken for unknown.",
        "1 value(s) of identity are typed in several ways, which differ only in spaces or in how accents are stored, "
        "and were merged: 'F 1'.",
    ]


def test_empty_and_sound_cells_get_no_note(photo):
    assert read_dataset("path,identity,lat,lon,time\np.png,,,,\np.png,F1,0,9,2024-05-31").notes == []
