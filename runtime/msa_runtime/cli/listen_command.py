"""msa-run listen."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.predictor import Predictor
from msa_runtime.present.tables import FORMATS, write_more

log = logging.getLogger(__name__)

_NOT_IN_A_TABLE = ("file", "speaker")  # they never change, and would make each row wrap


@click.command(cls=Command)
@click.argument("given", metavar="[SOURCE]", required=False)
@click.option("--rate", type=int, metavar="HZ", help="SOURCE holds raw 16-bit mono samples, this many a second.")
@click.option("--exact", is_flag=True, help="Give just the rows that a recording would, up to 20 s later.")
@options.explain_option
@options.without_option
@options.predictor_options
@click.option("--format", "form", type=click.Choice(FORMATS), default="table", show_default=True)
def listen(
    given: str | None,
    rate: int | None,
    exact: bool,
    explained: bool,
    without: tuple[str, ...],
    form: str,
    **engine: Any,
) -> None:
    """Score live sound, and print each sentence when it ends. Ctrl-C scores what is pending, and stops.

    SOURCE is mic, mic:NAME, - for standard input, a named pipe, or a stream's address. The default is standard input
    if something is piped in, and else the microphone.
    """
    from msa_runtime.media.live.sources import source_named  # needs the media extra

    predictor = options.announced(Predictor(**engine))
    source = source_named(given, rate)
    with source.sound as sound:  # it is read from now on, so that nothing is lost while the networks load
        scored = predictor.scored_live(source, without, explained, exact)
        with _stopping_by(sound.stop):
            log.info("Listening to %s", source.name)
            count = 0
            for count, rows in enumerate(scored, 1):
                shown = [column for column in rows.columns if form != "table" or column not in _NOT_IN_A_TABLE]
                write_more(rows.records, shown, form, is_first=count == 1)
    if not count:
        log.warning("%s: No speech was found", source.name)


@contextmanager
def _stopping_by(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `stop`, and a second acts as usual."""
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def on_signal(number: int, frame: FrameType | None) -> None:
        restore()
        stop()

    for number in usual:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        restore()
