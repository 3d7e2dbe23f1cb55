"""Each Python process of a test's cluster loads this. It notes the hosts that are asked for, and allows loopback."""

import os
import sys


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open(os.environ["HOSTS_ASKED_FOR"], "a") as file:  # noqa: PTH123
        print(host, file=file)
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(f"{host} is not this machine")


sys.addaudithook(watch)
