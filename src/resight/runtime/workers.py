"""Running one function over many items on all cores, with a progress bar."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from tqdm import tqdm

from resight.runtime.cache import computed

Item = TypeVar("Item")
Result = TypeVar("Result")

# joblib replaces a worker that has grown by 300 MB, as one does by remembering descriptions. No work is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs")


def worker_count() -> int:
    """One per core, unless `joblib.parallel_config(n_jobs=...)` says otherwise."""
    from joblib.parallel import cpu_count, get_active_backend

    return int(get_active_backend()[1] or cpu_count())


def run_all(function: Callable[[Item], Result], items: Sequence[Item], label: str, batch: int = 8) -> list[Result]:
    """`function` of each item, in order. Work that fits in one batch stays in this process."""
    if len(items) <= batch:
        return [function(item) for item in items]
    from joblib import Parallel, delayed

    tasks = (delayed(_run_batch)(function, items[i : i + batch]) for i in range(0, len(items), batch))
    results: list[Result] = []
    counts = computed.copy()
    with tqdm(total=len(items), desc=label, unit="", leave=False, delay=0.5, disable=None) as bar:
        for done, counted in Parallel(worker_count(), return_as="generator", batch_size=1, max_nbytes=None)(tasks):
            results += done
            counts += counted
            bar.update(len(done))
    computed.update(counts - computed)  # batches that ran in this process have counted themselves
    return results


def _run_batch(function: Callable[[Item], Result], items: Sequence[Item]) -> tuple[list[Result], Counter[str]]:
    before = computed.copy()
    results = [function(item) for item in items]
    return results, computed - before
