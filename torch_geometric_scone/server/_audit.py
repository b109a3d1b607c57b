r"""An audit may take minutes, so it runs once, beside the requests."""

import threading
from concurrent.futures import Future, wait

from .._jobs import Job
from ..runs import Run

_WAIT_SECONDS = 0.5


class BackgroundAudit:
    def __init__(self, run: Run) -> None:
        self._run, self._job = run, Job()
        self._outcome: Future[object] | None = None
        self._lock = threading.Lock()

    def is_done(self) -> bool:
        r"""The first call starts it, and so does one after it has failed."""
        with self._lock:
            if self._outcome is None:
                self._outcome = Future()
                threading.Thread(
                    target=self._work, args=[self._outcome], daemon=True
                ).start()
            outcome = self._outcome
        if not wait([outcome], _WAIT_SECONDS).done:
            return False
        if (error := outcome.exception()) is not None:
            self._outcome = None
            raise error
        return True

    def stop(self) -> None:
        self._job.stop()

    def _work(self, outcome: Future[object]) -> None:
        try:
            with self._job.running():
                outcome.set_result(self._run.audit(top=0))
        except Exception as error:  # The requests report it.
            outcome.set_exception(error)
