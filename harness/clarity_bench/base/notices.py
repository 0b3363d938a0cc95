"""Notices and warnings. They go to the logger `clarity_bench`, and by default on to stderr."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Stderr(logging.Handler):
    """It stands back once the program has handlers of its own that get the notices."""

    def emit(self, record: logging.LogRecord) -> None:
        if not (logger.propagate and logging.getLogger().handlers):
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


logger = logging.getLogger("clarity_bench")
logger.addHandler(_Stderr())
logger.setLevel(logger.level or logging.INFO)


def printable(text: str) -> str:
    """Text without the characters that would steer a terminal."""
    return _CONTROLS.sub(" ", text)


def say(text: str) -> None:
    """Tell the user what is going on."""
    logger.info(printable(text))


def warn(text: str) -> None:
    """Tell the user of something that they may need to mend."""
    logger.warning(printable(text))


@contextmanager
def notices_on_stderr() -> Iterator[None]:
    """For the command line, whatever handlers a library has given the root logger."""
    propagated, logger.propagate = logger.propagate, False
    try:
        yield
    finally:
        logger.propagate = propagated
