"""The command line. Each command is a thin module that imports what it needs when it runs."""

import atexit
import errno
import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from clarity_bench.base.errors import BenchError
from clarity_bench.base.notices import notices_on_stderr, printable


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with notices_on_stderr():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BenchError as error:
            raise click.ClickException(printable(str(error))) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            _drop_unwritten_output()
            raise click.ClickException(
                f"Can't write {error.filename or 'the output'}: {error.strerror}. Make room there."
            ) from error
        except KeyboardInterrupt:
            click.echo(
                "\nInterrupted. The same command goes on from the last saved state.", err=True
            )
            ctx.exit(130)


def _drop_unwritten_output() -> None:
    """Python would try again at the exit, and fail with a second message."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="clarity-bench")
def main() -> None:
    """Train, score and compare systems for SemEval-2026 Task 6 (CLARITY).

    To try it without the data: bench run --system tfidf --benchmark sample
    """
    # Torch and transformers bring a million lasting objects. Searching them for garbage, while
    # they load and again at the exit, would add over a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


for module in iter_modules(__path__):
    if command := getattr(import_module(f"{__name__}.{module.name}"), "command", None):
        main.add_command(command)
