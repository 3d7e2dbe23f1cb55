"""What a server takes, and the quick refusal of anything more."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.types import Message

MOST_UTTERANCES = 10_000  # in a request


@dataclass(frozen=True)
class Limits:
    json_bytes: int
    upload_bytes: int
    requests: int  # that are arriving, waiting or being scored
    recordings: int
    silence: float = 30  # seconds for which a body may stop arriving


class Queue:
    """Counts the requests that have been accepted and not yet answered."""

    def __init__(self, what: str, limit: int) -> None:
        self.length = 0
        self._what, self._limit = what, limit

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.length >= self._limit:
            message = f"The server has {self.length} {self._what} in hand, which is its limit. Try again shortly."
            raise HTTPException(503, message, {"Retry-After": "1"})
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1


def bounded(request: Request, most_bytes: int, silence: float) -> Request:
    """The same request, refused as soon as its body proves too large or stops arriving."""
    arrived = 0

    def check(size: int) -> None:
        if size > most_bytes:
            message = f"The request is larger than {most_bytes / 1e6:g} MB, the limit. Divide it into smaller parts."
            raise HTTPException(413, message)

    async def receive() -> Message:
        nonlocal arrived
        try:
            async with asyncio.timeout(silence):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(408, f"The request stopped arriving for {silence:g} s. Send it again.") from None
        arrived += len(message.get("body", b""))
        check(arrived)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
