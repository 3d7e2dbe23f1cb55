"""HTTP clients that cost a server's cores next to nothing: requests are made beforehand, and replies barely parsed."""

import asyncio
import json
import re
import subprocess
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple

_LENGTH = re.compile(rb"content-length: (\d+)")


class Server(NamedTuple):
    port: int
    pid: int


@contextmanager
def started(*command: Any) -> Iterator[Server]:
    """A command that says on standard error where on loopback it serves."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            said = []
            for line in process.stderr:
                if line.startswith("Serving on"):
                    break
                said.append(line)
            else:
                raise RuntimeError(f"{command} failed:\n{''.join(said)}")
            yield Server(int(line.rpartition(":")[2]), process.pid)
        finally:
            process.terminate()


def post(path: str, body: Any, content_type: str = "application/json") -> bytes:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {content_type}\r\nContent-Length: {len(content)}"
    return f"{head}\r\n\r\n".encode() + content


def upload(content: bytes, query: str = "") -> bytes:
    part = b'--boundary\r\nContent-Disposition: form-data; name="file"; filename="talk.wav"\r\n\r\n'
    form = part + content + b"\r\n--boundary--\r\n"
    return post(f"/recordings?{query}", form, "multipart/form-data; boundary=boundary")


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def ask(self, request: bytes) -> tuple[int, bytes]:
        self.writer.write(request)
        head = await self.reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        assert length, head
        return int(head[9:12]), await self.reader.readexactly(int(length[1]))


@asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    try:
        yield Connection(reader, writer)
    finally:
        writer.close()


async def latencies(server: Server, requests: Iterator[bytes], clients: int, seconds: float) -> list[float]:
    """Each client sends its next request when it has its reply."""
    found, end = [], time.perf_counter() + seconds

    async def client() -> None:
        async with connected(server) as connection:
            while (sent := time.perf_counter()) < end:
                status, reply = await connection.ask(next(requests))
                found.append(time.perf_counter() - sent)
                assert status == 200, reply

    await asyncio.gather(*(client() for _ in range(clients)))
    return found
