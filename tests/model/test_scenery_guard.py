"""The guard against shared scenery, on frames that are put together from textures."""

import io
from dataclasses import replace
from datetime import datetime

import cv2
import numpy as np
import pytest
from helpers import STORED, bend, texture
from PIL import Image

import resight
from resight.data.annotation import Annotation
from resight.data.photos import open_photo
from resight.features.feature_set import FeatureSet
from resight.model.guards.scenery import rests_on_scenery
from resight.runtime.cache import Cache
from resight.vision.description import Extractor

FEATURES = FeatureSet(Extractor(chip_size=300, keypoints=600), ())
ROCKS = texture(100, (240, 320))


def annotated(pixels, bbox=None, quality=90):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return Annotation(open_photo(file.getvalue()), bbox)


def frame(animal, left, scenery=ROCKS):
    """Return the scenery, with that animal's coat of 130 by 100 pixels in front of it."""
    pixels = scenery.copy()
    pixels[70:170, left : left + 130] = texture(animal, (100, 130))
    return pixels


def with_banner(pixels, text):
    pixels = pixels.copy()
    pixels[-30:] = 0
    cv2.putText(pixels, f"TRAILCAM {text}", (4, len(pixels) - 9), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255, 2)
    return pixels


def is_guarded(a, b):
    one_way, other_way = rests_on_scenery([(a, b), (b, a)], FEATURES, Cache())
    assert one_way == other_way
    return one_way


@pytest.mark.parametrize("left", [60, 130])
def test_two_animals_before_one_camera_match_only_on_scenery(left):
    assert is_guarded(annotated(frame(1, 60)), annotated(frame(2, left)))


def test_one_animal_that_has_moved_matches_without_the_scenery():
    assert not is_guarded(annotated(frame(1, 60)), annotated(frame(1, 130)))


def test_scenery_is_recognised_after_the_camera_was_nudged_and_the_light_changed():
    nudge = cv2.getRotationMatrix2D((100, 100), 1.5, 1) + np.array([[0, 0, 9], [0, 0, -6]])
    darker = cv2.warpAffine(ROCKS // 2 + 20, nudge, (320, 240), borderMode=cv2.BORDER_REFLECT)
    assert is_guarded(annotated(frame(1, 60)), annotated(frame(2, 130, darker)))
    assert not is_guarded(annotated(frame(1, 60)), annotated(frame(1, 130, darker)))


def test_scenery_is_found_by_its_place_in_the_photo_and_not_in_the_box():
    first = annotated(frame(1, 60), bbox=(20, 10, 220, 200))
    assert is_guarded(first, annotated(frame(2, 130), bbox=(90, 25, 230, 190)))
    assert not is_guarded(first, annotated(frame(1, 130), bbox=(90, 25, 230, 190)))


def test_a_banner_is_no_evidence_even_with_other_digits_on_a_crop_of_another_size():
    first = annotated(with_banner(texture(1, (200, 260)), "03-14 21:05"))
    assert is_guarded(first, annotated(with_banner(texture(2, (170, 290)), "11-02 06:47")))
    assert not is_guarded(first, annotated(with_banner(bend(texture(1, (200, 260)))[:180, 20:], "11-02 06:47")))


def test_a_banner_that_the_keypoints_miss_is_found_by_the_dense_patterns():
    def over_a_banner(coat, text):
        strip = cv2.putText(np.zeros((70, 1000), np.uint8), f"TRAILCAM {text}", (15, 52), 0, 1.6, 255, 4)
        pixels = coat // 2 + 60
        pixels[-31:] = cv2.resize(strip, (coat.shape[1], 31), interpolation=cv2.INTER_AREA)
        return annotated(pixels)

    with_patterns = resight.load(STORED / "format-4.resight").model.features
    keypoints_only = FeatureSet(with_patterns.extractor, ())
    first = [over_a_banner(texture(seed, (200, 260)), "12C 2024-03-14 21:05:11") for seed in range(6)]
    others = [over_a_banner(texture(seed + 11, (190, 250)), "27C 2024-05-02 06:47:39") for seed in range(6)]
    again = [over_a_banner(bend(texture(seed, (200, 260))), "27C 2024-05-02 06:47:39") for seed in range(6)]

    strangers = list(zip(first, others, strict=True))
    assert not rests_on_scenery(strangers, keypoints_only, Cache()).all()
    assert rests_on_scenery(strangers, with_patterns, Cache()).all()
    assert not rests_on_scenery(list(zip(first, again, strict=True)), with_patterns, Cache()).any()


def test_aligned_crops_and_strangers_without_shared_scenery_are_left_alone():
    assert not is_guarded(annotated(ROCKS), annotated(bend(ROCKS, reach=4)))
    assert not is_guarded(annotated(ROCKS), annotated(texture(2, (240, 320))))


def test_a_photo_matches_itself_and_its_copies():
    pixels = with_banner(frame(1, 60), "03-14 21:05")
    original = annotated(pixels)
    smaller = cv2.resize(pixels, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)
    assert not is_guarded(original, original)
    assert not is_guarded(original, replace(original, bbox=(50, 60, 150, 120)))
    assert not is_guarded(original, annotated(pixels // 2 + 40, quality=50))
    assert not is_guarded(original, annotated(smaller))


def test_two_empty_frames_are_no_copies_if_they_were_taken_at_different_times():
    def taken(quality, day):
        photo = annotated(ROCKS, quality=quality).photo
        return Annotation(replace(photo, time=datetime(2024, 3, day)))

    assert is_guarded(taken(90, day=1), taken(80, day=2))


def test_a_blank_photo_and_an_empty_batch_are_no_trouble():
    assert not is_guarded(annotated(np.zeros_like(ROCKS)), annotated(ROCKS))
    assert rests_on_scenery([], FEATURES, Cache()).shape == (0,)
