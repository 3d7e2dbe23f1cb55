"""`python -m msa_export`, for when the commands are not on the path."""

from msa_export.cli import main

main(prog_name="msa-export")
