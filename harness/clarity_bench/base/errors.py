"""Errors that a user can fix, each with its cause and its remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class BenchError(Exception):
    """A mistake in the input or the environment. The command line shows it without a traceback."""


class MissingData(BenchError):
    """A split can't be had, as opposed to being faulty."""


class Diverged(BenchError):
    """Training ran into NaN. A search goes on without that trial."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BenchError:
    """The error for a name that doesn't exist, with the nearest one that does."""
    choices = list(known)
    lowered = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), lowered, n=1, cutoff=0.5)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def name_clash(name: str, origins: Iterable[str]) -> BenchError:
    return BenchError(f"{name!r} is offered by {' and '.join(origins)}. Rename or remove one.")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library, which the extra of this name brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BenchError(
            f"This needs {error.name}, which the extra {extra!r} brings. "
            f"In a clone of clarity-bench, run: pip install '.[{extra}]'"
        ) from error


def explain(error: "ValidationError") -> str:
    """Pydantic's findings on one line."""
    findings = []
    for finding in error.errors():
        place = ".".join(map(str, finding["loc"]))
        if isinstance(finding["input"], str | int | float) and place:
            place += f"={finding['input']}"
        message = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{place}: {message}" if place else message)
    return "; ".join(findings)


def first_line(error: BaseException) -> str:
    """The first line of another library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
