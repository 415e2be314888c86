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
from resight.training.fitting import ForestSettings, Learner, match_state_examples
from resight.training.out_of_fold import predict_out_of_fold
from resight.training.split import FOLDS, other_folds
from resight.vision.description import describe
from resight.vision.pattern import pattern_of

TRAY = (900, 1200)  # pixels down and across; a newt is about 450 long


def ablation(work: Path) -> None:
    """Out-of-fold average precision on each training set, with 64 trees, as groups are added in turn."""
    found: dict[str, dict[str, object]] = {}
    for name in ("demo", *(name for name in SETS if name != "tiger_clips")):  # which trains on the tiger set
        verifier = library.load(trained(name, work))
        runs = model_file(name, work).parent / "mlruns"
        table = pd.read_parquet(next(runs.glob(f"*/*/{verifier.card['run_id']}/artifacts/pair_table.parquet")))
        trials = {"thesis": []} | {f"+ {group}": list(FAMILIES)[: k + 1] for k, group in enumerate(FAMILIES)}
        for title, kept in trials.items():
            names = [each for each in verifier.model.features.names if each.split("(")[0] not in FAMILIES.keys() - kept]
            settings = ForestSettings(64, 5, "entropy")
            learner = Learner(match_state_examples(table, names, 1), settings, 0, Cache(work / "cache"))
            rows = table[table["evaluation"]]
            shares = predict_out_of_fold([learner.fit(other_folds(fold)).forest for fold in range(FOLDS)], rows, names)[
                "given"
            ]
            precision = average_precision_score(rows["label"] == "positive", shares[:, 0])
            found.setdefault(title, {"Features": title})[name] = f"{precision:.3f}"
    print_table(list(found.values()))


def costs(work: Path) -> None:
    """Each step's CPU time for a nyala pair whose photos are described, relative to the thesis's features."""
    features, cache = library.load(trained("nyala", work)).model.features, Cache(work / "cache")
    extractor, pattern_model, seconds = features.extractor, features.pattern_model, Counter[str]()
    photos = annotations_of(library.read_annotations(SHARED / "data" / "nyala" / "test.csv"))

    def timed(name: str, function: Callable[..., Any], *arguments: object) -> Any:
        start = time.process_time()
        result = function(*arguments)
        seconds[name] += time.process_time() - start
        return result

    with threadpool_limits(1):
        for pair in pairwise(photos):
            described = [describe(each, extractor, cache) for each in pair]
            a, b = (pattern_of(each, extractor, pattern_model, cache) for each in pair)
            matches = timed("thesis", match, *described)
            timed("thesis", measure_verified_matches, *described, matches, features.ratio_thresholds)
            keypoints = timed("consensus", keypoint_correspondences, *described, matches)
            timed("consensus", neighbourhood_support, keypoints)
            links = join(timed("dense", dense_correspondences, a, b, (0,), keypoints), keypoints)
            warps = timed("warp", grow_warp, links), timed("aligned", grow_warp, links.reversed())
            for base, other, warp in zip((a, b), (b, a), warps, strict=True):
                timed("aligned", match_again, timed("aligned", overlay, base, other, warp), pattern_model)
    print_table([{name: f"{spent / seconds['thesis']:.2f}" for name, spent in seconds.items()}])


def transfer(work: Path) -> None:
    """The demo model, which has seen the synthetic herd alone."""
    demo = trained("demo", work)
    print_table(
        [{"Set": name, "Demo": accuracy_of(name, score(name, demo, work / "cache").result["output"])} for name in SETS]
    )


def tray(work: Path) -> None:
    """Train and test on the newt_body photos, each pasted somewhere on one tray with a ruler."""
    folder, cache, rng = work / "tray", work / "cache", np.random.default_rng(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    backdrop = draw_tray(rng)
    for part in ("train.csv", "test.csv"):
        rows = pd.read_csv(SHARED / "data" / "newt_body" / part, dtype=str)
        rows.to_csv(folder / part, index=False)
        for path in rows["path"]:
            cv2.imwrite(folder / path, paste(cv2.imread(SHARED / "data" / "newt_body" / path), backdrop, rng))
    version = resight("train", "train.csv", *NO_ANALYSES, folder=folder, cache=cache).result["version"]
    resight("export", "-o", "model.resight", "--model", f"tray:{version}", folder=folder, cache=cache)
    cropped = trained("newt_body", work)
    trials = {
        "As published": (cropped, None),
        "On the tray": (folder / "model.resight", folder / "test.csv"),
        "On the tray, trained as published": (cropped, folder / "test.csv"),
    }
    for title, (model, table) in trials.items():
        print(f"| {title} | {accuracy_of('newt_body', score('newt_body', model, cache, table).result['output'])} |")


def draw_tray(rng: np.random.Generator) -> np.ndarray:
    """Unevenly lit plastic with a rim, scratches, specks and a numbered ruler."""
    light = cv2.resize(rng.uniform(0.85, 1, (3, 4)), TRAY[::-1], interpolation=cv2.INTER_CUBIC)
    image = (light[..., None] * [225, 220, 205]).clip(0, 255).astype(np.uint8)
    cv2.rectangle(image, (12, 12), (TRAY[1] - 12, TRAY[0] - 12), (150, 145, 135), 24)
    for start in rng.uniform(0, TRAY[::-1], (25, 2)):
        cv2.line(image, start.astype(int), (start + rng.normal(0, 40, 2)).astype(int), (175, 172, 160), 1, cv2.LINE_AA)
        cv2.circle(image, rng.integers(0, TRAY[::-1]), int(rng.integers(1, 5)), (70, 90, 100), -1, cv2.LINE_AA)
    cv2.rectangle(image, (80, 740), (1120, 850), (90, 200, 235), -1)
    for mark in range(101):
        cv2.line(image, (100 + 10 * mark, 740), (100 + 10 * mark, 762 if mark % 5 else 785), (20, 20, 20), 2)
        if mark % 10 == 0:
            cv2.putText(image, str(mark // 10), (88 + 10 * mark, 828), cv2.FONT_HERSHEY_SIMPLEX, 1, (20, 20, 20), 2)
    return image


def paste(photo: np.ndarray, backdrop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The animal of a photo with a flat grey background, with a shadow and sensor noise."""
    animal = cv2.medianBlur((abs(photo.astype(int) - 127).max(axis=2) > 8).astype(np.uint8), 5).astype(np.float32)
    opacity, shadow = (cv2.GaussianBlur(animal, (0, 0), sigma)[..., None] for sigma in (0.7, 7))
    image, (height, width) = backdrop.astype(float), animal.shape
    top, left = rng.integers(30, [740 - height, TRAY[1] - 30 - width])
    under = image[top : top + height, left : left + width]
    under[:] = under * (1 - 0.3 * np.roll(shadow, (6, 4), (0, 1))) * (1 - opacity) + photo * opacity
    return (image + rng.normal(0, 2, (*TRAY, 1))).clip(0, 255).astype(np.uint8)


def matchers(work: Path) -> None:
    """`resight compare` on each set's test photos."""
    for name in SETS:
        model = trained(name, work)
        arguments = SHARED / "data" / name / "test.csv", "-o", "compared", "--queries", 40, "--model", model
        result = resight("compare", *arguments, folder=model.parent, cache=work / "cache").result
        print(f"\n{name}: {result['queries']} queries, {result['photos']} photos, pose {result['pose']}")
        print_table(pd.DataFrame(result["matchers"]).round(2).to_dict("records"))


if __name__ == "__main__":
    run_parts(__doc__, ablation, costs, transfer, tray, matchers)
