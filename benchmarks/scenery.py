"""What scenery and banners do to decisions: the guard against them, and a description that leaves them out.

The check for other species is off throughout, since a model that refuses everything would pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from camera_traps import released_tiger_model
from common import NO_ANALYSES, SETS, SHARED, print_table, resight, run_parts, trained
from sklearn.metrics import roc_auc_score

from resight.data.annotation import Annotation
from resight.data.herd.camera_traps import CameraTraps, write_camera_traps
from resight.data.photos import open_photo
from resight.features.pairs import Pair
from resight.model.decision import decide
from resight.runtime.arrays import Pixels
from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.vision.other_frames import with_other_frames
from resight.vision.reading import read_dataset

SNOW_LEOPARD = SHARED / "data" / "snow_leopard"
#: A printed banner's height, as a fraction of the photo's width. Its text spans most of that width.
BANNER_HEIGHT = 0.07
#: The animals and the stations of these two studies differ, since their seeds do.
TRAINING_STUDY = CameraTraps(animals=16, visits=4, stations=3, seed=1)
TEST_STUDY = CameraTraps(animals=8, visits=4, stations=3, seed=2)
#: So many pairs of different animals are drawn from the synthetic test study.
SYNTHETIC_NEGATIVES = 500


def load(model: Path, work: Path) -> Verifier:
    """The verifier in that file, without its check for other species."""
    return Verifier.load(model, Cache(work / "cache", 30e9)).for_any_species()


def outcomes(verifier: Verifier, pairs: Sequence[Pair]) -> pd.DataFrame:
    """For each pair, its `p_positive`, and whether it is accepted without the guards (`unguarded`) and with them."""
    verdicts, features = verifier.verify_in_full(pairs)
    model = verifier.model
    unguarded = decide(model.predict(features), model.calibration, model.thresholds)
    return verdicts[["p_positive"]].assign(
        unguarded=unguarded["decision"] == "positive", guarded=verdicts["decision"] == "positive"
    )


def accepted(outcome: pd.DataFrame) -> str:
    """The share of the pairs that is accepted without the guard and with it, as a cell of a table."""
    return f"{outcome['unguarded'].mean():.1%} → {outcome['guarded'].mean():.1%} of {len(outcome):,}"


def pairs_of(listed: pd.DataFrame, annotations: Mapping[str, Annotation]) -> list[Pair]:
    """The annotations of the listed pairs `a` and `b`. A pair that lacks one is left out."""
    ids = listed[["a", "b"]].itertuples(index=False)
    return [(annotations[a], annotations[b]) for a, b in ids if a in annotations and b in annotations]


def pairs_across_visits(truth: pd.DataFrame) -> pd.DataFrame:
    """Each pair of frames from two visits: their paths `a` and `b`, and what they have in common."""
    pairs = truth.merge(truth, how="cross", suffixes=("_a", "_b"))
    pairs = pairs[(pairs["path_a"] < pairs["path_b"]) & (pairs["encounter_a"] != pairs["encounter_b"])]
    common = {column: pairs[f"{column}_a"] == pairs[f"{column}_b"] for column in ("identity", "viewpoint", "station")}
    return pd.DataFrame({"a": pairs["path_a"], "b": pairs["path_b"], **common})


def framings(table: Path, detect: bool = False) -> dict[str, dict[str, Annotation]]:
    """A study's annotations by path, with their stations and times and nothing else, for each way to frame them."""
    rows = pd.read_csv(table, dtype=str)
    rows = rows.assign(image_id=rows["path"], path=[str(table.parent / path) for path in rows["path"]])
    boxed = read_dataset(rows[["image_id", "path", "station", "bbox"]]).annotations
    found = {
        "Whole frames": {path: replace(annotation, bbox=None) for path, annotation in boxed.items()},
        "Given boxes": {path: annotation for path, annotation in boxed.items() if annotation.bbox},
    }
    if detect:
        detected = read_dataset(rows[["path", "station"]], boxes="auto").annotations
        main_animals = {annotation.photo.sha256: annotation for annotation in reversed(detected.values())}
        hashes = {path: annotation.photo.sha256 for path, annotation in boxed.items()}
        found["Detected boxes"] = {path: main_animals[sha] for path, sha in hashes.items() if sha in main_animals}
    return found


def given_frames(annotations: Mapping[str, Annotation], study: Mapping[str, Annotation]) -> dict[str, Annotation]:
    """The annotations, each with other frames of its station from the study, as a catalogue would give them."""
    return dict(zip(annotations, with_other_frames(list(annotations.values()), study.values()), strict=True))


def snow_leopard(work: Path) -> None:
    """Real frames of one station, on two visits. A lone pair has only the guard, and a catalogue has other frames."""
    truth = pd.read_csv(SNOW_LEOPARD / "truth.csv", dtype=str).dropna(subset="bbox")
    pairs = pairs_across_visits(truth).query("station")
    groups = {"Different cats": pairs.query("not identity"), "One cat and side": pairs.query("identity and viewpoint")}
    release = load(released_tiger_model(work), work)
    new = load(trained("tiger", work), work)

    table = []
    by_framing = framings(SNOW_LEOPARD / "truth.csv", detect=True)
    for framing, annotations in by_framing.items():
        cases = {
            "The release's": (release, annotations),
            "New": (new, annotations),
            "New, with other frames": (new, given_frames(annotations, by_framing["Whole frames"])),
        }
        for title, (verifier, given) in cases.items():
            cells = {name: accepted(outcomes(verifier, pairs_of(group, given))) for name, group in groups.items()}
            table.append({"": framing, "Tiger model": title, **cells})
    print_table(table)


