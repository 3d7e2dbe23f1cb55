"""What the three commands share: messages on standard error, and mistakes without tracebacks."""

import errno
import io
import logging
import sys
from typing import Any

import click

from msa_runtime.errors import MsaError


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        messages = logging.StreamHandler()
        for package in ("msa_runtime", "msa_train", "msa_export"):
            logger = logging.getLogger(package)
            logger.handlers, logger.propagate = [messages], False
            logger.setLevel(logging.INFO)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, which may have no emoji
        try:
            return super().invoke(ctx)
        except (MsaError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly on a closed pipe
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            extras = {"onnxruntime": "cpu", "av": "media,cpu", "cv2": "media,cpu"}.get(str(error.name), "train,cpu")
            raise click.ClickException(f"{error}. In the project's folder, run: pip install '.[{extras}]'") from error


class Group(click.Group):
    command_class = Command
