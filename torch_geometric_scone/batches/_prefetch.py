r"""Prepares batches ahead of a GPU, which needs them faster than one core can
sample them."""

import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from typing import Any

import torch

MAX_WORKERS = 15
_AHEAD_A_WORKER = 3

# In a worker process, this makes the batch of a step.
_make: Callable[[int], Any]


def spare_cores() -> int:
    r"""This rank's cores beside the one that feeds the device."""
    cores = os.cpu_count() or 1
    if sys.platform == 'linux':
        cores = len(os.sched_getaffinity(0))
    return max(1, cores // int(os.environ.get('LOCAL_WORLD_SIZE', 1)) - 1)


def prefetched(
    make: Callable[[int], Any], start: int, num_workers: int
) -> Generator[Any, None, None]:
    r"""Yields the batches from a step on, in order. Forked workers share the
    graph with this process. Where it cannot fork, they are threads."""
    yield make(start)  # Then no worker has to load or compile the kernels.
    pool: Executor
    others, workers = set(multiprocessing.active_children()), set()
    if (
        sys.platform == 'linux'
        and not multiprocessing.current_process().daemon
    ):
        context = multiprocessing.get_context('fork')
        pool = ProcessPoolExecutor(num_workers, context, _start, (make,))
        job: Callable[[int], Any] = _as_arrays
    else:
        pool, job = ThreadPoolExecutor(num_workers), lambda s: _arrays(make(s))
    try:
        jobs = (pool.submit(job, step) for step in itertools.count(start + 1))
        ahead = deque(itertools.islice(jobs, _AHEAD_A_WORKER * num_workers))
        workers = set(multiprocessing.active_children()) - others
        for submitted in jobs:
            ahead.append(submitted)
            yield ahead.popleft().result().apply(torch.from_numpy)
    except BrokenExecutor as error:
        # The pool would wait for workers that ignore its signal to end.
        for worker in workers:
            worker.kill()
        raise OSError(
            'A process that prepares batches was ended, perhaps for lack of '
            'memory'
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start(make: Callable[[int], Any]) -> None:
    global _make
    _make = make
    gc.freeze()  # A forked process must not free its parent's CUDA tensors.
    torch.set_num_threads(1)
    # A signal often goes to all processes, and the parent must save first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _as_arrays(step: int) -> Any:
    return _arrays(_make(step))


def _arrays(batch: Any) -> Any:
    r"""Small arrays are sent faster than tensors, which go through files."""
    return batch.apply(torch.Tensor.numpy)
