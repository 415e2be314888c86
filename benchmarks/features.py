"""With the default features: each group's worth, the demo model on real photos, uncropped photos, and all matchers."""

import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from common import NO_ANALYSES, SETS, SHARED, accuracy_of, model_file, print_table, resight, run_parts, score, trained
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

import resight as library
from resight.data.table import annotations_of
from resight.features.alignment import FAMILIES
from resight.features.keypoints import measure_verified_matches
from resight.features.matching.correspondences import join, keypoint_correspondences, neighbourhood_support
from resight.features.matching.dense import dense_correspondences
from resight.features.matching.nearest import match
from resight.features.matching.overlay import match_again, overlay
from resight.features.matching.warp import grow_warp
from resight.runtime.cache import Cache
from resight.training.fitting import Learner, match_state_examples
from resight.training.learners import LearnerSettings
from resight.training.out_of_fold import predict_out_of_fold
from resight.training.split import FOLDS, other_folds
from resight.vision.description import describe
from resight.vision.pattern import pattern_of

#: The size of the drawn tray, in pixels down and across. A newt is about 450 long.
TRAY = (900, 1200)
#: The row at which the ruler begins. Newts are pasted above it.
RULER_TOP = 740
#: Newts keep so many pixels from the tray's edge, to stay clear of its rim.
MARGIN = 30


def ablation(work: Path) -> None:
    """Print out-of-fold average precision on each training set, as the alignment features are added by family."""
    families = [*FAMILIES, "realigned"]
    left_out = {"thesis": families}
    for count, family in enumerate(families, 1):
        left_out[f"+ {family}"] = families[count:]

    rows: dict[str, dict[str, object]] = {title: {"Features": title} for title in left_out}
    real_sets = [name for name in SETS if name != "tiger_clips"]  # that one trains on the tiger set
    for name in ["demo", *real_sets]:
        verifier = library.load(trained(name, work))
        all_names = verifier.model.features.names
        runs = model_file(name, work).parent / "mlruns"
        table = pd.read_parquet(next(runs.glob(f"*/*/{verifier.card['run_id']}/artifacts/pair_table.parquet")))
        for title, absent in left_out.items():
            names = [feature for feature in all_names if feature.partition("(")[0] not in absent]
            rows[title][name] = f"{out_of_fold_precision(table, names, Cache(work / 'cache')):.3f}"
    print_table(list(rows.values()))


def out_of_fold_precision(table: pd.DataFrame, names: list[str], cache: Cache) -> float:
    """Return the average precision on a pair table's evaluation pairs, of 64 trees that see only these features."""
    settings = LearnerSettings("forest", {"n_estimators": 64, "min_samples_leaf": 5, "criterion": "entropy"})
    learner = Learner(match_state_examples(table, names, 1), settings, 0, cache)
    forests = [learner.fit(other_folds(fold)).forest for fold in range(FOLDS)]
    pairs = table[table["evaluation"]]
    probabilities = predict_out_of_fold(forests, pairs, names)["given"]
    return average_precision_score(pairs["label"] == "positive", probabilities[:, 0])


def costs(work: Path) -> None:
    """Print each step's CPU time for a nyala pair whose photos are described, relative to the thesis's features."""
    cache = Cache(work / "cache")
    features = library.load(trained("nyala", work)).model.features
    extractor = features.extractor
    pattern_model = features.pattern_model
    seconds = Counter[str]()
    photos = annotations_of(library.read_annotations(SHARED / "data" / "nyala" / "test.csv"))

    def timed(name: str, function: Callable[..., Any], *arguments: object) -> Any:
        start = time.process_time()
        result = function(*arguments)
        seconds[name] += time.process_time() - start
        return result

    with threadpool_limits(1):
        for pair in pairwise(photos):
            described = [describe(photo, extractor, cache) for photo in pair]
            a, b = (pattern_of(photo, extractor, pattern_model, cache) for photo in pair)
            matches = timed("thesis", match, *described)
            timed("thesis", measure_verified_matches, *described, matches, features.ratio_thresholds)
            keypoints = timed("consensus", keypoint_correspondences, *described, matches)
            timed("consensus", neighbourhood_support, keypoints)
            dense = timed("dense", dense_correspondences, a, b, (0,), keypoints)
            correspondences = join(dense, keypoints)
            forward = timed("warp", grow_warp, correspondences)
            backward = timed("aligned", grow_warp, correspondences.reversed())
            for base, other, warp in [(a, b, forward), (b, a, backward)]:
                overlaid = timed("aligned", overlay, base, other, warp)
                timed("aligned", match_again, overlaid, pattern_model)
    print_table([{name: f"{spent / seconds['thesis']:.2f}" for name, spent in seconds.items()}])


