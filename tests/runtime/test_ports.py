import socket

import pytest
from helpers import free_port

from resight.runtime.errors import InputError
from resight.runtime.ports import announce


@pytest.mark.parametrize(
    ("host", "guarded", "warned"), [("0.0.0.0", False, True), ("0.0.0.0", True, False), ("localhost", False, False)]
)
def test_an_unguarded_server_beyond_loopback_is_warned_of(caplog, host, guarded, warned):
    announce(host, free_port(), guarded)
    assert ("RESIGHT_API_KEY" in caplog.text) == warned


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        announce(*taken.getsockname())