def with_banner(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The picture with a camera's banner along its bottom: one maker's name, and a random temperature and time."""
    width = pixels.shape[1]
    height = round(BANNER_HEIGHT * width)
    time = datetime(2024, 3, 1) + timedelta(seconds=int(rng.integers(90 * 24 * 3600)))
    text = f"TRAILCAM {rng.integers(5, 30):02d}C {time:%Y-%m-%d %H:%M:%S}"
    strip = np.zeros((70, 1000, 3), np.uint8)
    cv2.putText(strip, text, (15, 52), cv2.FONT_HERSHEY_SIMPLEX, 1.6, (255, 255, 255), 4, cv2.LINE_AA)
    return np.vstack([pixels[:-height], cv2.resize(strip, (width, height), interpolation=cv2.INTER_AREA)])


def banners(work: Path) -> None:
    """The newt bellies' test pairs, with a banner printed on each photo."""
    data = SHARED / "data" / "newt_belly"
    rng = np.random.default_rng(0)
    annotations = {}
    for image_id, path in pd.read_csv(data / "test.csv")[["image_id", "path"]].itertuples(index=False):
        _, jpeg = cv2.imencode(".jpg", with_banner(cv2.imread(str(data / path)), rng))
        annotations[image_id] = Annotation(open_photo(jpeg.tobytes()))

    verifier = load(trained("newt_belly", work), work)
    by_label = pd.read_csv(data / "test_pairs.csv").groupby("label")
    cells = {label: accepted(outcomes(verifier, pairs_of(pairs, annotations))) for label, pairs in by_label}
    print_table([{"Different newts": cells["negative"], "One newt": cells["positive"]}])


def cost(work: Path) -> None:
    """How many of the true matches that a set's model accepts on its own test pairs the guard takes back."""
    table = []
    for name in SETS:
        data = SHARED / "data" / name
        annotations = read_dataset(data / "test.csv").annotations
        positives = pd.read_csv(data / "test_pairs.csv", dtype=str).query("label == 'positive'")
        verifier = load(trained(name.removesuffix("_clips"), work), work)
        matches = outcomes(verifier, pairs_of(positives, annotations)).query("unguarded")
        lost = ~matches["guarded"]
        table.append({"Set": name, "Accepted": len(matches), "Taken back": f"{lost.sum()} ({lost.mean():.1%})"})
    print_table(table)


def trained_on_whole_frames(background: bool, work: Path) -> Path:
    """The file of a model that was trained on a synthetic study's frames, with their stations and no boxes."""
    file = work / "whole frames" / f"background={background}" / "model.resight"
    if not file.exists():
        files = write_camera_traps(TRAINING_STUDY, work / "training study", Cache(work / "cache", 30e9))
        table = files.annotations.with_name("unboxed.csv")
        pd.read_csv(files.annotations).drop(columns="bbox").to_csv(table, index=False)
        places = {"folder": file.parent, "cache": work / "cache"}
        resight("train", table, "--name", "traps", f"features.background={background}", *NO_ANALYSES, **places)
        resight("export", "-o", file, "--model", "traps", **places)
    return file


def synthetic(work: Path) -> None:
    """A synthetic study, with and without other frames, for the demo model and for models trained on whole frames."""
    files = write_camera_traps(TEST_STUDY, work / "test study", Cache(work / "cache", 30e9))
    pairs = pairs_across_visits(pd.read_csv(files.annotations, dtype=str)).query("viewpoint")
    positives = pairs.query("identity")
    negatives = pairs.query("not identity").sample(SYNTHETIC_NEGATIVES, random_state=0)
    by_framing = framings(files.frames)
    cases = [
        ("Given boxes", "Demo", trained("demo", work)),
        ("Whole frames", "Demo", trained("demo", work)),
        ("Whole frames", "Whole frames, `background=false`", trained_on_whole_frames(False, work)),
        ("Whole frames", "Whole frames", trained_on_whole_frames(True, work)),
    ]

    table = []
    for framing, title, model in cases:
        verifier = load(model, work)
        ways = {"No": by_framing[framing]}
        if verifier.model.features.extractor.background:
            ways["Yes"] = given_frames(by_framing[framing], by_framing["Whole frames"])
        for has_frames, annotations in ways.items():
            same, different = (outcomes(verifier, pairs_of(group, annotations)) for group in (positives, negatives))
            is_same = [True] * len(same) + [False] * len(different)
            table.append(
                {
                    "": framing,
                    "Model": title,
                    "Other frames": has_frames,
                    "AUC": f"{roc_auc_score(is_same, pd.concat([same, different])['p_positive']):.3f}",
                    "Different animals, one station": accepted(different[negatives["station"].to_numpy()]),
                    "One animal and side": accepted(same),
                }
            )
    print_table(table)


if __name__ == "__main__":
    run_parts(__doc__, snow_leopard, banners, cost, synthetic)
