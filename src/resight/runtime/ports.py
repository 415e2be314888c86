"""Checking that a server can listen, before it is started."""

import ipaddress
import logging
import socket
import sys

from resight.runtime.errors import InputError


def announce(host: str, port: int, guarded: bool = True) -> str:
    """Say where a server is starting, and return the host's IP address, if that port of it is free."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from error
    if not guarded and not ipaddress.ip_address(address[0]).is_loopback:
        warning = "Warning: anyone who can reach %s may use this server. Set RESIGHT_API_KEY to guard it."
        logging.getLogger("resight").warning(warning, host)
    print(f"Starting at http://{host}:{port} (Ctrl+C stops it)", file=sys.stderr)
    return str(address[0])
