r"""Runs requests on a run's latest revision, within their time. It imports
torch only when it loads one."""

import asyncio
import gc
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .._jobs import Job, Limits
from .._log import logger

if TYPE_CHECKING:
    import torch

    from ._revision import Revision

Reply = TypeVar('Reply')

SECONDS, MAX_ROWS, WORKERS = 10.0, 100_000, 4
_WAITING_PER_WORKER = 16
# A query whose predictions ran out of time still has this long to give its
# known rows.
_GRACE_SECONDS = 1.0


class Unavailable(Exception):
    r"""The same request may succeed later."""


class Service:
    r"""Works on a few requests at a time, and stops those that nobody awaits
    any more."""

    def __init__(
        self,
        folder: Path,
        device: 'torch.device | str',
        timeout: float,
        max_rows: int,
        workers: int,
    ) -> None:
        self._limits = Limits(timeout, max_rows)
        if workers < 1:
            raise ValueError(f"'workers' must be positive (got {workers})")
        self._arguments = folder, device, timeout, max_rows, workers
        self._revision: Revision | None = None
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(workers)
        self._room = threading.Semaphore(workers * (1 + _WAITING_PER_WORKER))

    async def __call__(self, work: Callable[['Revision'], Reply]) -> Reply:
        if not self._room.acquire(blocking=False):
            raise Unavailable(
                'The server has too many requests. Try again shortly'
            )
        job, limit = Job(), self._limits.seconds + _GRACE_SECONDS
        future = self._pool.submit(self._run, job, work)
        future.add_done_callback(lambda _: self._room.release())
        reply = asyncio.wrap_future(future)
        try:
            while not reply.done():
                if job.seconds >= limit:
                    raise self._limits.out_of_time()
                await asyncio.wait([reply], timeout=limit - job.seconds)
            return reply.result()
        finally:
            reply.cancel()
            job.stop()

    def _run(self, job: Job, work: Callable[['Revision'], Reply]) -> Reply:
        try:
            revision = self.latest()
        except (OSError, ValueError) as error:
            logger.warning(f'{error}.')
            raise Unavailable(
                'The run cannot be read just now, as when it is being trained '
                "anew. The server's log has the cause"
            ) from error
        with job.running():
            return work(revision)

    def latest(self) -> 'Revision':
        with self._lock:
            if self._revision is not None and self._revision.is_outdated():
                self._revision.close()
                self._revision = None
                gc.collect()
            if self._revision is None:
                from ._revision import Revision

                self._revision = Revision(*self._arguments)
            return self._revision

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        if self._revision is not None:
            self._revision.close()
