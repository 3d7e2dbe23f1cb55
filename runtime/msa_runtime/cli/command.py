"""What the three commands share: messages on standard error, mistakes without tracebacks, and a tidy end."""

import errno
import io
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import click

from msa_runtime.errors import MsaError, printable

_EXTRAS_OF_MODULE = {
    "onnxruntime": "cpu",
    **dict.fromkeys(("av", "cv2", "webvtt"), "media,cpu"),
    "sounddevice": "microphone",
    **dict.fromkeys(("pyarrow", "python_calamine"), "tables"),
    **dict.fromkeys(("anyio", "fastapi", "prometheus_client", "pydantic", "starlette", "uvicorn"), "serve,cpu"),
    "ray": "ray,cpu",
}


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        _log_to_standard_error()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, which may have no emoji
        try:
            with _unwinding_on_sigterm():
                return super().invoke(ctx)
        except (MsaError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly on a closed pipe
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("There is not enough memory. Divide the input into smaller files.") from error
        except ModuleNotFoundError as error:
            extras = _EXTRAS_OF_MODULE.get(str(error.name), "train,cpu")
            raise click.ClickException(f"{error}. In the project's folder, run: pip install '.[{extras}]'") from error


class Group(click.Group):
    command_class = Command


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _log_to_standard_error() -> None:
    messages = logging.StreamHandler()
    messages.setFormatter(_PrintableFormatter())
    for package in ("msa_runtime", "msa_train", "msa_export"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [messages], False
        logger.setLevel(logging.INFO)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Python's default is to die at once, which would leave drafts behind."""

    def leave(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    if threading.current_thread() is not threading.main_thread():  # no other may set a handler
        yield
        return
    previous = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
