"""The service on loopback, against the library in the same run: its answers, memory, throughput and delay."""

import io
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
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

SET, CLIENTS, REQUESTS, PAIRS, SINGLES = "tiger", 16, 2000, 1000, 60
DATA = SHARED / "data" / SET


@contextmanager
def serving(model: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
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


def photos() -> pd.Series:
    return pd.read_csv(DATA / "test.csv", dtype=str).set_index("image_id")["path"].map(DATA.joinpath)


def post(client: httpx.Client, a: Path, b: Path) -> dict[str, Any]:
    return client.post("/verify", files={"a": a.read_bytes(), "b": b.read_bytes()}).raise_for_status().json()


def mixed(work: Path) -> None:
    """Half of the good requests draw a new box, so the cache keeps taking in new descriptions."""
    model, paths, rng = trained(SET, work), list(photos()), np.random.default_rng(0)
    library = Verifier.load(model, Cache(work / "cache", 30e9))
    kinds = rng.choice(["verify", "rank", "explain", "bad"], REQUESTS, p=[0.75, 0.12, 0.03, 0.1])
    drawn = [[paths[k] for k in rng.choice(len(paths), 4, replace=False)] for _ in kinds]
    metas = [{"bbox_fraction": [rng.integers(100) / 1000, 0, 0.9, 1]} if k % 2 else {} for k in range(REQUESTS)]
    Image.new("1", (20_000, 20_000)).save(huge := io.BytesIO(), "PNG")
    faults = [b"text", b"", paths[0].read_bytes()[:3000], huge.getvalue()]

    def send(k: int) -> httpx.Response:
        (a, *others), meta = (path.read_bytes() for path in drawn[k]), json.dumps(metas[k])
        if kinds[k] == "rank":
            files = [("query", a), *(("candidates", other) for other in others)]
            return client.post("/rank", files=files, data={"meta_query": meta})
        if kinds[k] == "bad":
            files = {"a": a} | ({} if k % 6 == 4 else {"b": [*faults, b"", a][k % 6]})
            return client.post("/verify", files=files, data={"meta_a": "{" if k % 6 == 5 else "{}"})
        return client.post(f"/{kinds[k]}", files={"a": a, "b": others[0]}, data={"meta_a": meta})

    responses, memory = [], []
    with serving(model) as (client, process), ThreadPoolExecutor(CLIENTS) as threads:
        for response in threads.map(send, range(REQUESTS)):
            responses.append(response)
            if len(responses) % 10 == 0:
                memory.append(sum(each.memory_info().rss for each in process.children(recursive=True)) / 2**20)

    given, pairs = [], []
    for kind, response, (a, *others), meta in zip(kinds, responses, drawn, metas, strict=True):
        if kind in ("verify", "rank") and response.is_success:
            for verdict in response.json().get("candidates", [response.json() | {"index": 0}]):
                given.append(verdict)
                pairs.append(({"path": a, **meta}, others[verdict["index"]]))
    equal = sum(
        asdict(library.verify(*pair)).items() <= verdict.items() for pair, verdict in zip(pairs, given, strict=True)
    )
    statuses = Counter(
        ("bad" if kind == "bad" else "good", each.status_code) for kind, each in zip(kinds, responses, strict=True)
    )
    quarters = [f"{np.median(part):,.0f}" for part in np.array_split(memory, 4)]
    row = {"Requests by status": dict(statuses), "Equal to the library's": f"{equal:,} of {len(given):,}"}
    print_table([row | {"MiB, by quarter": ", ".join(quarters)}])


def throughput(work: Path) -> None:
    """Both start with no description. The service is timed once ready, and `score` less its run on one pair."""
    model, paths = trained(SET, work), photos()
    listed = pd.read_csv(DATA / "test_pairs.csv", dtype=str).sample(PAIRS, random_state=0)

    def scored(pairs: pd.DataFrame) -> float:
        with TemporaryDirectory() as temporary:
            pairs.to_csv((folder := Path(temporary)) / "pairs.csv", index=False)
            arguments = DATA / "test.csv", "pairs.csv", "-o", "scores.csv", "--model", model
            return resight("score", *arguments, folder=folder, cache=folder / "cache").wall_seconds

    start_up, whole = scored(listed.head(1)), scored(listed)
    with serving(model) as (client, _), ThreadPoolExecutor(CLIENTS) as threads:
        start = time.monotonic()
        list(threads.map(lambda a, b: post(client, paths[a], paths[b]), listed["a"], listed["b"]))
        served = time.monotonic() - start
    row = {"Pairs": PAIRS, "score": f"{whole:.1f} s", "its start": f"{start_up:.1f} s", "service": f"{served:.1f} s"}
    print_table([row | {"Ratio": f"{whole / served:.2f}", "less the start": f"{(whole - start_up) / served:.2f}"}])


def delay(work: Path) -> None:
    """One request at a time, in turn with the same call to the library."""
    model, paths, rows = trained(SET, work), list(photos()), []
    with serving(model) as (client, _), TemporaryDirectory() as temporary, computing(workers=1):
        library = Verifier.load(model, Cache(Path(temporary)))
        library.verify(*paths[-2:])
        for title, step in (("Two new photos", 1), ("Two photos seen before", 3)):
            seconds = np.zeros((SINGLES, 2))
            for k in range(SINGLES):
                a, b = paths[2 * k], paths[(2 * k + step) % (2 * SINGLES)]
                for column, call in enumerate([library.verify, lambda a, b: post(client, a, b)]):
                    start = time.perf_counter()
                    call(a, b)
                    seconds[k, column] = time.perf_counter() - start
            own, served = seconds.mean(axis=0) * 1000
            rows.append(
                {"": title, "Library": f"{own:.0f} ms", "Service": f"{served:.0f} ms", "Ratio": f"{served / own:.2f}"}
            )
    print_table(rows)


if __name__ == "__main__":
    run_parts(__doc__, mixed, throughput, delay)
