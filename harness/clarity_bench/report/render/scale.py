"""An axis of a chart in a page."""

from collections.abc import Iterable
from math import ceil, floor, log10

MOST_STEPS = 7


class Scale:
    """It covers some values, and starts and ends on a round tick."""

    def __init__(self, values: Iterable[float], smallest_step: float = 0.001) -> None:
        values = list(values) or [0, 1]
        low, high = min(values), max(values)
        least = max((high - low) / MOST_STEPS, smallest_step)
        power = 10 ** floor(log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        self._digits = max(0, -floor(log10(step)))
        first = floor(round(low / step, 6))
        last = max(ceil(round(high / step, 6)), first + 1)
        self.ticks: list[float] = [round(number * step, 6) for number in range(first, last + 1)]

    def text(self, tick: float) -> str:
        return f"{tick:.{self._digits}f}"

    def at(self, value: float) -> float:
        """A value's place, from 0 to 100."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)
