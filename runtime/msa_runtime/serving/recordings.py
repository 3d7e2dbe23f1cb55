"""Uploads, heard one at a time in a process of their own, which can neither hold up the server nor crash it."""

import asyncio
import logging
import os
import pickle
import shutil
import signal
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import anyio
import anyio.to_process
import anyio.to_thread
from fastapi import HTTPException
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from msa_runtime.errors import MsaError
from msa_runtime.file_scoring import FileOptions
from msa_runtime.media.front_end import UnpreparedError
from msa_runtime.media.request import is_recording
from msa_runtime.predictor import Predictor
from msa_runtime.scoring.records import Record

_STEM = "recording"
_NICENESS = 5  # texts come first, where both want the same core


class Listener:
    def __init__(self, predictor: Predictor) -> None:
        self._pickled = pickle.dumps(predictor)
        self._turn = asyncio.Lock()

    async def records_of(
        self, upload: UploadFile, options: FileOptions, sender_gone: Callable[[], Awaitable[object]]
    ) -> list[Record]:
        """The sender's name for the file goes into the records and the messages, and never into a path."""
        named = PureWindowsPath(upload.filename or _STEM)  # it knows both kinds of slash
        # FFmpeg goes by the content. Only a few formats without a header need their suffix.
        suffix = named.suffix if is_recording(named.name) else ".wav"
        with TemporaryDirectory(prefix="msa-upload-") as folder:  # with nothing beside it to be read along
            path = Path(folder, f"{_STEM}{suffix}")
            with path.open("wb") as file:
                await anyio.to_thread.run_sync(shutil.copyfileobj, upload.file, file)
            await upload.close()
            try:
                records = await self._heard(path, options, sender_gone)
            except (UnpreparedError, ModuleNotFoundError) as error:
                remedy = "" if isinstance(error, MsaError) else ". Install the media extra."
                raise HTTPException(501, f"This server cannot read recordings. {error}{remedy}") from error
            except anyio.BrokenWorkerProcess as error:
                message = f"The process that was reading {named.name} has died. Send it again, or save it as WAV."
                raise HTTPException(500, message) from error
            except MsaError as error:
                raise MsaError(str(error).replace(str(path), named.name)) from error
        return [
            {**record, "id": named.stem + record["id"].removeprefix(_STEM), "file": named.name} for record in records
        ]

    async def _heard(
        self, path: Path, options: FileOptions, sender_gone: Callable[[], Awaitable[object]]
    ) -> list[Record]:
        """Work that nobody waits for any more is stopped, since it might take an hour."""
        with anyio.CancelScope() as hearing:
            watching = asyncio.ensure_future(sender_gone())
            watching.add_done_callback(lambda _: hearing.cancel())
            try:
                async with self._turn:
                    with anyio.CancelScope(shield=True):  # AnyIO loses a process that is cancelled as it starts
                        await anyio.to_process.run_sync(_settle_in)
                    return await anyio.to_process.run_sync(_records_of, self._pickled, path, options, cancellable=True)
            finally:
                watching.cancel()
        raise ClientDisconnect


def _records_of(pickled: bytes, path: Path, options: FileOptions) -> list[Record]:
    scored = _opened(pickled).scored_files([path], options)
    return list(scored.records(scored.columns(explained=False)))


@cache
def _settle_in() -> None:
    # A terminal or a service manager signals the whole group, and the server decides when this process ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.disable()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


@cache
def _opened(pickled: bytes) -> Predictor:
    """Once in each process, so that the front end's networks stay loaded."""
    try:
        predictor: Predictor = pickle.loads(pickled)
    except MsaError as error:  # which is not the recording's fault
        raise UnpreparedError("Its bundle has changed on disk. Start the server again.") from error
    return predictor
