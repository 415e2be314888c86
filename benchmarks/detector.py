"""The detector beside a plain use of the same network: the boxes that each finds, their cost, and what they are worth.

It needs `make deep`. The plain use is the `transformers` library's, in floats at a long side of 640, with the animal
classes summed and no boxes merged.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from common import SHARED, print_table, run_parts, trained
from sklearn.metrics import roc_auc_score

from resight.data.annotation import Annotation
from resight.data.formats.detections import DEFAULT_CONFIDENCE
from resight.data.photos import Photo, open_photo, read_pixels
from resight.runtime.arrays import Floats
from resight.runtime.cache import Cache
from resight.runtime.workers import computing
from resight.verifier import Verifier
from resight.vision.detection.boxes import intersection_over_union
from resight.vision.detection.detector import Detector, with_box
from resight.vision.detection.network import Network, one_torch_thread
from resight.vision.reading import read_dataset

TABLES = {
    "snow_leopard": SHARED / "data" / "snow_leopard" / "truth.csv",
    "gzgc_sample": SHARED / "formats" / "gzgc_sample" / "metadata.csv",
}
PLAIN_SIDE = 640
#: A given box is found if a detected one has this intersection over union with it.
MIN_OVERLAP = 0.5

#: Returns a photo's boxes (n, 4), as left, top, right and bottom in fractions of it.
FindBoxes = Callable[[Photo], Floats]


def corners(box: Sequence[float]) -> Floats:
    """Return the edges of a box that is given as x, y, width and height."""
    x, y, width, height = box
    return np.array([x, y, x + width, y + height])


def given_corners(box: Sequence[float], photo: Photo) -> Floats:
    """Return the edges of a box in pixels, as fractions of its photo."""
    return (corners(box) / [photo.width, photo.height, photo.width, photo.height]).clip(0, 1)


def plain_finder(detector: Detector) -> FindBoxes:
    """Return the plain use of the detector's network, which is loaded."""
    left_to_transformers = replace(detector.files, config=detector.files.config | {"model_type": "other"})
    network = Network(left_to_transformers)

    def find(photo: Photo) -> Floats:
        pixels = read_pixels(photo, min(PLAIN_SIDE / max(photo.width, photo.height), 1))
        boxes, confidences = network.propose(pixels, PLAIN_SIDE)
        return boxes[confidences >= DEFAULT_CONFIDENCE]

    return find


def our_finder(detector: Detector) -> FindBoxes:
    """Return the detector as `--boxes auto` uses it, which is loaded. An animal that it sets aside counts as found."""
    detector.load()
    return lambda photo: np.reshape([corners(animal.box) for animal in detector.find(photo)], (-1, 4))


def boxes(work: Path) -> None:
    """Print how many of the given boxes each finds, and its CPU time on one thread. They take turns on each photo."""
    detector = Detector.open(None, cache=Cache())
    finders = {"Plain": plain_finder(detector), "resight": our_finder(detector)}
    results = []
    for name, table in TABLES.items():
        for path, box in pd.read_csv(table)[["path", "bbox"]].itertuples(index=False):
            photo = open_photo(table.parent / path)
            for title, find in finders.items():
                start = time.process_time()
                with computing(workers=1), one_torch_thread():
                    found = find(photo)
                result = {"set": name, "way": title, "seconds": time.process_time() - start, "boxes": len(found)}
                if pd.notna(box):
                    overlaps = intersection_over_union(given_corners(json.loads(box), photo), found)
                    result["found"] = float(overlaps.max(initial=0) >= MIN_OVERLAP)
                results.append(result)

    by_set = pd.DataFrame(results).groupby("set", sort=False)
    print_table([boxes_row(name, title, of_set) for name, of_set in by_set for title in finders])


def boxes_row(name: str, way: str, of_set: pd.DataFrame) -> dict[str, object]:
    """Return a row of the table of `boxes`."""
    own, plain = (of_set[of_set["way"] == each] for each in (way, "Plain"))
    return {
        "Photos": name,
        "": way,
        "Given boxes found": f"{own['found'].sum():.0f} of {own['found'].count()} ({own['found'].mean():.1%})",
        "Boxes a frame": f"{own['boxes'].mean():.2f}",
        "CPU s a frame": f"{own['seconds'].mean():.2f}",
        "Of the plain time": f"{own['seconds'].sum() / plain['seconds'].sum():.2f}",
    }


def zebras(work: Path) -> None:
    """Print the zebra model's AUC on all pairs of gzgc_sample, with the given boxes and with detected ones.

    Many of the photos show several zebras, of which one has a name. So the detected box is chosen in two ways.
    """
    cache = Cache(work / "cache")
    verifier = Verifier.load(trained("zebra", work), cache)
    detector = Detector.open(None, cache=cache)
    dataset = read_dataset(TABLES["gzgc_sample"])
    given = list(dataset.annotations.values())
    detected = [[with_box(each, animal.box) for animal in detector.find(each.photo)] for each in given]
    ways = {
        "Given": given,
        "Detected, on the named animal": list(map(nearest_to, given, detected)),
        "Detected, on the most prominent animal": [animals[0] for animals in detected],
    }

    is_same = [a == b for a, b in combinations(dataset.table["identity"], 2)]
    rows: list[dict[str, object]] = []
    for title, annotations in ways.items():
        verdicts = verifier.verify_pairs(list(combinations(annotations, 2)))
        rows.append({"Boxes": title, "AUC": f"{roc_auc_score(is_same, verdicts['p_positive']):.3f}"})
    print_table(rows)


def nearest_to(given: Annotation, detected: Sequence[Annotation]) -> Annotation:
    """Return the detected annotation whose box agrees best with the given one."""
    overlaps = intersection_over_union(corners(given.box), np.array([corners(each.box) for each in detected]))
    return detected[overlaps.argmax()]


if __name__ == "__main__":
    run_parts(__doc__, boxes, zebras)
