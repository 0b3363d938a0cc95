"""The progress of long work, and times and sizes in words."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clarity_bench.base.notices import say

LOG_SECONDS = 30


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


@contextmanager
def track(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show the share done and the time left: a bar on a terminal, occasional lines in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    started = logged = time.monotonic()
    before = done
    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    task = bar.add_task(title, total=total, completed=done)

    def advance(steps: int) -> None:
        nonlocal done, logged
        done += steps
        if done == before or not total:
            return
        now = time.monotonic()
        left = (now - started) / (done - before) * (total - done)
        status = f"{title}: {done / total:.0%}, {duration(left)} left"
        bar.update(task, completed=done, description=status)
        if bar.disable and now - logged > LOG_SECONDS:
            logged = now
            say(status)

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance
