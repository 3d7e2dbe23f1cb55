"""A forked child has none of its parent's threads, so an engine that waited on them would wait for ever."""

import ctypes
import os
from typing import Any, Protocol
from weakref import WeakSet


class _Restartable(Protocol):
    def restart_in_child(self) -> None: ...


_engines: WeakSet[_Restartable] = WeakSet()


def restart_after_fork(engine: _Restartable) -> None:
    _engines.add(engine)


def abandon(session: Any) -> None:
    """Never destroy a session, not even at exit: it would wait for its threads to end."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


def _restart_all() -> None:
    for engine in _engines:
        engine.restart_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
