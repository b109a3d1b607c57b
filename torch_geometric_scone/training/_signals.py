import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Under torchrun, one Ctrl-C arrives twice: directly, and passed on.
_ECHO_SECONDS = 1.0


@contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    r"""Turns Ctrl-C and SIGTERM into a flag, so that an update is never cut
    in half. A second Ctrl-C interrupts at once."""
    flag, first = threading.Event(), 0.0
    if threading.current_thread() is not threading.main_thread():
        yield flag
        return

    def handle(number: int, _: object) -> None:
        nonlocal first
        if not flag.is_set():
            first = time.monotonic()
            flag.set()
        elif (
            number == signal.SIGINT
            and time.monotonic() > first + _ECHO_SECONDS
        ):
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield flag
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