def transfer(work: Path) -> None:
    """Print the accuracy on each real set of the demo model, which has seen the synthetic herd alone."""
    demo = trained("demo", work)
    rows = []
    for name in SETS:
        output = score(name, demo, work / "cache").result["output"]
        rows.append({"Set": name, "Demo": accuracy_of(name, output)})
    print_table(rows)


def tray(work: Path) -> None:
    """Train and test on the newt_body photos, each pasted somewhere on one tray with a ruler."""
    folder = work / "tray"
    cache = work / "cache"
    rng = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    backdrop = draw_tray(rng)
    for part in ("train.csv", "test.csv"):
        rows = pd.read_csv(SHARED / "data" / "newt_body" / part, dtype=str)
        rows.to_csv(folder / part, index=False)
        for path in rows["path"]:
            photo = cv2.imread(SHARED / "data" / "newt_body" / path)
            cv2.imwrite(folder / path, paste(photo, backdrop, rng))

    version = resight("train", "train.csv", *NO_ANALYSES, folder=folder, cache=cache).result["version"]
    resight("export", "-o", "model.resight", "--model", f"tray:{version}", folder=folder, cache=cache)
    cropped = trained("newt_body", work)
    cases = {
        "As published": (cropped, None),
        "On the tray": (folder / "model.resight", folder / "test.csv"),
        "On the tray, trained as published": (cropped, folder / "test.csv"),
    }
    for title, (model, table) in cases.items():
        output = score("newt_body", model, cache, table).result["output"]
        print(f"| {title} | {accuracy_of('newt_body', output)} |")


def draw_tray(rng: np.random.Generator) -> np.ndarray:
    """Return a BGR picture of unevenly lit plastic with a rim, scratches, specks and a numbered ruler."""
    light = cv2.resize(rng.uniform(0.85, 1, (3, 4)), TRAY[::-1], interpolation=cv2.INTER_CUBIC)
    image = (light[..., None] * [225, 220, 205]).clip(0, 255).astype(np.uint8)
    cv2.rectangle(image, (12, 12), (TRAY[1] - 12, TRAY[0] - 12), (150, 145, 135), 24)
    for start in rng.uniform(0, TRAY[::-1], (25, 2)):
        cv2.line(image, start.astype(int), (start + rng.normal(0, 40, 2)).astype(int), (175, 172, 160), 1, cv2.LINE_AA)
        cv2.circle(image, rng.integers(0, TRAY[::-1]), int(rng.integers(1, 5)), (70, 90, 100), -1, cv2.LINE_AA)

    cv2.rectangle(image, (80, RULER_TOP), (1120, 850), (90, 200, 235), -1)
    for mark in range(101):
        cv2.line(image, (100 + 10 * mark, RULER_TOP), (100 + 10 * mark, 762 if mark % 5 else 785), (20, 20, 20), 2)
        if mark % 10 == 0:
            cv2.putText(image, str(mark // 10), (88 + 10 * mark, 828), cv2.FONT_HERSHEY_SIMPLEX, 1, (20, 20, 20), 2)
    return image


def paste(photo: np.ndarray, backdrop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the backdrop with the animal of a photo on flat grey at a random place, with a shadow and sensor noise."""
    differs_from_grey = abs(photo.astype(int) - 127).max(axis=2) > 8
    animal = cv2.medianBlur(differs_from_grey.astype(np.uint8), 5).astype(np.float32)
    opacity = cv2.GaussianBlur(animal, (0, 0), 0.7)[..., None]
    shadow = np.roll(cv2.GaussianBlur(animal, (0, 0), 7)[..., None], (6, 4), axis=(0, 1))

    height, width = animal.shape
    top, left = rng.integers(MARGIN, [RULER_TOP - height, TRAY[1] - MARGIN - width])
    image = backdrop.astype(float)
    patch = image[top : top + height, left : left + width]
    patch[:] = patch * (1 - 0.3 * shadow) * (1 - opacity) + photo * opacity
    return (image + rng.normal(0, 2, (*TRAY, 1))).clip(0, 255).astype(np.uint8)


def matchers(work: Path) -> None:
    """Print the result of `resight compare` on each set's test photos."""
    for name in SETS:
        model = trained(name, work)
        arguments = SHARED / "data" / name / "test.csv", "-o", "compared", "--queries", 40, "--model", model
        result = resight("compare", *arguments, folder=model.parent, cache=work / "cache").result
        print(f"\n{name}: {result['queries']} queries, {result['photos']} photos, pose {result['pose']}")
        print_table(pd.DataFrame(result["matchers"]).round(2).to_dict("records"))


if __name__ == "__main__":
    run_parts(__doc__, ablation, costs, transfer, tray, matchers)
