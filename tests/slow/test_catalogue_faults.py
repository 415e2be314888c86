"""Kills, races and a full disk. Commands are forked from a warm process, so that a kill lands in their work."""

import multiprocessing
import os
import random
import resource
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil
import pytest
from helpers import answers, free_port, individuals, survey

from resight.catalogue.store import Catalogue

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]
KILLS = 50
ROWS = [f"{animal}{photo}" for animal in range(1, 5) for photo in "abc"]
FORKS = multiprocessing.get_context("forkserver")
WARM = "cli.main", "data.reading", "web.review", "catalogue.adding", "catalogue.identifying"
FORKS.set_forkserver_preload(["uvicorn", *(f"resight.{module}" for module in WARM)])
RUN = """
import os, resource, sys
from resight.cli.main import main
os.environ.update(environment)
resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
sys.exit(main(arguments))
"""


def start(*arguments, room=resource.RLIM_INFINITY):
    """No file may grow beyond `room` bytes, as on a full disk."""
    given = {"arguments": list(map(str, arguments)), "room": room, "environment": dict(os.environ)}
    (process := FORKS.Process(target=exec, args=(RUN, given), daemon=True)).start()
    return process


def finish(process):
    process.join(120)
    return process.exitcode


def kill_after(process, cpu_seconds):
    """Gives the CPU time that it had, which unlike the clock's does not depend on the tests that run beside it."""
    used = 0
    with suppress(psutil.NoSuchProcess):
        while process.is_alive() and (used := sum(psutil.Process(process.pid).cpu_times()[:2])) < cpu_seconds:
            time.sleep(0.005)
    process.kill()
    return used


def adding(table, model, folder="cat", **options):
    return start("identify", table, "--catalogue", folder, "--model", model, "--workers", 1, **options)


def decisions(folder="cat"):
    return [each._replace(at="") for each in Catalogue(Path(folder)).state().history]


@contextmanager
def review(folder="cat", **options):
    process = start("review", "--catalogue", folder, "--port", port := free_port(), **options)
    try:
        while not answers(f"http://127.0.0.1:{port}/"):
            assert process.is_alive()
            time.sleep(0.02)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            yield client, process
    finally:
        process.kill()
        process.join()


def answer_all(client, acknowledged):
    """From the truth. `acknowledged` gets the revision after each answer that was said to be saved."""
    progress = client.get("/progress").json()
    while question := progress["question"]:
        shown = [
            [each[side]["photos"][0]["label"][0] for side in ("subject", "other")] for each in question["candidates"]
        ]
        right = next((k for k, (a, b) in enumerate(shown) if a == b), None)
        given = {"word": "none"} if right is None else {"word": "same", "candidate": right}
        response = client.post("/answer", json=given | {"revision": progress["revision"], "subject": question["id"]})
        progress = client.get("/progress").json() if response.status_code == 409 else response.raise_for_status().json()
        acknowledged += [progress["revision"]] * response.is_success


def test_identify_killed_at_random_ends_as_an_unbroken_run_does(linking):
    table, rng, kills = survey("photos/t.csv", *ROWS[:7], identity=["Ada"] + [""] * 6), random.Random(0), 0
    for folder in ("warm", "whole"):
        seconds = kill_after(process := adding(table, linking, folder), 120)
        assert finish(process) == 0
    assert len(individuals("whole")) == 3
    while kills < KILLS:
        shutil.rmtree("cat", ignore_errors=True)
        for tries in count():
            kill_after(process := adding(table, linking), rng.random() * seconds if tries < 5 else 120)
            if finish(process) == 0:
                break
            assert process.exitcode == -9
            kills += 1
        assert decisions() == decisions("whole")


def test_review_killed_at_random_loses_no_acknowledged_answer(stored):
    assert finish(adding(survey("photos/t.csv", *ROWS), stored, "fresh")) == 0
    with review(shutil.copytree("fresh", "whole")) as (client, _):
        began = time.monotonic()
        answer_all(client, [])
        seconds, rng, kills = time.monotonic() - began, random.Random(0), 0
    while kills < KILLS:
        shutil.rmtree("cat", ignore_errors=True)
        shutil.copytree("fresh", "cat")
        acknowledged, finished = [0], False
        while not finished:
            with review() as (client, process), suppress(httpx.TransportError):
                (timer := threading.Timer(rng.random() * seconds / 2, process.kill)).start()
                answer_all(client, acknowledged)
                finished = True
            timer.cancel()
            kills += not finished
            assert Catalogue(Path("cat")).state().revision >= acknowledged[-1]
        assert decisions() == decisions("whole")


def test_two_identifies_and_then_two_reviewers_share_a_catalogue(linking, stored):
    tables = survey("one/t.csv", *ROWS[::2], "1b"), survey("two/t.csv", *ROWS[1::2])
    expected = [{f"{animal}{photo}" for photo in "abc"} for animal in range(1, 5)]
    for folder, model in (("linked", linking), ("cat", stored)):
        assert [finish(each) for each in [adding(table, model, folder) for table in tables]] == [0, 0]
    with review() as (first, _), review() as (second, _), ThreadPoolExecutor() as threads:
        list(threads.map(answer_all, [first, second], [acknowledged := [], acknowledged]))
    assert len(set(acknowledged)) == len(acknowledged) == 12
    for folder in ("linked", "cat"):
        assert sorted((set(ids.split()) for ids in individuals(folder).values()), key=min) == expected


@pytest.mark.parametrize("room", [0, 20_000, 45_000])
def test_a_full_disk_keeps_what_was_there_and_a_rerun_completes(linking, room):
    first, second = survey("one/t.csv", *ROWS[:3]), survey("two/t.csv", *ROWS[3:], note=["x" * 2000] * 9)
    assert finish(adding(first, linking)) == 0
    shutil.copytree("cat", "whole")
    before = decisions()
    assert finish(adding(second, linking, room=room)) == 1
    assert decisions() == before
    assert [finish(adding(second, linking, folder)) for folder in ("cat", "whole")] == [0, 0]
    assert decisions() == decisions("whole")


def test_an_answer_that_cannot_be_written_is_not_acknowledged(stored):
    assert finish(adding(survey("photos/t.csv", *ROWS[:3]), stored)) == 0
    with review(room=1000) as (client, _):
        with pytest.raises(httpx.HTTPStatusError) as refused:
            answer_all(client, [])
        assert "Cannot write" in refused.value.response.json()["detail"]
        assert client.get("/progress").json()["questions"] == 3
    assert decisions() == []
