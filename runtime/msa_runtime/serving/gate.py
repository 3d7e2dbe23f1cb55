"""What every request passes through: the token, the metrics, and a log that never quotes it."""

import logging
import secrets
import time
import traceback

from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

_SENDER_GONE = 499  # as nginx counts it
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60, 600)


class Gate:
    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry) -> None:
        self._app, self._token = app, token
        self._requests = Counter("msa_requests", "Requests that have ended", ["path", "status"], registry=registry)
        self._seconds = Histogram(
            "msa_request_seconds",
            "From a request's headers to its reply",
            ["path"],
            registry=registry,
            buckets=_SECONDS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), _SENDER_GONE

        async def noting_the_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._app if self._admits(scope) else _no_token())(scope, receive, noting_the_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            # Its message may hold the sender's words.
            log.error("A request failed with %s:\n%s", type(error).__name__, _frames_of(error))
            await _failed()(scope, receive, noting_the_status)
        path = scope["route"].path if "route" in scope else "other"  # never what the sender typed
        self._requests.labels(path, status).inc()
        self._seconds.labels(path).observe(time.perf_counter() - started)

    def _admits(self, scope: Scope) -> bool:
        if self._token is None:
            return True
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), self._token.encode())


def _no_token() -> JSONResponse:
    message = "The token is missing or wrong. Send the header 'Authorization: Bearer TOKEN'."
    return JSONResponse({"detail": message}, 401, {"WWW-Authenticate": "Bearer"})


def _failed() -> JSONResponse:
    return JSONResponse({"detail": "The server failed on this request. Its log says where."}, 500)


def _frames_of(error: Exception) -> str:
    return "".join(traceback.format_tb(error.__traceback__)).rstrip()
