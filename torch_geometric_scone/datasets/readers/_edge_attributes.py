r"""The attributes of a :pyg:`PyG` graph's edges, as their properties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, strided

from ...query import FACT_VALUE_COLUMNS, value_table
from ._follow import follow
from ._notes import Notes
from ._options import Options
from ._schema import Edges, Link, Part
from ._sheet import frame_sheet

# A larger table is an embedding, whose columns nobody asks about.
_MAX_COLUMNS, _MAX_CELLS = 16, 500_000
_ENDS = [':START_ID', ':TYPE', ':END_ID']


def attribute_columns(
    store: Any, prefix: str, size: int, read: set[str]
) -> pd.DataFrame:
    r"""A row for each of the ``size`` edges whose keys start with ``prefix``.
    Adds the keys that it uses to ``read``."""
    columns = {}
    for key, given in store.items():
        name = key.removeprefix(prefix)
        if not key.startswith(prefix) or key in read or 'index' in name:
            continue
        if isinstance(given, Tensor) and given.layout == strided:
            given = given.detach().cpu()
            given = (given.float() if given.itemsize == 2 else given).numpy()
        if not isinstance(given, np.ndarray | list) or len(given) != size:
            continue
        if size == 0 or not (prefix or store.is_edge_attr(key)):
            continue
        if isinstance(given, list):
            columns[name] = pd.Series(given)
        elif (table := given.reshape(size, -1)).shape[1] <= min(
            _MAX_COLUMNS, max(1, _MAX_CELLS // size)
        ):
            for i, column in enumerate(table.T):
                numbered = f'{name}_{i}' if table.shape[1] > 1 else name
                columns[numbered] = pd.Series(column)
        else:
            continue
        read.add(key)
    return pd.DataFrame(columns, range(size))


def edge_properties(
    tables: Sequence[tuple[np.ndarray, pd.DataFrame]],
    entities: Sequence[str],
    relations: Sequence[str],
    notes: Notes,
) -> pd.DataFrame:
    r"""Takes facts with their :func:`attribute_columns`. A relation that has
    any lists all of its edges."""
    listed = [np.unique(f[:, 1]) for f, columns in tables if columns.shape[1]]
    if not listed:
        return value_table((), FACT_VALUE_COLUMNS)
    names, kinds = np.array(entities, object), np.array(relations, object)
    parts = []
    for facts, columns in tables:
        ends = names[facts[:, 0]], kinds[facts[:, 1] // 2], names[facts[:, 2]]
        frame = columns.assign(**dict(zip(_ENDS, ends, strict=True)))
        entry = Edges(
            table='',
            head=Link(column=_ENDS[:1]),
            tail=Link(column=_ENDS[2:]),
            relation_column=_ENDS[1],
        )
        is_listed = np.isin(facts[:, 1], np.concatenate(listed))
        parts.append(Part(entry, frame_sheet(frame[is_listed], 'The edges')))
    return follow(parts, Options(), notes).fact_values
