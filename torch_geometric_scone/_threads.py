r"""Shares out work among as many threads as torch has."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from ._progress import tracked

Item = TypeVar('Item')
Result = TypeVar('Result')


def on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], title: str = ''
) -> list[Result]:
    r"""The function must release Python's lock, as a ``nogil`` kernel does,
    and leave torch alone, whose threads would compete for the cores. With a
    ``title``, a bar shows the progress."""
    count = min(torch.get_num_threads(), len(items))
    if count <= 1:
        return list(map(function, tracked(items, title) if title else items))
    with ThreadPoolExecutor(count) as pool:
        results = pool.map(function, items)
        return list(tracked(results, title, len(items)) if title else results)


def interleaved(num_rows: int, rows_per_thread: int) -> list[np.ndarray]:
    r"""Deals rows out to the threads in turn, since neighbouring rows tend to
    cost alike."""
    count = min(torch.get_num_threads(), 1 + num_rows // rows_per_thread)
    return [np.arange(first, num_rows, count) for first in range(count)]
