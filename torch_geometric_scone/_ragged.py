from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


def offsets(counts: np.ndarray) -> np.ndarray:
    r"""Returns where rows of the given lengths start, and the last ends."""
    ptr = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=ptr[1:])
    return ptr


def positions(
    ptr: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns the positions of the given rows' elements, and the offsets of
    those rows once gathered."""
    starts = ptr[rows]
    counts = ptr[rows + 1] - starts
    new_ptr = offsets(counts)
    shift = np.repeat(starts - new_ptr[:-1], counts)
    return shift + np.arange(len(shift)), new_ptr


class Ragged(NamedTuple):
    r"""Rows of unequal length: row ``i`` is ``values[ptr[i]:ptr[i + 1]]``."""

    values: np.ndarray
    ptr: np.ndarray

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        values = [np.empty(0, np.int32), *(part.values for part in parts)]
        counts = [np.empty(0, np.int64), *(part.counts for part in parts)]
        return cls(np.concatenate(values), offsets(np.concatenate(counts)))

    @classmethod
    def joined(cls, a: Self, b: Self) -> Self:
        r"""Appends each row of ``b`` to that of ``a``."""
        places = np.repeat(a.ptr[1:], b.counts)
        return cls(np.insert(a.values, places, b.values), a.ptr + b.ptr)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.ptr)

    def row(self, index: int) -> np.ndarray:
        return self.values[self.ptr[index] : self.ptr[index + 1]]

    def where(self, is_kept: np.ndarray) -> 'Ragged':
        r"""Keeps the marked values, each in its row."""
        return Ragged(self.values[is_kept], offsets(is_kept)[self.ptr])

    def take(self, rows: np.ndarray) -> 'Ragged':
        index, ptr = positions(self.ptr, rows)
        return Ragged(self.values[index], ptr)
