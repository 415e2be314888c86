import pytest
from format_examples import read_as, rows, write
from helpers import stand_ins

from resight import read_annotations


@pytest.fixture
def folder():
    """Photos in folders named after animals and sides, among the files that computers and cameras leave."""
    stand_ins("in/007/Left/1.png", "in/007/right/1.png", "in/Bo/2.JPG", "in/unknown/3.png", "in/4.png")
    for stray in ("._4.png", ".DS_Store", "Thumbs.db", "__MACOSX/Bo/2.JPG", "Bo/@eaDir/2.JPG/small.jpg", "Bo/5.cr2"):
        write(f"in/{stray}", "x")
    return "in"


def test_subfolders_become_columns_and_not_names(folder):
    dataset = read_as("folder", folder)

    assert rows(dataset, "image_id", "identity", "folder", "folder2")[:3] == [
        ("007/Left/1.png", None, "007", "Left"),
        ("007/right/1.png", None, "007", "right"),
        ("4.png", None, "", ""),
    ]
    assert "--format individuals" in dataset.notes[0]
    assert dataset.notes[1].endswith("not read: 1 .cr2.")
    assert len(read_annotations(folder, where={"folder": "bo"})) == 1


def test_subfolders_are_names_and_sides_when_asked(folder):
    dataset = read_as("individuals", folder, format="individuals")

    assert rows(dataset, "identity", "viewpoint") == [
        ("007", "left"),
        ("007", "right"),
        (None, None),
        ("Bo", None),
        (None, None),
    ]


def test_numbered_or_dated_subfolders_are_no_sides():
    stand_ins("dated/Bo/1/a.png", "dated/Bo/2024-05/b.png")

    table = read_annotations("dated", format="individuals")

    assert set(table["viewpoint"]) == {None}
