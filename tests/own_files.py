"""Small feature files, and stored models that are made to need them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from helpers import STORED

import resight
from resight.features.file_reading import group_of_file

PAIR = STORED / "a.jpg", STORED / "b.jpg"

#: Compares the mean brightness. It leaves the file `ran` in the working folder whenever it is loaded.
BRIGHTNESS = """\
import pathlib
pathlib.Path("ran").touch()
NAMES = ["gap"]

def describe(pixels, foreground):
    return pixels.mean()

def measure(a, b):
    return [abs(a - b)]
"""


def group_of(text, file="own.py"):
    """Return the group of a feature file with this text."""
    return group_of_file(file, text.encode())


def save_model_with(group, path, threshold=0.5, **card):
    """Write a stored model with one more group. Each tree's first question is whether its last feature is above."""
    model = resight.load(STORED / "format-3.resight").model.with_card(**card)
    features = replace(model.features, groups=(*model.features.groups, group))
    forest = model.match_state
    is_root = np.isin(np.arange(len(forest.threshold)), forest.roots)
    forest = replace(
        forest,
        feature=np.where(is_root, len(features.names) - 1, forest.feature).astype(forest.feature.dtype),
        threshold=np.where(is_root, threshold, forest.threshold).astype(forest.threshold.dtype),
    )
    changed = replace(model, features=features, feature_names=tuple(features.names), match_state=forest, cascade=None)
    resight.Verifier(changed).save(path)
    return Path(path)
