from resight.data.annotation import Annotation
from resight.data.photos import Photo
from resight.data.portraits import portraits

PHOTO = Photo(b"", "", 1000, 800)


def chosen(*annotations):
    """The positions of the portraits."""
    return portraits(range(len(annotations)), annotations.__getitem__)


def test_a_whole_animal_beats_a_larger_one_that_is_cut_off_unless_its_quality_is_lower():
    close_up = Annotation(PHOTO, (0, 0, 900, 800))

    assert chosen(Annotation(PHOTO, (50, 50, 200, 100)), Annotation(PHOTO, (50, 50, 400, 300)), close_up) == [1]
    assert chosen(Annotation(PHOTO, (50, 50, 400, 300), quality=2), close_up) == [1]


def test_the_two_flanks_come_before_other_sides_and_an_unknown_one():
    sides = [Annotation(PHOTO, viewpoint=side) for side in (None, "front", "right", "left")]

    assert chosen(*sides) == [3, 2]
    assert chosen(*sides[:2]) == [1, 0]
