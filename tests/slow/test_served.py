"""`resight serve`, under BentoML, with each of its processes capped at 2 GiB. The last test stops it."""

import json
import os
import resource
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, repeat
from threading import Event
from types import SimpleNamespace

import httpx
import psutil
import pytest
from helpers import ROOT, STORED, command, declaring, drag, free_port, save, server, texture, without_id
from playwright.sync_api import expect

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("served")]
A = STORED / "a.jpg"
B = STORED / "b.jpg"
FILES = {"a": A.read_bytes(), "b": B.read_bytes()}
MIB = 2**20
GIB = 2**30
CAPACITY = 4  # two workers, with one waiting request each


@pytest.fixture(scope="module")
def served(stored):
    """The running service: a client that has its key, its address and port, and its process."""
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    settings = {"RESIGHT_API_KEY": "key", "RESIGHT_QUEUE": "1", "RESIGHT_UPLOAD_SECONDS": "3"}
    with server(
        command("resight", "serve", "--model", stored, "--port", port, "--workers", 2),
        f"{address}/readyz",
        env=os.environ | settings,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB)),
    ) as process:
        client = httpx.Client(base_url=address, headers={"Authorization": "Bearer key"}, trust_env=False, timeout=60)
        yield SimpleNamespace(client=client, address=address, port=port, process=psutil.Process(process.pid))


def workers(served):
    """The processes of the service's pool."""
    descendants = served.process.children(recursive=True)
    return [process for process in descendants if "spawn_main" in " ".join(process.cmdline())]


def cpu_seconds(processes):
    return sum(process.cpu_times().user for process in processes)


def rank_files(seeds, folder):
    """The files of a request to /rank, with a new texture as a candidate for each seed."""
    photos = [save(folder / f"{seed}.png", texture(seed)).read_bytes() for seed in seeds]
    return [("query", FILES["a"]), *(("candidates", photo) for photo in photos)]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_admitted(served, count):
    return f"resight_admitted {count}.0" in served.client.get("/metrics").text


def test_the_key_guards_bentomls_own_routes_too(served):
    expected = {"/readyz": 200, "/livez": 200, "/schema.json": 401, "/docs.json": 401, "/model": 401}
    statuses = {path: httpx.get(served.address + path, trust_env=False).status_code for path in expected}
    assert statuses == expected


