"""Checking that a server can listen, before it is started."""

import socket

from resight.runtime.errors import InputError


def listening_address(host: str, port: int) -> str:
    """The host's IP address, if that port of it is free."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from error
    return str(address[0])
