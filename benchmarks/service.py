"""The service on loopback, against the library in the same run: its answers, memory, throughput and delay."""

import io
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import pandas as pd
import psutil
from common import SHARED, print_table, resight, run_parts, trained
from PIL import Image

from resight.runtime.cache import Cache
from resight.runtime.workers import computing
from resight.verifier import Verifier

PHOTO_SET = "tiger"
DATA = SHARED / "data" / PHOTO_SET
CLIENTS = 16  # that send at once: enough to keep every worker busy
MIXED_REQUESTS = 2000
THROUGHPUT_PAIRS = 1000
DELAY_PAIRS = 140
REQUESTS_PER_MEMORY_READING = 10
#: The kinds of request in the mixed load, with the probability of each. All but `bad` name a route.
REQUEST_MIX = {"verify": 0.75, "rank": 0.12, "explain": 0.03, "bad": 0.1}


@dataclass(frozen=True)
class PlannedRequest:
    """One request of the mixed load. `/rank` takes all the other photos, and the other routes only the first."""

    number: int
    kind: str
    query: Path
    others: list[Path]
    metadata: dict[str, Any]  # of the query


@contextmanager
def serving(model: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """Run `resight serve` on a free port. Once it answers, yield a client for it and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "resight", "serve", "--model", model, "--port", str(port)]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=300)
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/readyz")
                    break
                time.sleep(0.5)
            yield client, process
        finally:
            process.terminate()


def photo_paths() -> pd.Series:
    """Return the paths of the set's test photos, by image id."""
    table = pd.read_csv(DATA / "test.csv", dtype=str).set_index("image_id")
    return table["path"].map(DATA.joinpath)


def post_verify(client: httpx.Client, a: Path, b: Path) -> dict[str, Any]:
    """Return the service's verdict on two photos."""
    return client.post("/verify", files={"a": a.read_bytes(), "b": b.read_bytes()}).raise_for_status().json()


def mixed(work: Path) -> None:
    """Send good and bad requests at once. Print their statuses, how many verdicts equal the library's, and memory."""
    model = trained(PHOTO_SET, work)
    paths = list(photo_paths())
    requests = _plan_requests(paths)
    bad_photos = _bad_photos(paths[0])

    responses = []
    memory_mib = []
    with serving(model) as (client, process), ThreadPoolExecutor(CLIENTS) as threads:
        for response in threads.map(partial(_send, client, bad_photos), requests):
            responses.append(response)
            if len(responses) % REQUESTS_PER_MEMORY_READING == 0:
                memory_mib.append(sum(child.memory_info().rss for child in process.children(recursive=True)) / 2**20)

    library = Verifier.load(model, Cache(work / "cache", 30e9))
    statuses = Counter[tuple[str, int]]()
    agreements = []
    for request, response in zip(requests, responses, strict=True):
        statuses["bad" if request.kind == "bad" else "good", response.status_code] += 1
        agreements += _agreements(library, request, response)
    quarters = [f"{np.median(quarter):,.0f}" for quarter in np.array_split(memory_mib, 4)]
    row = {
        "Requests by status": dict(statuses),
        "Equal to the library's": f"{sum(agreements):,} of {len(agreements):,}",
        "MiB, by quarter": ", ".join(quarters),
    }
    print_table([row])


def _plan_requests(paths: list[Path]) -> list[PlannedRequest]:
    """Draw the mixed load. Every other request has a random box, so the cache keeps taking in new descriptions."""
    rng = np.random.default_rng(0)
    kinds = rng.choice(list(REQUEST_MIX), MIXED_REQUESTS, p=list(REQUEST_MIX.values()))
    photo_indices = [rng.choice(len(paths), 4, replace=False) for _ in kinds]
    requests = []
    for number, kind in enumerate(kinds):
        query, *others = (paths[index] for index in photo_indices[number])
        metadata = {}
        if number % 2:
            metadata["bbox_fraction"] = [rng.integers(100) / 1000, 0, 0.9, 1]
        requests.append(PlannedRequest(number, kind, query, others, metadata))
    return requests


def _bad_photos(good_photo: Path) -> list[bytes]:
    """Return uploads that must be refused: text, nothing, a truncated photo and one of 400 megapixels."""
    huge = io.BytesIO()
    Image.new("1", (20_000, 20_000)).save(huge, "PNG")
    return [b"text", b"", good_photo.read_bytes()[:3000], huge.getvalue()]


def _send(client: httpx.Client, bad_photos: list[bytes], request: PlannedRequest) -> httpx.Response:
    query = request.query.read_bytes()
    others = [path.read_bytes() for path in request.others]
    metadata = json.dumps(request.metadata)
    if request.kind == "rank":
        files = [("query", query), *(("candidates", other) for other in others)]
        return client.post("/rank", files=files, data={"meta_query": metadata})
    if request.kind == "bad":
        forms = [({"a": query, "b": bad_photo}, "{}") for bad_photo in bad_photos]
        forms.append(({"a": query}, "{}"))  # a photo is missing
        forms.append(({"a": query, "b": query}, "{"))  # the JSON is broken
        photos, metadata = forms[request.number % len(forms)]
        return client.post("/verify", files=photos, data={"meta_a": metadata})
    return client.post(f"/{request.kind}", files={"a": query, "b": others[0]}, data={"meta_a": metadata})


def _agreements(library: Verifier, request: PlannedRequest, response: httpx.Response) -> list[bool]:
    """Return, for each verdict in a response, whether the library gives exactly the same."""
    if request.kind not in ("verify", "rank") or not response.is_success:
        return []
    verdicts = response.json()["candidates"] if request.kind == "rank" else [response.json()]
    agreements = []
    for verdict in verdicts:
        other = request.others[verdict.get("index", 0)]
        expected = library.verify({"path": request.query, **request.metadata}, other)
        agreements.append(asdict(expected).items() <= verdict.items())
    return agreements


def throughput(work: Path) -> None:
    """Time the same pairs through `resight score` and through the service, both with an empty cache.

    The service is timed once it is ready. So `score` is also shown less its start, which is its time for one pair.
    """
    model = trained(PHOTO_SET, work)
    paths = photo_paths()
    pairs = pd.read_csv(DATA / "test_pairs.csv", dtype=str).sample(THROUGHPUT_PAIRS, random_state=0)

    start_up_seconds = _score_seconds(model, pairs.head(1))
    score_seconds = _score_seconds(model, pairs)
    with serving(model) as (client, _), ThreadPoolExecutor(CLIENTS) as threads:
        start = time.monotonic()
        list(threads.map(partial(post_verify, client), paths[pairs["a"]], paths[pairs["b"]]))
        service_seconds = time.monotonic() - start
    row = {
        "Pairs": THROUGHPUT_PAIRS,
        "score": f"{score_seconds:.1f} s",
        "its start": f"{start_up_seconds:.1f} s",
        "service": f"{service_seconds:.1f} s",
        "Ratio": f"{score_seconds / service_seconds:.2f}",
        "less the start": f"{(score_seconds - start_up_seconds) / service_seconds:.2f}",
    }
    print_table([row])


def _score_seconds(model: Path, pairs: pd.DataFrame) -> float:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        pairs.to_csv(folder / "pairs.csv", index=False)
        arguments = [DATA / "test.csv", "pairs.csv", "-o", "scores.csv", "--model", model]
        return resight("score", *arguments, folder=folder, cache=folder / "cache").wall_seconds


def delay(work: Path) -> None:
    """Time one request at a time, each in turn with the same call to the library."""
    model = trained(PHOTO_SET, work)
    paths = list(photo_paths())
    rows = []
    with serving(model) as (client, _), TemporaryDirectory() as temporary, computing(workers=1):
        library = Verifier.load(model, Cache(Path(temporary)))
        library.verify(*paths[-2:])  # compiles its kernels, as the service's workers have
        # Both rounds use the same photos, in different pairs.
        for title, offset in (("Two new photos", 1), ("Two photos seen before", 3)):
            library_times = []
            service_times = []
            for first in range(0, 2 * DELAY_PAIRS, 2):
                a = paths[first]
                b = paths[(first + offset) % (2 * DELAY_PAIRS)]
                library_times.append(_milliseconds(partial(library.verify, a, b)))
                service_times.append(_milliseconds(partial(post_verify, client, a, b)))
            library_ms = np.mean(library_times)
            service_ms = np.mean(service_times)
            rows.append(
                {
                    "": title,
                    "Library": f"{library_ms:.0f} ms",
                    "Service": f"{service_ms:.0f} ms",
                    "Ratio": f"{service_ms / library_ms:.2f}",
                }
            )
    print_table(rows)


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
    run_parts(__doc__, mixed, throughput, delay)
