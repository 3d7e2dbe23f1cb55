"""Where the server listens, and running it until it is told to stop."""

import ipaddress
import logging
import socket

import uvicorn
from fastapi import FastAPI

from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)


def listening_socket(host: str, port: int, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise MsaError(
                f"Other machines could reach {host}, so the server needs a token. Set MSA_TOKEN to a long secret, "
                "such as `openssl rand -hex 24` gives, or leave out --host."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise MsaError(f"Cannot listen on '{host}', port {port}: {error}. Choose another --host or --port.") from error


def run(app: FastAPI, listener: socket.socket) -> None:
    """After SIGTERM or Ctrl-C, it takes no new request, and ends when it has answered those that it has."""
    host, port = listener.getsockname()[:2]
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    # From here on, warnings would be about what users sent.
    logging.disable(logging.WARNING)
    config = uvicorn.Config(app, ws="none", lifespan="off", log_config=None, access_log=False, proxy_headers=False)
    uvicorn.Server(config).run([listener])
