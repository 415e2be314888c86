"""Choosing a station's other frames, and keeping the scenery that they show out of a description."""

import io
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from helpers import texture
from PIL import Image

from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.runtime.cache import Cache
from resight.vision.background import find_background
from resight.vision.description import Extractor, describe
from resight.vision.other_frames import MAX_FRAMES, with_other_frames

ROCKS = texture(100, (180, 240))
NOON = datetime(2024, 3, 1, 12)
STORED = Extractor(chip_size=208, keypoints=200)
NEW = replace(STORED, background=True)


def photo_of(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return open_photo(file.getvalue())


def with_animal(scenery, animal=1, left=70):
    """Return the scenery, with that animal's coat of 100 by 80 pixels in front of it."""
    pixels = scenery.copy()
    pixels[50:130, left : left + 100] = texture(animal, (80, 100))
    return pixels


def seen_with(*frames, bbox=None):
    return Annotation(photo_of(with_animal(ROCKS)), bbox, other_frames=tuple(map(photo_of, frames)))


def frame_at(hours, **cells):
    """Return an annotation of a photo of its own, taken so many hours after noon at station A unless told otherwise."""
    cells = {"station": "A"} | cells
    name = f"{hours} {cells}"
    photo = replace(photo_of(ROCKS[:16, :16]), sha256=name, picture=name)
    known = tuple((header, cell) for header, cell in cells.items() if cell)
    return Annotation(photo, time=NOON + timedelta(hours=hours), other_cells=known)


def frames_of(annotation, *others):
    return list(with_other_frames([annotation], others)[0].other_frames)


@pytest.mark.parametrize(
    "other",
    [ROCKS, ROCKS // 2 + 20, np.roll(ROCKS, (4, -6), (0, 1))],
    ids=["as it was", "in another light", "nudged"],
)
def test_an_empty_frame_shows_the_scenery_around_the_animal(other):
    background = find_background(seen_with(other, bbox=(30, 20, 187.5, 150)))  # the chip has 1.2 times its pixels
    assert background[48:120, 60:156].mean() < 0.02
    assert background[:, :36].mean() > 0.95


def test_frames_with_other_animals_show_the_scenery_between_them():
    background = find_background(seen_with(with_animal(ROCKS, 2, left=0), with_animal(ROCKS, 3, left=140)))
    assert background[70:125, :60].mean() > 0.95
    assert background[70:125, 200:].mean() > 0.95
    assert background[70:125, 90:170].mean() < 0.02


def test_an_animal_that_came_by_before_is_not_taken_for_scenery():
    assert find_background(seen_with(with_animal(ROCKS, left=82), bbox=(70, 50, 100, 80))).mean() < 0.02


def test_the_frame_of_a_facing_camera_and_a_black_frame_hide_nothing():
    assert find_background(seen_with(texture(101, (180, 240)), np.zeros_like(ROCKS))).mean() < 0.01


def test_only_a_new_model_keeps_its_keypoints_on_the_animal(tmp_path):
    cache = Cache(tmp_path / "cache")
    framed = seen_with(ROCKS)
    alone = replace(framed, other_frames=())

    def share_on_animal(annotation, extractor):
        x, y = describe(annotation, extractor, cache).xy.T
        return np.mean((abs(x - 120) < 55) & (abs(y - 90) < 45))

    assert share_on_animal(alone, NEW) < 0.8
    assert share_on_animal(framed, NEW) > 0.95
    np.testing.assert_array_equal(
        describe(framed, STORED, Cache()).descriptors, describe(alone, STORED, Cache()).descriptors
    )


def test_frames_change_only_the_cache_keys_of_a_new_model():
    framed = seen_with(ROCKS)
    alone = replace(framed, other_frames=())
    assert framed.key == alone.key
    assert STORED.key(framed) == STORED.key(alone) == NEW.key(alone)
    assert len({NEW.key(alone), NEW.key(framed), NEW.key(seen_with(ROCKS // 2))}) == 3


def test_a_given_mask_outranks_the_frames():
    masked = replace(seen_with(ROCKS), mask=photo_of(np.full_like(ROCKS, 255)))
    np.testing.assert_array_equal(NEW.chip(masked, Cache()).pixels, STORED.chip(masked, Cache()).pixels)


def test_frames_come_from_other_visits_to_the_same_camera():
    next_day = frame_at(24)
    unfit = [frame_at(0.5), frame_at(24, station="B"), frame_at(24, camera="2"), replace(frame_at(48), time=None)]
    assert frames_of(frame_at(0), next_day, *unfit) == [next_day.photo]
    assert frames_of(frame_at(0, station=None), frame_at(24, station=None)) == []
    assert frames_of(replace(frame_at(0), time=None), next_day) == []


def test_a_copy_of_the_photo_under_another_time_is_no_other_frame():
    assert frames_of(frame_at(0), replace(frame_at(0), time=NOON + timedelta(days=1))) == []


def test_frames_of_the_same_time_of_day_come_first_in_whatever_order_they_were_given():
    by_night = [frame_at(24 * day + 12) for day in range(MAX_FRAMES)]
    long_visit = [frame_at(72 + minute / 60) for minute in range(5)]
    chosen = frames_of(frame_at(0), *by_night, *long_visit)
    assert chosen[:2] == [long_visit[0].photo, long_visit[-1].photo]
    assert chosen[2:] == [frame.photo for frame in by_night[: MAX_FRAMES - 2]]
    assert frames_of(frame_at(0), *reversed(long_visit), *reversed(by_night)) == chosen
