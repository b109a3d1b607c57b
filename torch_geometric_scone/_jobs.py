r"""Work that another thread can time and stop, such as a server's request."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

SECONDS, MAX_ROWS = 60.0, 1_000_000
_CHECK_SECONDS = 0.1
_current: ContextVar['Job'] = ContextVar('job')


class Job:
    r"""Code that runs within :meth:`running` finds it by :func:`current_job`.
    Its clock counts that time, but for what is spent :meth:`loading`."""

    def __init__(self) -> None:
        self.is_stopped = False
        # The seconds counted so far, and since when the clock runs again.
        self._clock: tuple[float, float | None] = 0.0, None
        self._interrupt: Callable[[], object] | None = None
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        before, since = self._clock
        return before if since is None else before + time.monotonic() - since

    def start_clock(self) -> None:
        self._clock = self.seconds, time.monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.check()
        self.start_clock()
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def loading(self) -> Iterator[None]:
        r"""For work that later jobs need not do again."""
        was_running = self._clock[1] is not None
        self._clock = self.seconds, None
        try:
            yield
        finally:
            if was_running:
                self.start_clock()

    @contextmanager
    def interrupted_by(self, action: Callable[[], object]) -> Iterator[None]:
        r"""For a wait in which the job cannot :meth:`check`."""
        with self._lock:
            self.check()
            self._interrupt = action
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = None
        self.check()

    @contextmanager
    def holding(
        self, lock: Any, check_time: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        r"""Waits for a lock, unless the job is stopped or out of time."""
        while not lock.acquire(timeout=_CHECK_SECONDS):
            self.check()
            check_time()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def loading_alone(self, lock: Any) -> Iterator[None]:
        r"""One job loads what all need, while the others can still stop."""
        with self.loading(), self.holding(lock):
            yield

    def check(self) -> None:
        if self.is_stopped:
            raise TimeoutError('The request was stopped')

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            if self._interrupt is not None:
                self._interrupt()


def current_job() -> Job:
    r"""Outside any, this is a new one that nobody stops."""
    if (job := _current.get(None)) is None:
        job = Job()
        job.start_clock()
    return job


class Limits:
    r"""What is left to one query, over all of its steps."""

    def __init__(
        self, seconds: float = SECONDS, max_rows: int = MAX_ROWS
    ) -> None:
        if not 0 < seconds < 1e7 or max_rows < 1:
            raise ValueError(
                f"'timeout' and 'max_rows' must be positive, and the first "
                f'below 1e7 (got {seconds} and {max_rows})'
            )
        self.seconds, self.max_rows = seconds, max_rows
        self.job = current_job()
        self._end = self.job.seconds + seconds

    def left(self) -> float:
        r"""Returns the seconds left, or raises that there are none."""
        self.job.check()
        left = self._end - self.job.seconds
        if left <= 0:
            raise self.out_of_time()
        return left

    def out_of_time(self) -> TimeoutError:
        return TimeoutError(
            f'The query was stopped at its limit of {self.seconds:g} seconds. '
            f'Narrow it, or raise the timeout'
        )
