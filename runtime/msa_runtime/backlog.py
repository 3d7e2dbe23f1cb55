"""Input that comes at its own pace. A thread reads it, so that it keeps coming while the rest is worked on."""

import time
from collections.abc import Iterable, Sized
from threading import Condition, Thread
from typing import Self

# Both in seconds.
_LONGEST_WAIT = 0.1  # since a signal can arrive just as a wait begins, and on Windows cannot break one
_TIME_TO_CLOSE = 0.5


class Backlog[Block: Sized]:
    """Once the waiting blocks' lengths add up to `limit`, no more is read until they are taken."""

    def __init__(self, blocks: Iterable[Block], limit: int) -> None:
        self._blocks, self._limit = blocks, limit
        self._waiting: list[Block] = []
        self._length, self._oldest_came = 0, 0.0
        self._is_open = True
        self._error: BaseException | None = None
        self._change = Condition()
        self._reader = Thread(target=self._read, daemon=True)  # a silent source must not keep the process alive

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._reader.join(_TIME_TO_CLOSE)

    @property
    def is_finished(self) -> bool:
        """The source has ended, and all of it was taken."""
        with self._change:
            return not self._is_open and not self._waiting

    @property
    def age(self) -> float:
        """For how many seconds the oldest block has been waiting."""
        with self._change:
            return time.monotonic() - self._oldest_came if self._waiting else 0

    def take(self, timeout: float = _LONGEST_WAIT) -> list[Block]:
        """All that is waiting, which may be nothing even after a short wait."""
        with self._change:
            self._change.wait_for(lambda: self._waiting or not self._is_open, timeout)
            taken, self._waiting, self._length = self._waiting, [], 0
            self._change.notify_all()
        return taken

    def stop(self) -> None:
        """Treat the source as ended. A signal handler may call this."""
        with self._change:
            self._is_open = False
            self._change.notify_all()

    def check(self) -> None:
        """Raise the error that ended the source, if one did."""
        if self._error:
            raise self._error

    def _read(self) -> None:
        try:
            for block in self._blocks:
                if not self._add(block):
                    break
        except BaseException as error:  # it belongs to the thread that takes the blocks
            self._error = error
        finally:
            self._blocks = ()  # which closes a generator of ours, and with it the device or the connection
            self.stop()

    def _add(self, block: Block) -> bool:
        """Whether more is wanted."""
        with self._change:
            if self._is_open:
                if not self._waiting:
                    self._oldest_came = time.monotonic()
                self._waiting.append(block)
                self._length += len(block)
                self._change.notify_all()
            self._change.wait_for(lambda: self._length < self._limit or not self._is_open)
            return self._is_open
