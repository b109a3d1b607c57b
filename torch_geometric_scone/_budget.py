r"""Divides a budget, in minutes or in updates, among the stages."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

Item = TypeVar('Item')

# Of the time, what is kept for the validation and for saving.
_RESERVE = 0.05
# Of a stage's time, the most that goes to preparing its examples.
_PREPARATION = 0.4


def share_spent(
    step: int, steps: int | None, seconds: float, allowed: float | None
) -> float:
    r"""Of a budget in updates and one in seconds, the nearer to its end."""
    shares = [
        used / limit if limit > 0 else 1.0
        for used, limit in ((step, steps), (seconds, allowed))
        if limit is not None
    ]
    return min(1.0, max(shares))


def schedule(steps: int, seconds: float | None) -> Iterator[float]:
    r"""Yields the share spent before each update."""
    begun = time.monotonic()
    for step in range(steps):
        elapsed = time.monotonic() - begun if step > 0 else 0.0
        if (share := share_spent(step, steps, elapsed, seconds)) == 1:
            return
        yield share


def until(deadline: float, items: Iterable[Item]) -> Iterator[Item]:
    r"""Yields the first item in any case."""
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


class Stage(NamedTuple):
    start: float
    end: float
    steps: int | None

    def preparing(self, items: Iterable[Item]) -> Iterator[Item]:
        r"""Stops early if preparing has taken its share of the time."""
        deadline = self.start + _PREPARATION * (self.end - self.start)
        return until(deadline if self.steps is None else math.inf, items)

    def schedule(self, enough: int) -> Iterator[float]:
        r"""A budget in time also ends after ``enough`` updates."""
        if self.steps is not None:
            return schedule(self.steps, None)
        return schedule(enough, self.end - time.monotonic())


class Budget:
    r"""Time that one stage leaves goes to the later ones."""

    def __init__(
        self, minutes: float, steps: int | None, shares: dict[str, float]
    ) -> None:
        self.end = time.monotonic() + 60 * minutes * (1 - _RESERVE)
        self._reserve = 60 * minutes * _RESERVE
        self.steps, self.total = steps, sum(shares.values())
        self.left = dict(shares)

    @staticmethod
    def within(stage: Stage, shares: dict[str, float]) -> 'Budget':
        budget = Budget(0, stage.steps, shares)
        budget.end = stage.end
        return budget

    @property
    def last_moment(self) -> float:
        r"""When the time that was kept back is over too."""
        return self.end + self._reserve if self.steps is None else math.inf

    def after(self, share: float) -> float:
        r"""When a share of the time left is over. Updates know no time."""
        now = time.monotonic()
        return (
            now + share * (self.end - now) if self.steps is None else math.inf
        )

    def begin(self, name: str) -> Stage:
        now, left = time.monotonic(), sum(self.left.values())
        share = self.left.pop(name)
        steps = self.steps and round(self.steps * share / self.total)
        return Stage(now, now + (self.end - now) * share / left, steps)
