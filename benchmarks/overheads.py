"""Two costs that a user should not notice: naming a registered model, and a small box in a large photo.

    python benchmarks/overheads.py [registry] [large_photos] [--keep DIR]

Each part prints a table. `large_photos` measures release b1d552b too, which it takes from git.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from common import ROOT, SHARED, print_table, python_json, resight, run_parts, trained
from PIL import ExifTags, Image

RELEASE = "b1d552b"
#: Runs of each kind of `verify`. They take turns, so that a drift in the machine's load favours neither.
REPEATS = 5
LARGE = (8660, 5774)  # 50 megapixels
BOX_SIDE = 400

#: Checks a photo and cuts one chip, by names that both releases have. The peak is what that adds to the process.
CUT_CHIP = """
import hashlib, json, re, sys, time
from resight.verifier import as_annotation
from resight.vision.chip import cut_chip

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000

before, start = megabytes("VmRSS"), time.process_time()
annotation = as_annotation(json.loads(sys.argv[1]))
chip = cut_chip(annotation, 450)
cost = {"megabytes": megabytes("VmHWM") - before, "seconds": time.process_time() - start}
pixels = chip.pixels.tobytes() + (b"" if chip.mask is None else chip.mask.tobytes())
print(json.dumps(cost | {"result": [annotation.photo.picture, hashlib.sha256(pixels).hexdigest()]}))
"""


def registry(work: Path) -> None:
    """Print the time of `resight verify` with a model's registered name, and with its file."""
    file = trained("nyala", work)
    photos = sample_photos()[:2]
    runs = {"nyala": [], file: []}
    resight("verify", *photos, "--model", file, folder=file.parent, cache=work / "cache")  # which fills the cache
    for _ in range(REPEATS):
        for model, measured in runs.items():
            measured.append(resight("verify", *photos, "--model", model, folder=file.parent, cache=work / "cache"))
    by_name, by_file = (median(run.cpu_seconds for run in measured) for measured in runs.values())
    row = {"By name, CPU s": f"{by_name:.2f}", "By file": f"{by_file:.2f}", "Ratio": f"× {by_name / by_file:.2f}"}
    print_table([row])


def large_photos(work: Path) -> None:
    """Print the memory and time for one chip from the middle of a large photo, in this code and in the release."""
    release = work / "release"
    release.mkdir(parents=True, exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)

    rows = []
    for name, annotation in large_annotations(work).items():
        old, new = (chip_cost(annotation, checkout) for checkout in (release, ROOT))
        rows.append(
            {
                "Photo": name,
                "Release, MB": round(old["megabytes"]),
                "Now, MB": round(new["megabytes"]),
                "Release, CPU s": f"{old['seconds']:.2f}",
                "Now, CPU s": f"{new['seconds']:.2f}",
                "Same chip and hash": "yes" if old["result"] == new["result"] else "NO",
            }
        )
    print_table(rows)


def large_annotations(folder: Path) -> dict[str, dict[str, object]]:
    """Write a real photo, tiled to the `LARGE` size, in several forms. Return a small box in each, by its title."""
    tile = np.asarray(Image.open(sample_photos()[0]).convert("RGB"))
    width, height = LARGE
    image = Image.fromarray(np.pad(tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)], "wrap"))
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    forms = {
        "JPEG": ("plain.jpg", {"quality": 90}),
        "JPEG, stored sideways": ("sideways.jpg", {"quality": 90, "exif": sideways}),
        "JPEG, progressive": ("progressive.jpg", {"quality": 90, "progressive": True}),
        "PNG": ("plain.png", {"compress_level": 1}),
        "TIFF": ("plain.tif", {}),
    }
    box = [height // 2, height // 2, BOX_SIDE, BOX_SIDE]
    annotations = {}
    for name, (file, options) in forms.items():
        image.save(folder / file, **options)
        annotations[name] = {"path": str(folder / file), "bbox": box}
    Image.new("L", LARGE, 255).save(folder / "mask.png")
    annotations["JPEG with a mask"] = annotations["JPEG"] | {"mask": str(folder / "mask.png")}
    return annotations


def chip_cost(annotation: dict[str, object], checkout: Path) -> dict[str, object]:
    """Return what `CUT_CHIP` prints with the code of a checkout, and nothing cached."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "RESIGHT_CACHE_GB": "0"}
    return python_json(sys.executable, "-c", CUT_CHIP, json.dumps(annotation), env=environment)


def sample_photos() -> list[Path]:
    """Return the paths of the nyala set's test photos."""
    folder = SHARED / "data" / "nyala"
    return [folder / path for path in pd.read_csv(folder / "test.csv")["path"]]


if __name__ == "__main__":
    run_parts(__doc__, registry, large_photos)
