import cv2
import pandas as pd
import pytest
from helpers import save, texture

from resight.runtime.cache import Cache
from resight.training.labels import gather
from resight.training.pose import choose_extractor
from resight.training.split import split_animals
from resight.vision.description import Extractor


@pytest.mark.parametrize(("step", "expected"), [(1, "upright"), (100, "any")])
@pytest.mark.slow
def test_the_orientation_is_chosen_from_the_pairs(tmp_path, step, expected):
    rows = []
    for k in range(27):
        turned = cv2.warpAffine(
            texture(k // 3, (160, 160)), cv2.getRotationMatrix2D((80, 80), step * (k % 3), 1), (160, 160)
        )
        rows.append({"path": save(tmp_path / f"{k}.png", turned[25:-25, 25:-25]), "identity": k // 3})
    split = split_animals(gather(pd.DataFrame(rows), None, 1))
    chosen = choose_extractor(split, Extractor("auto", keypoints=150, pose="auto"), Cache(tmp_path))
    assert chosen == (Extractor(expected, keypoints=150), True)
