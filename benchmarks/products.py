"""What the hand-written kernel of `runtime/products.py` saves in whole commands, against BLAS.

The kernel is worth its code only while it saves at least a tenth of a real command's CPU time. Each command runs from
an empty cache with one worker, with the kernel and without it in turn, so that both meet the same load.
"""

import os
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd
from common import ROOT, SHARED, print_table, require_photos

from resight.runtime import products
from resight.runtime.workers import ONE_THREAD

#: A stored model with the default features. Its species does not matter to the time that it takes.
MODEL = ROOT / "tests" / "stored" / "b1d552b" / "model.resight"
#: A small task, so that starting up and describing the photos weigh against the kernel as much as they ever do.
PHOTOS = 40
PAIRS = 300
QUERIES = 8
#: The median of so many runs is reported, which also leaves out a first run that compiles.
REPEATS = 3

COMMANDS = {
    "score": ["score", "photos.csv", "pairs.csv"],
    "score --cascade": ["score", "photos.csv", "pairs.csv", "--cascade"],
    "search": ["search", "queries.csv", "--in", "photos.csv"],
}
LAUNCHER = """
import sys
from resight.cli.main import main
from resight.runtime import products
products.USE_KERNELS = {kernel}
sys.exit(main(sys.argv[1:]))
"""


def write_task(folder: Path) -> None:
    """Write the tables that `COMMANDS` read, from the first of the zebra test photos."""
    data = SHARED / "data" / "zebra"
    photos = pd.read_csv(data / "test.csv", dtype=str).head(PHOTOS)
    photos["path"] = [data / path for path in photos["path"]]
    pairs = pd.DataFrame(combinations(photos["image_id"], 2), columns=["a", "b"])
    photos.to_csv(folder / "photos.csv", index=False)
    photos.head(QUERIES).to_csv(folder / "queries.csv", index=False)
    pairs.sample(PAIRS, random_state=0).to_csv(folder / "pairs.csv", index=False)


def cpu_seconds(arguments: list[str], folder: Path, *, kernel: bool) -> float:
    """Run a command from an empty cache, and return its user and system time."""
    options = ["--model", str(MODEL), "-o", "out.csv", "--workers", "1"]
    command = [sys.executable, "-c", LAUNCHER.format(kernel=kernel), *arguments, *options]
    with TemporaryDirectory() as cache:
        # BLAS gets one thread, as in a worker. Its idle threads would spin, and so flatter the kernel.
        environment = os.environ | ONE_THREAD | {"RESIGHT_CACHE": cache}
        before = os.times()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def compare(name: str, folder: Path) -> dict[str, object]:
    """Return a command's row of the table."""
    with_kernel = []
    with_blas = []
    for _ in range(REPEATS):
        with_kernel.append(cpu_seconds(COMMANDS[name], folder, kernel=True))
        with_blas.append(cpu_seconds(COMMANDS[name], folder, kernel=False))
    return {
        "Command": f"`{name}`",
        "BLAS, CPU s": f"{median(with_blas):.1f}",
        "Kernel, CPU s": f"{median(with_kernel):.1f}",
        "Kernel / BLAS": f"{median(with_kernel) / median(with_blas):.2f}",
    }


def main() -> None:
    """Print the comparison for each of `COMMANDS`."""
    require_photos()
    if not products.USE_KERNELS:
        print("Skipped: the kernel is not used on this processor.")
        return
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_task(folder)
        print_table([compare(name, folder) for name in COMMANDS])


if __name__ == "__main__":
    main()
