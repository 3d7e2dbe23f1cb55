"""msa-run serve."""

import os
from typing import Any

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.predictor import Predictor

_MEGABYTES = click.FloatRange(min=0, max=1e6, min_open=True)


@click.command(cls=Command, context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Any but a loopback address needs a token in $MSA_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any that is free.")
@click.option("--max-json", type=_MEGABYTES, default=4, metavar="MB", help="The largest request to /predict.")
@click.option("--max-upload", type=_MEGABYTES, default=500, metavar="MB", help="The largest recording.")
@click.option("--max-requests", type=options.COUNT, default=256, help="The longest queue for /predict.")
@click.option("--max-recordings", type=options.COUNT, default=8, help="The longest queue of recordings.")
@options.predictor_options
def serve(
    host: str, port: int, max_json: float, max_upload: float, max_requests: int, max_recordings: int, **engine: Any
) -> None:
    """Score over HTTP: POST /predict with JSON, and POST /recordings with a file."""
    from msa_runtime.serving import app, limits, server  # needs the serve extra

    token = os.environ.get("MSA_TOKEN", "").strip() or None
    allowed = limits.Limits(round(max_json * 1e6), round(max_upload * 1e6), max_requests, max_recordings)
    with server.listening_socket(host, port, has_token=token is not None) as listener:
        predictor = options.announced(Predictor(**engine))
        server.run(app.app_for(predictor, allowed, token), listener)
