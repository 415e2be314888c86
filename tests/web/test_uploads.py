"""Uploads that stall, sent to the real app in this process."""

import asyncio

import httpx
import pytest

from resight.web.service import create_app
from resight.web.settings import Settings

HEAD = b'--x\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\n'
END = b"\r\n--x--\r\n"
#: The form has no `b`. So an upload that was read whole and got a place ends with this status, and needs no worker.
ADMITTED = 422


def statuses(model, sizes, *, resume=True, **settings):
    """Start an upload of each size in turn, let all stall, then finish them in turn. Gives each one's status."""

    async def body(size, stalled, resumed):
        yield HEAD + bytes(size)
        stalled.set()
        await resumed.wait()
        yield END

    async def upload_all():
        transport = httpx.ASGITransport(create_app(model, Settings(workers=1, **settings)))
        headers = {"content-type": "multipart/form-data; boundary=x"}
        async with httpx.AsyncClient(transport=transport, base_url="http://service", headers=headers) as client:
            uploads = []
            for size in sizes:
                stalled, resumed = asyncio.Event(), asyncio.Event()
                response = asyncio.create_task(client.post("/verify", content=body(size, stalled, resumed)))
                response.add_done_callback(lambda _, stalled=stalled: stalled.set())
                uploads.append((resumed, response))
                await stalled.wait()
            found = []
            for resumed, response in uploads:
                if resume:
                    resumed.set()
                found.append((await response).status_code)
            assert "resight_uploading 0.0" in (await client.get("/metrics")).text
            return found

    return asyncio.run(upload_all())


def test_stalled_uploads_hold_none_of_the_places(stored):
    assert statuses(stored, [10] * 30) == [ADMITTED] * 30


@pytest.mark.parametrize(
    ("sizes", "settings", "expected"),
    [
        ([10] * 5, {"max_uploads": 3}, [503, 503, ADMITTED, ADMITTED, ADMITTED]),
        ([900_000] * 3, {"max_mb": 1, "queue": 1}, [503, ADMITTED, ADMITTED]),
    ],
    ids=["number", "bytes"],
)
def test_at_a_limit_the_longest_silent_upload_makes_way(stored, sizes, settings, expected):
    assert statuses(stored, sizes, **settings) == expected


def test_an_upload_that_never_ends_gets_408(stored):
    assert statuses(stored, [10, 10], resume=False, upload_seconds=0.05) == [408, 408]
