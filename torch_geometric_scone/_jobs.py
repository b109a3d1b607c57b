r"""Work that another thread can time and stop, such as a server's request."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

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

    @contextmanager
    def running(self) -> Iterator[None]:
        self.check()
        token, self._clock = _current.set(self), (0.0, time.monotonic())
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def loading(self) -> Iterator[None]:
        r"""For work that later jobs need not do again."""
        self._clock = self.seconds, None
        try:
            yield
        finally:
            self._clock = self.seconds, time.monotonic()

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

    def check(self) -> None:
        if self.is_stopped:
            raise TimeoutError('The request was stopped')

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            if self._interrupt is not None:
                self._interrupt()


def current_job() -> Job:
    r"""Outside any, this is one that nobody stops."""
    return _current.get(None) or Job()


def out_of_time(seconds: float) -> TimeoutError:
    return TimeoutError(
        f'The query was stopped at its limit of {seconds:g} seconds. Narrow '
        f'it, or raise the timeout'
    )
