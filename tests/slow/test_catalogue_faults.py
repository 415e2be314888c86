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

from resight.catalogue.store import CatalogueStore

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("faults")]
KILLS = 50
ROWS = [f"{animal}{photo}" for animal in range(1, 5) for photo in "abc"]
FORKS = multiprocessing.get_context("forkserver")
WARM = "cli.main", "data.reading", "web.review.app", "ops.loading", "catalogue.identifying"
FORKS.set_forkserver_preload(["uvicorn", *(f"resight.{module}" for module in WARM)])
RUN = """
import os, resource, sys
from resight.cli.main import main
os.environ.update(environment)
resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
sys.exit(main(arguments))
"""


def start(*arguments, room=resource.RLIM_INFINITY):
    """Start a command. No file may grow beyond `room` bytes, as on a full disk."""
    given = {"arguments": list(map(str, arguments)), "room": room, "environment": dict(os.environ)}
    process = FORKS.Process(target=exec, args=(RUN, given), daemon=True)
    process.start()
    return process


def finish(process):
    """Wait for the process, and give its exit code."""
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


def start_identify(table, model, folder="cat", **options):
    return start("identify", table, "--catalogue", folder, "--model", model, "--workers", 1, **options)


def history(folder="cat"):
    """The catalogue's log, without the times."""
    return [event._replace(at="") for event in CatalogueStore(Path(folder)).state().history]


@contextmanager
def review(folder="cat", **options):
    """Runs `resight review` until the block ends, and gives a client and the process."""
    port = free_port()
    process = start("review", "--catalogue", folder, "--port", port, **options)
    try:
        while not answers(f"http://127.0.0.1:{port}/"):
            assert process.is_alive()
            time.sleep(0.02)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            yield client, process
    finally:
        process.kill()
        process.join()


def true_reply(question):
    """The right reply to a question. A photo's label starts with the number of its animal."""
    for position, candidate in enumerate(question["candidates"]):
        first, second = (candidate[side]["photos"][0]["label"][0] for side in ("subject", "other"))
        if first == second:
            return {"word": "same", "candidate": position}
    return {"word": "none"}


def answer_all(client, acknowledged):
    """Answer every question. `acknowledged` gets the revision after each answer that was said to be saved."""
    progress = client.get("/progress").json()
    while question := progress["question"]:
        action = true_reply(question) | {"revision": progress["revision"], "subject": question["id"]}
        response = client.post("/answer", json=action)
        if response.status_code == 409:  # another reviewer was first
            progress = client.get("/progress").json()
        else:
            progress = response.raise_for_status().json()
            acknowledged.append(progress["revision"])


def test_identify_killed_at_random_ends_as_an_unbroken_run_does(linking):
    table = survey("photos/t.csv", *ROWS[:7], identity=["Ada"] + [""] * 6)
    rng = random.Random(0)
    kills = 0
    for folder in ("warm", "whole"):
        process = start_identify(table, linking, folder)
        seconds = kill_after(process, 120)
        assert finish(process) == 0
    assert len(individuals("whole")) == 3
    while kills < KILLS:
        shutil.rmtree("cat", ignore_errors=True)
        for tries in count():
            process = start_identify(table, linking)
            kill_after(process, rng.random() * seconds if tries < 5 else 120)
            if finish(process) == 0:
                break
            assert process.exitcode == -9
            kills += 1
        assert history() == history("whole")


def test_review_killed_at_random_loses_no_acknowledged_answer(stored):
    assert finish(start_identify(survey("photos/t.csv", *ROWS), stored, "fresh")) == 0
    with review(shutil.copytree("fresh", "whole")) as (client, _):
        began = time.monotonic()
        answer_all(client, [])
        seconds = time.monotonic() - began
    rng = random.Random(0)
    kills = 0
    while kills < KILLS:
        shutil.rmtree("cat", ignore_errors=True)
        shutil.copytree("fresh", "cat")
        acknowledged = [0]
        finished = False
        while not finished:
            with review() as (client, process), suppress(httpx.TransportError):
                timer = threading.Timer(rng.random() * seconds / 2, process.kill)
                timer.start()
                answer_all(client, acknowledged)
                finished = True
            timer.cancel()
            kills += not finished
            assert CatalogueStore(Path("cat")).state().revision >= acknowledged[-1]
        assert history() == history("whole")


def test_two_identifies_and_then_two_reviewers_share_a_catalogue(linking, stored):
    tables = survey("one/t.csv", *ROWS[::2], "1b"), survey("two/t.csv", *ROWS[1::2])
    expected = [{f"{animal}{photo}" for photo in "abc"} for animal in range(1, 5)]
    for folder, model in (("linked", linking), ("cat", stored)):
        processes = [start_identify(table, model, folder) for table in tables]
        assert [finish(process) for process in processes] == [0, 0]
    acknowledged = []
    with review() as (first, _), review() as (second, _), ThreadPoolExecutor() as threads:
        list(threads.map(answer_all, [first, second], [acknowledged, acknowledged]))
    assert len(set(acknowledged)) == len(acknowledged) == 12
    for folder in ("linked", "cat"):
        assert sorted((set(ids.split()) for ids in individuals(folder).values()), key=min) == expected


@pytest.mark.parametrize("room", [0, 20_000, 45_000])
def test_a_full_disk_keeps_what_was_there_and_a_rerun_completes(linking, room):
    first = survey("one/t.csv", *ROWS[:3])
    second = survey("two/t.csv", *ROWS[3:], note=["x" * 2000] * 9)
    assert finish(start_identify(first, linking)) == 0
    shutil.copytree("cat", "whole")
    before = history()
    assert finish(start_identify(second, linking, room=room)) == 1
    assert history() == before
    assert [finish(start_identify(second, linking, folder)) for folder in ("cat", "whole")] == [0, 0]
    assert history() == history("whole")


def test_an_answer_that_cannot_be_written_is_not_acknowledged(stored):
    assert finish(start_identify(survey("photos/t.csv", *ROWS[:3]), stored)) == 0
    with review(room=1000) as (client, _):
        with pytest.raises(httpx.HTTPStatusError) as refused:
            answer_all(client, [])
        assert "Cannot write" in refused.value.response.json()["detail"]
        assert client.get("/progress").json()["questions"] == 3
    assert history() == []
