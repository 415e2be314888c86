"""Uploads that stall, sent to the real app in this process."""

import asyncio

import httpx
import pytest

from resight.web.service import create_app
from resight.web.settings import Settings

HEAD = b'--x\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\n'
END = b"\r\n--x--\r\n"
#: The form has no `b`. So an upload that was read whole and admitted ends with this status, and needs no worker.
ADMITTED = 422


class StallingUpload:
    """A request to /verify that sends `size` bytes of a photo, and then nothing until `resumed` is set."""

    def __init__(self, client, size):
        self.stalled = asyncio.Event()
        self.resumed = asyncio.Event()
        self.response = asyncio.create_task(client.post("/verify", content=self._body(size)))
        self.response.add_done_callback(lambda _: self.stalled.set())  # in case it is refused before it stalls

    async def _body(self, size):
        yield HEAD + bytes(size)
        self.stalled.set()
        await self.resumed.wait()
        yield END


def statuses(model, sizes, *, resume=True, **settings):
    """Start an upload of each size in turn, let all stall, then finish them in turn. Return their statuses."""
    app = create_app(model, Settings(workers=1, **settings))
    return asyncio.run(_upload_all(app, sizes, resume))


async def _upload_all(app, sizes, resume):
    transport = httpx.ASGITransport(app)
    headers = {"content-type": "multipart/form-data; boundary=x"}
    async with httpx.AsyncClient(transport=transport, base_url="http://service", headers=headers) as client:
        uploads = []
        for size in sizes:
            upload = StallingUpload(client, size)
            await upload.stalled.wait()
            uploads.append(upload)

        status_codes = []
        for upload in uploads:
            if resume:
                upload.resumed.set()
            response = await upload.response
            status_codes.append(response.status_code)

        metrics = await client.get("/metrics")
        assert "resight_uploading 0.0" in metrics.text
        return status_codes


def test_stalled_uploads_do_not_make_the_service_busy(stored):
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