def test_a_huge_upload_and_a_huge_picture_are_refused(served):
    head = b'--x\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\n'
    for declared in ({"content-length": str(len(head) + GIB)}, {}):
        headers = {"content-type": "multipart/form-data; boundary=x", **declared}
        gibibyte = chain([head], repeat(bytes(MIB), GIB // MIB))
        response = served.client.post("/verify", content=gibibyte, headers=headers)
        assert response.status_code == 413
    response = served.client.post("/verify", files=FILES | {"b": declaring(32_000, 32_000)})
    assert response.status_code == 413
    assert response.json()["field"] == "b"
    assert served.client.post("/verify", files=FILES).json()["decision"] == "positive"


def test_stalled_uploads_do_not_make_the_service_busy_and_get_408(served):
    start = "POST /verify HTTP/1.1\r\nHost: x\r\nX-API-Key: key\r\nContent-Length: 99\r\n"
    stalled = [socket.create_connection(("127.0.0.1", served.port)) for _ in range(9)]
    for connection in stalled:
        connection.sendall(f"{start}Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode())
    wait_for(lambda: "resight_uploading 9.0" in served.client.get("/metrics").text)
    assert served.client.post("/verify", files=FILES).status_code == 200
    for connection in stalled:
        with connection:
            assert connection.recv(12) == b"HTTP/1.1 408"


def test_overload_gets_503(served):
    paused = workers(served)
    with ThreadPoolExecutor(CAPACITY) as threads:
        for worker in paused:
            worker.suspend()
        try:
            waiting = [threads.submit(served.client.post, "/verify", files=FILES) for _ in range(CAPACITY)]
            wait_for(lambda: has_admitted(served, CAPACITY))
            busy = served.client.post("/verify", files=FILES)
            ready = served.client.get("/readyz")
        finally:
            for worker in paused:
                worker.resume()
    assert busy.status_code == 503
    assert busy.headers["retry-after"] == "1"
    assert ready.status_code == 200
    assert [request.result().status_code for request in waiting] == [200] * CAPACITY


def test_killed_workers_are_replaced(served, cascading, tmp_path):
    killed = workers(served)
    files = rank_files(range(100, 150), tmp_path)
    idle_seconds = cpu_seconds(killed)
    with ThreadPoolExecutor() as threads:
        lost = threads.submit(served.client.post, "/rank", files=files)
        wait_for(lambda: cpu_seconds(killed) > idle_seconds + 0.05)  # a worker has begun the request
        for worker in killed:
            worker.kill()
        assert lost.result().status_code == 503
    assert without_id(served.client.post("/verify", files=FILES).json()) == asdict(cascading.verify(A, B))
    assert len(set(workers(served)) - set(killed)) == len(killed) == 2


def test_workers_that_are_killed_as_they_start_give_503_until_one_survives(served):
    stop = Event()

    def kill_every_worker():
        while not stop.wait(0.05):
            with suppress(psutil.Error):
                for worker in workers(served):
                    worker.kill()

    with ThreadPoolExecutor() as threads:
        threads.submit(kill_every_worker)
        try:
            wait_for(lambda: served.client.get("/readyz").status_code == 503)
            refusals = [served.client.post("/verify", files=FILES) for _ in range(6)]
            alive = served.client.get("/livez")
        finally:
            stop.set()
    for refusal in refusals:
        assert refusal.status_code == 503
        assert refusal.headers["retry-after"] == "1"
    assert "cannot start" in refusals[-1].json()["detail"]
    assert alive.status_code == 200
    wait_for(lambda: served.client.get("/readyz").status_code == 200)
    assert served.client.post("/verify", files=FILES).json()["decision"] == "positive"


def test_schemathesis_finds_no_5xx_and_no_answer_outside_the_schema(served):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    arguments = f"{served.address}/openapi.json", "-H", "Authorization: Bearer key", "--checks", checks
    subprocess.run(command("schemathesis.cli", "run", *arguments, "--max-examples", 25, "--seed", 1), check=True)


def test_real_answers_fit_the_schema(served):
    import schemathesis

    schema = schemathesis.openapi.from_dict(served.client.get("/openapi.json").json())
    one_candidate = {"query": FILES["a"], "candidates": FILES["b"]}
    for path, files in {"/verify": FILES, "/explain": FILES, "/rank": one_candidate}.items():
        request = served.client.build_request("POST", path, files=files)
        response = served.client.send(request)
        request.read()  # Schemathesis looks at the request's body too
        assert response.status_code == 200
        schema[path]["POST"].validate_response(response)


def test_the_page_compares_two_photos_with_a_box_on_a_phone(served, page, cascading, tmp_path):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(served.address.replace("//", "//:key@"))
    page.set_input_files("#a input", A)
    broken = tmp_path / "<b>broken.jpg"  # its name must be shown as text, and not taken for HTML
    broken.write_text("text")
    page.set_input_files("#b input", broken)
    expect(page.locator("#error")).to_contain_text("<b>broken.jpg is not a photo")
    expect(page.locator("#error")).to_be_in_viewport()
    expect(page.locator("#compare")).to_be_disabled()

    page.set_input_files("#b input", B)
    page.click("#compare")
    expect(page.locator("#decision")).to_have_text("The same animal", timeout=30_000)
    page.wait_for_selector("#evidence")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    drag(page, "#a .boxable", (0.1, 0.1), (0.3, 0.3))
    expect(page.locator("#result")).to_be_hidden()
    page.click("#compare")
    expect(page.locator("#result")).to_be_visible(timeout=30_000)
    expected = cascading.verify({"path": A, "bbox_fraction": [0.1, 0.1, 0.2, 0.2]}, B)
    assert expected.decision != "positive"
    expect(page.locator("#p_positive")).to_have_text(f"{expected.p_positive:.1%}")


def test_a_finger_scrolls_until_it_is_asked_to_draw_on_a_photo_that_the_browser_cannot_read(served, new_page):
    page = new_page(viewport={"width": 375, "height": 400}, has_touch=True, is_mobile=True)
    page.goto(served.address.replace("//", "//:key@"))
    page.set_input_files("#a input", ROOT / "tests" / "data" / "six_squares.heic")
    page.wait_for_function("() => document.images[0].naturalWidth > document.images[0].naturalHeight")
    touchscreen = page.context.new_cdp_session(page)

    def swipe():
        page.locator("#a .boxable").scroll_into_view_if_needed()
        box = page.locator("#a .boxable").bounding_box()
        for kind, share in [("touchStart", 0.8), ("touchMove", 0.5), ("touchMove", 0.2), ("touchEnd", None)]:
            points = (
                [{"x": box["x"] + (0.4 + share / 5) * box["width"], "y": box["y"] + share * box["height"]}]
                if share
                else []
            )
            touchscreen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    swipe()
    page.wait_for_function("() => scrollY > 0")
    expect(page.locator("#a .box")).to_be_hidden()
    page.click("#a .draw")
    swipe()
    expect(page.locator("#a .box")).to_be_visible()


def test_the_page_takes_two_dropped_files_names_a_huge_one_and_gives_up_on_a_slow_answer(served, page, tmp_path):
    page.goto(served.address.replace("//", "//:key@"))
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(112_000_000)
    page.set_input_files("#a input", tmp_path / "huge.jpg")
    expect(page.locator("#error")).to_have_text("huge.jpg is 112 MB, and the limit is 100 MB")

    script = """(photos) => {
        const transfer = new DataTransfer();
        photos.forEach((bytes, k) => transfer.items.add(new File([new Uint8Array(bytes)], `${k}.jpg`)));
        return transfer;
    }"""
    page.dispatch_event("#b", "drop", {"dataTransfer": page.evaluate_handle(script, list(map(list, FILES.values())))})
    expect(page.locator(".name")).to_have_text(["0.jpg", "1.jpg"])
    expect(page.locator("#compare")).to_be_enabled()
    page.route("**/verify", lambda route: None)
    page.evaluate("() => { AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 1500) }")
    page.click("#compare")
    expect(page.locator("#working")).to_have_text("Comparing…")
    expect(page.locator("#error")).to_contain_text("did not answer in time")


def test_the_docs_page_has_a_call_that_works_as_it_is_copied(served, page):
    page.goto(served.address.replace("//", "//:key@") + "/docs")
    verify = page.locator(".route", has_text="POST /verify")

    call = verify.locator("pre").text_content()

    answer = subprocess.check_output(call, shell=True, cwd=STORED, env=os.environ | {"RESIGHT_API_KEY": "key"})
    assert json.loads(answer)["decision"] == "positive"
    expect(verify).to_contain_text("bbox_fraction")


def test_sigterm_finishes_the_requests_in_flight(served, tmp_path):
    files = rank_files(range(12), tmp_path)
    pool = workers(served)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(served.client.post, "/rank", files=files)
        wait_for(lambda: has_admitted(served, 1))
        served.process.terminate()
        assert len(answer.result().json()["candidates"]) == 12
    assert served.process.wait(60) == 0
    _, survivors = psutil.wait_procs(pool, timeout=10)
    assert not survivors
