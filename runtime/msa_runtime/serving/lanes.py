"""Which thread scores a request, and with which others. No request ever waits for a batch to fill."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msa_runtime.predictor import Predictor
from msa_runtime.serving.replies import replies_to, reply_to

_SHORT_BYTES = 4096
_SHARED_BYTES = 4 * _SHORT_BYTES  # larger groups gain little, and their first request would wait for the rest
_LONG_AT_ONCE = 4

_Reply = asyncio.Future[bytes | Exception]


class Lanes:
    """Short requests have a lane for each core, and those that find them all busy go next, together.

    Long requests have threads of their own, so that they hold up no short one.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._on_all_cores = self._on_one_core = predictor
        self._lanes = predictor.threads if predictor.device == "cpu" else 1
        if self._lanes > 1:
            # Threads that share a batch wait for each other, which is slow when the cores are all in use.
            options = {"precision": predictor.graph.precision, "device": "cpu"}
            self._on_one_core = Predictor(predictor.bundle.place, threads=1, batch_size=predictor.batch_size, **options)
            self._on_one_core.warm_up()
        predictor.warm_up()
        self._short_threads, self._long_threads = ThreadPoolExecutor(self._lanes), ThreadPoolExecutor(_LONG_AT_ONCE)
        self._waiting: deque[tuple[bytes, _Reply]] = deque()
        self._busy = 0

    async def reply_to(self, body: bytes) -> bytes:
        loop = asyncio.get_running_loop()
        if len(body) > _SHORT_BYTES:
            return await loop.run_in_executor(self._long_threads, reply_to, self._on_all_cores, body)
        pending: _Reply = loop.create_future()
        self._waiting.append((body, pending))
        self._fill_free_lanes()
        if isinstance(reply := await pending, Exception):
            raise reply
        return reply

    def _fill_free_lanes(self) -> None:
        while self._waiting and self._busy < self._lanes:
            bodies, pending = self._next_group()
            is_alone = len(bodies) == 1 and not self._busy
            predictor = self._on_all_cores if is_alone else self._on_one_core
            self._busy += 1
            work = asyncio.get_running_loop().run_in_executor(self._short_threads, replies_to, predictor, bodies)
            work.add_done_callback(partial(self._hand_out, pending))

    def _next_group(self) -> tuple[list[bytes], list[_Reply]]:
        bodies, replies, size = [], [], 0
        while self._waiting and size < _SHARED_BYTES:
            body, reply = self._waiting.popleft()
            bodies.append(body)
            replies.append(reply)
            size += len(body)
        return bodies, replies

    def _hand_out(self, pending: list[_Reply], work: asyncio.Future[list[bytes | Exception]]) -> None:
        self._busy -= 1
        self._fill_free_lanes()
        for waiting, reply in zip(pending, work.result(), strict=True):
            if not waiting.cancelled():
                waiting.set_result(reply)
