r"""A user's list of facts to look up, which keeps its order."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from .._files import PathLike
from ._cells import suffix_of
from ._columns import TRIPLES
from ._notes import Notes
from ._objects import frame_cells
from ._source import OTHER_SUFFIXES, RDF_SUFFIXES
from ._tables import Table


def read_triples(
    data: PathLike | pd.DataFrame | Iterable[Sequence[str]],
) -> list[tuple[str, ...]]:
    if isinstance(data, pd.DataFrame):
        return list(map(tuple, frame_cells(data, Notes())))
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        suffix = suffix_of(path)
        if suffix in RDF_SUFFIXES or OTHER_SUFFIXES.fullmatch(suffix):
            raise ValueError(
                f'{path}: a list of facts is not read from a {suffix} file. '
                f'Save it as CSV or TSV, with the columns {TRIPLES.expected}'
            )
        return [cells for _, cells in Table(path, TRIPLES, Notes())]
    rows = list(data)
    for row in rows:
        is_text = all(isinstance(name, str) for name in row)
        if isinstance(row, str) or len(row) != 3 or not is_text:
            raise ValueError(
                f'Expected rows of three names as text: {TRIPLES.expected} '
                f'(got {row!r})'
            )
    return list(map(tuple, rows))
