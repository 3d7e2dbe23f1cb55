"""msa-run. Its commands only parse, call and print."""

import click

from msa_runtime.cli.command import Group
from msa_runtime.cli.data_commands import extract, inspect
from msa_runtime.cli.listen_command import listen
from msa_runtime.cli.scoring_commands import evaluate, predict, profile
from msa_runtime.cli.serve_command import serve


@click.group(cls=Group, commands=[predict, listen, serve, evaluate, inspect, extract, profile])
@click.version_option(package_name="msa-onnx")
def main() -> None:
    """Score utterances with an exported bundle, from -3 (very negative) to +3 (very positive)."""
