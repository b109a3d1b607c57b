r"""A budget in time or in updates, and its division among stages."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from ._compiled import compiling_seconds

Item = TypeVar('Item')

_uncounted_seconds = 0.0


def now() -> float:
    r"""A clock in seconds that stands still while kernels compile, so that the
    first run after an install does as much in its budget as any other."""
    return time.monotonic() - compiling_seconds() - _uncounted_seconds


@contextmanager
def beyond_budget() -> Iterator[None]:
    r"""Sets :func:`now` back after work that comes on top of any budget."""
    global _uncounted_seconds
    start = now()
    yield
    _uncounted_seconds += now() - start


@dataclass(frozen=True)
class Budget:
    r"""A limit in seconds, in updates, or both, of which the first to run out
    ends the work. The seconds count from when the budget is made. Time never
    ends a :meth:`schedule` before ``least_steps``."""

    seconds: float | None = None
    steps: int | None = None
    least_steps: int = 0
    started: float = field(default_factory=now, compare=False)

    @property
    def seconds_left(self) -> float | None:
        if self.seconds is None:
            return None
        return self.started + self.seconds - now()

    def part(self, share: float) -> 'Budget':
        r"""Returns a share of the whole budget, which starts now."""
        return Budget(
            None if self.seconds is None else share * self.seconds,
            None if self.steps is None else int(share * self.steps),
        )

    def stages(
        self, weights: Mapping[str, float]
    ) -> Iterator[tuple[str, 'Budget']]:
        r"""Yields each stage's name and budget as the stage begins. Time that
        one stage leaves goes to the later ones."""
        total = remaining = sum(weights.values())
        for name, weight in weights.items():
            seconds = self.seconds_left
            yield (
                name,
                Budget(
                    seconds and seconds * weight / remaining,
                    self.steps and round(self.steps * weight / total),
                ),
            )
            remaining -= weight

    def deadline(self, share: float = 1.0) -> float:
        r"""The value of :func:`now` at which a share of the time
        that is left will be over. It is infinite if time is not limited."""
        seconds = self.seconds_left
        if seconds is None:
            return math.inf
        return now() + share * seconds

    def progress(self, step: int, seconds: float) -> float:
        r"""The share that is spent after so many updates and seconds."""
        shares = [
            used / limit if limit > 0 else 1.0
            for used, limit in ((step, self.steps), (seconds, self.seconds))
            if limit is not None
        ]
        return min(1.0, max(shares))

    def schedule(self, enough: int | None = None) -> Iterator[float]:
        r"""Yields the progress before each update, over the time that is left.
        A budget with no limit in updates also ends after ``enough`` of them.
        """
        steps = enough if self.steps is None else self.steps
        rest = Budget(self.seconds_left, steps)
        for step in itertools.count():
            elapsed = now() - rest.started if step > 0 else 0.0
            progress = rest.progress(step, elapsed)
            if step < self.least_steps:
                progress = min(progress, step / self.least_steps)
            if progress == 1:
                return
            yield progress

    def with_most_effort(
        self, job: Callable[[float], Item], least: float, most: float
    ) -> Item:
        r"""Does a job whose time grows at most in proportion to its effort.
        With limited time, it starts with the least, and is done anew for as
        long as its last time shows that much more would fit."""
        effort = most if self.seconds is None else least
        while True:
            start, result = now(), job(effort)
            factor = (self.seconds_left or 0) / max(1e-6, now() - start)
            if effort >= most or factor < 2:
                return result
            effort = min(most, effort * factor)


def until(deadline: float, items: Iterable[Item]) -> Iterator[Item]:
    r"""Yields items until a :meth:`Budget.deadline`, and at least one."""
    for item in items:
        yield item
        if now() > deadline:
            return
