"""What photos and their names say about them, choosing a period, and the notes on what was taken for unknown."""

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
    items = "".join(f"<rdf:li>{tag}</rdf:li>" for tag in tags)
    return (
        '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:lr="http://ns.adobe.com/lightroom/1.0/">'
        f"<lr:hierarchicalSubject><rdf:Bag>{items}</rdf:Bag></lr:hierarchicalSubject>"
        '</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()


def shot(path, *tags, time=None, note=None):
    """A small photo, of its own pattern, with these tags, DateTimeOriginal and maker note."""
    exif = Image.Exif()
    if time:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
    if note:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote] = note
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return save(Path(path), texture(zlib.crc32(path.encode()), (40, 60)), exif=exif, xmp=xmp(*tags))


def read(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_data("t.csv", **options).settled()


@pytest.fixture
def tagged():
    shot("in/1.jpg", "individual|Oc01", "Species|Ocelot", "Sex|female", "Place|North", "Place|North|Ridge", "nice")
    shot("in/2.jpg", "Individual|007", "Species|Ocelot", "Species|Agouti", "Sex|male", "Group|x")
    shot("in/3.jpg", "individual|Oc01", "individual|Zoë", "Species|Puma")
    shot("in/4.jpg")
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


def test_options_can_name_a_tag_group(tagged):
    def chosen(**where):
        return list(read_annotations(tagged, where=where)["image_id"])

    assert chosen(species="ocelot") == ["1.jpg", "2.jpg"]
    assert chosen(sex="male") == ["2.jpg"]
    assert chosen(individual="Oc01") == ["1.jpg", "3.jpg"]
    assert chosen(place="Ridge") == chosen(place="North") == ["1.jpg"]
    assert list(read_annotations(tagged, columns={"identity": "sex"})["identity"]) == ["female", "male", None, None]
    assert read_annotations(tagged, columns={"identity": ""})["identity"].isna().all()


def test_a_tables_own_columns_outrank_tags(tagged):
    (row,) = read("path,name,sex\nin/1.jpg,Ann,").table.itertuples()
    assert (row.identity, row.sex, row.species) == ("Ann", "", "Ocelot")


def test_tags_are_read_from_every_kind_of_file_and_from_sidecars():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp("individual|png").decode())
    save("1.png", texture(0), pnginfo=text)
    save("2.tif", texture(0), tiffinfo={700: xmp("individual|tif")})
    shot("3.webp", "individual|webp")
    shot("4.jpg", "individual|old")
    Path("4.jpg.xmp").write_bytes(xmp("individual|sidecar"))
    shot("5.jpg", "individual|<broken")
    dataset = read_data(".")
    assert list(dataset.table["identity"]) == ["png", "tif", "webp", "sidecar", None]
    assert "1 photo(s) have tags that cannot be read: '5.jpg'." in dataset.notes


@pytest.mark.parametrize(
    "note",
    [
        b"\x01\xf1" + bytes(20) + struct.pack("<6H", 9, 7, 21, 5, 3, 2014),
        b"\x01\xf1" + bytes(20) + struct.pack(">6H", 9, 7, 21, 5, 3, 2014),
        b"RECONYXH2".ljust(62, b"\0") + struct.pack("<6H", 9, 7, 21, 3, 5, 2014),
        b"RECONYXUF".ljust(59, b"\0") + struct.pack("<5BH", 9, 7, 21, 3, 5, 2014),
    ],
)
def test_a_reconyx_maker_note_gives_the_time_that_exif_lacks(note):
    assert open_photo(shot("a.jpg", note=note)).time == TAKEN
    assert open_photo(shot("b.jpg", note=note, time="2020:01:02 00:00:00")).time == datetime(2020, 1, 2)
    assert open_photo(shot("c.jpg", note=note[:-3])).time is None
    assert open_photo(shot("d.jpg", note=b"Ni" + note[2:])).time is None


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
    shot("a_20140503.jpg")
    shot("b_20140503.jpg", time="2014:05:03 21:07:09")
    shot("c_20140503.jpg", time="2000:01:01 00:00:00")
    shot("d.jpg")
    text = "path,time\na_20140503.jpg,\nb_20140503.jpg,\nc_20140503.jpg,\nd.jpg,\na_20140503.jpg,2020-01-02"
    dataset = read(text, date_pattern="%Y%m%d")
    assert list(dataset.table["time"]) == [
        datetime(2014, 5, 3),
        TAKEN,
        datetime(2014, 5, 3),
        None,
        datetime(2020, 1, 2),
    ]
    assert dataset.notes == [
        "--date-pattern finds no date in 1 name(s): 'd.jpg'.",
        "1 photo(s) are dated by their names, against their EXIF: 'c_20140503.jpg'.",
    ]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("YYYYMMDD", "needs a year"), ("%Y%m", "needs a year"), ("%Y%q", "'%q'"), ("%F", "no date")]
)
def test_a_pattern_that_gives_no_date_is_refused(pattern, cause):
    with pytest.raises(InputError, match=cause):
        read_annotations(shot("20140503.jpg"), date_pattern=pattern)


