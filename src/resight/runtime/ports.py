"""Checking that a server can listen at its address, so that `serve` and `review` fail early and plainly."""

import ipaddress
import logging
import socket
import sys

from resight.runtime.errors import InputError


def announce(host: str, port: int, guarded: bool = True, page: str = "") -> str:
    """Print where a server is about to start, as a link to its `page`, and return the host's IP address.

    Raises `InputError` if the port is not free. `guarded` says whether the server asks for a key. If it does not,
    and other machines can reach it, a warning is logged.
    """
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(candidates, key=lambda candidate: candidate[0])  # IPv4 comes before IPv6
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from error
    ip_address = str(address[0])
    if not guarded and not ipaddress.ip_address(ip_address).is_loopback:
        warning = "Warning: anyone who can reach %s may use this server. Set RESIGHT_API_KEY to guard it."
        logging.getLogger("resight").warning(warning, host)
    print(f"Starting at http://{host}:{port}{page} (Ctrl+C stops it)", file=sys.stderr)
    return ip_address
