r"""The part of a data set that a model can answer by itself."""

from typing import Any, NamedTuple

import numpy as np

from ..loader import Queries, taken, whole
from ..query import shape_names, to_arrays


class Answerable(NamedTuple):
    r"""``rows`` are the places of the kept queries among the given ones."""

    dataset: Any
    rows: np.ndarray
    left_out: tuple[str, ...] = ()
    notice: str = ''


def answerable(reasoner: Any, queries: Queries) -> Answerable:
    if not hasattr(reasoner, 'refusals') or len(queries) == 0:
        return Answerable(queries, np.arange(len(queries)))
    arrays = to_arrays(whole(queries))
    is_refused, reason = reasoner.refusals(arrays)
    rows = np.flatnonzero(~is_refused)
    if not is_refused.any():
        return Answerable(queries, rows)
    shapes = tuple(dict.fromkeys(shape_names(arrays)[is_refused]))
    notice = f'{reason}, so these shapes are left out: {", ".join(shapes)}.'
    return Answerable(taken(queries, rows), rows, shapes, notice)
