"""Where the starter's data lies."""

from pathlib import Path

import click

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default="../shared/data",
    envvar="MSA_TEST_DATA",
    help="A folder laid out as in docs/starter.md. [default: $MSA_TEST_DATA, else ../shared/data]",
)
