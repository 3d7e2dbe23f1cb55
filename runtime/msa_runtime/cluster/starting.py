"""Starting Ray or joining it, so that it tells nobody. Ray reads its settings on import, so it is imported late."""

import io
import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import DEFAULT, patch

from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError

LOCAL = "local"

_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this keeps Ray on loopback, and from finding an outer address by a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
_SECONDS_TO_ANSWER = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    """To the cluster at HOST:PORT, the one that Ray finds for "auto", or a new one that ends with the block."""
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # or each worker brings an "error" that is none
    with redirect_stdout(io.StringIO()):  # Ray prints news of its workers, which must not get among the results
        if address == LOCAL:
            _start()
        else:
            _join(address)
        import ray

        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def starting_privately() -> Iterator[None]:
    """Nodes that start in this block listen on loopback, want this process's token, and reach for nothing outside."""
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}  # other users share the loopback
    os.environ.update(_PRIVATE | token)
    os.environ.setdefault("RAY_worker_niceness", "0")  # the priority that the command has without Ray
    from ray._private.node import Node

    # Even with the dashboard and the statistics off, Ray starts its API server, which asks three clouds' metadata
    # addresses where it is running. No setting stops that. The two monitors would only take time from the workers.
    with patch.multiple(Node, start_api_server=DEFAULT, start_monitor=DEFAULT, start_log_monitor=DEFAULT):
        yield


def _start() -> None:
    with starting_privately():
        # Where Ray finds a TPU, it too asks a metadata address.
        _init(LOCAL, num_cpus=usable_cores(), num_gpus=0, resources={"TPU": 0}, include_dashboard=False)


def _join(address: str) -> None:
    os.environ.update(_PRIVATE)  # the command then takes its address from the node that it runs on
    if address != "auto":
        _check_answers(address)
    _init(address)


def _check_answers(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_ANSWER).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise MsaError(
            f"No Ray cluster answers at {address} ({error}). Give the address that `ray start --head` printed."
        ) from error


def _init(address: str, **resources: Any) -> None:
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        with _standard_error_closed():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **resources)
    except Exception as error:  # Ray raises nothing narrower when a node is slow to start
        raise MsaError(f"Cannot use the Ray cluster '{address}': {error}") from error
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would end the command with another status


@contextmanager
def _standard_error_closed() -> Iterator[None]:
    """Ray's C++ code writes there whatever its settings. What goes wrong is raised too."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