def test_where_chooses_a_period_wherever_the_time_came_from():
    shot("exif.jpg", time="2026:05:03 10:00:00")
    shot("20260603.jpg")
    shot("plain.jpg")
    text = "image_id,path,time\n1,exif.jpg,\n2,20260603.jpg,\n3,plain.jpg,2026-12-31 23:30-08:00\n4,plain.jpg,\n"
    text += "5,gone.jpg,2025-05-03"

    def chosen(**where):
        return "".join(read(text, where=where, date_pattern="%Y%m%d").table["image_id"])

    assert chosen(year="2026") == "123"
    assert chosen(Year="2026", month="May") == chosen(year="2026", month="05") == chosen(date="2026-05-03") == "1"
    assert chosen(year="2026", day="3") == "12"
    assert "2 row(s) have no time, so --where year left them out." in read(text, where={"year": "2026"}).notes
    for year, cause in (("2024", "They have 2025, 2026"), ("last", "is not a year"), ("2025", "gone.jpg")):
        with pytest.raises(InputError, match=cause):
            chosen(year=year)


def test_a_column_named_year_outranks_the_time(photo):
    table = read(
        "image_id,path,time,year\na,p.png,2026-01-05,2025\nb,p.png,2026-09-05,2026", where={"year": "2025"}
    ).table
    assert list(table["image_id"]) == ["a"]


def test_whatever_is_taken_for_unknown_or_merged_is_counted(photo):
    text = (
        "path,identity,lat,lon,viewpoint,date,time\n"
        "p.png,ND,0,0,unknown,,14:30\np.png,ND,-9999,-9999,left,NA,\np.png,new,-1,36,,2024-05-31,14:30\n"
        "p.png,F 1,,,,,\np.png,F  1,,,,,\np.png,,,,,,"
    )
    assert read(text).notes == [
        "3 row(s) have identity 'ND', 'new', which was taken for unknown.",
        "1 row(s) have viewpoint 'unknown', which was taken for unknown.",
        "1 row(s) have date 'NA', which was taken for unknown.",
        "2 row(s) have the coordinates '0, 0', '-9999, -9999', which was taken for unknown.",
        "1 row(s) have no date for the time '14:30', which was taken for unknown.",
        "1 value(s) of identity are typed in several ways, which differ only in spaces or in how accents are stored, "
        "and were merged: 'F 1'.",
    ]
    assert read("path,identity,lat,lon,time\np.png,,,,\np.png,F1,0,9,2024-05-31").notes == []


def test_histories_of_one_year_from_tags_and_names(cli):
    for name, day, sex in [
        ("A", "20260501", "f"),
        ("A", "20260502", "f"),
        ("B", "20260502", "m"),
        ("C", "20250501", "m"),
    ]:
        shot(f"in/{name}_{day}.jpg", f"Individual|{name}", f"Sex|{sex}")
    options = "--date-pattern", "%Y%m%d", "--where", "year=2026", "--group", "sex", "--occasion", "day"
    assert cli("histories", "in", *options, "-o", "h.csv").code == 0
    written = pd.read_csv("h.csv", dtype=str)
    assert written[["individual", "ch", "Sex"]].to_numpy().tolist() == [["A", "11", "f"], ["B", "01", "m"]]


def test_choosing_a_period_reports_a_bad_clock_time_beside_a_date(photo):
    text = "path,date,time\np.png,2026-01-05,10:00\np.png,2026-01-05,noonish"
    with pytest.raises(InputError, match="row 3, time 'noonish'"):
        read(text, where={"year": "2026"})
