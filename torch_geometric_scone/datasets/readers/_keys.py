r"""The names of rows, and of the rows that they refer to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...query import TEXT, is_in
from ._columns import value_columns, without_nulls
from ._schema import Link, Misfit, Nodes
from ._sheet import Sheet

NamedRows = tuple[Nodes, Sheet, pd.Series]


def joined_key(sheet: Sheet, columns: Sequence[str]) -> pd.Series:
    *first, key = (sheet[name] for name in columns)
    for part in reversed(first):
        key = part.str.replace(':', r'\:') + ':' + key
    return key


def are_distinct(texts: pd.Series) -> bool:
    r"""By sorting, which needs a fraction of the memory of a hash table."""
    ordered = texts.array.take(pc.sort_indices(pa.array(texts)).to_numpy())
    return not (ordered[1:] == ordered[:-1]).any()


def node_names(entry: Nodes, sheet: Sheet) -> pd.Series:
    r"""A row without a key is named by a digest of its cells, so that it has
    the same name in a later copy of its table."""
    if entry.key:
        return _within(entry.prefix, joined_key(sheet, entry.key))
    cells = pd.DataFrame(
        {n: without_nulls(sheet, n) for n in sorted(sheet.names) if n}
    )
    digests = pd.util.hash_pandas_object(cells, index=False)
    digests += digests.groupby(digests).cumcount().astype(np.uint64)
    digits = digests.to_numpy('>u8').tobytes().hex().encode()
    return _within(
        entry.prefix,
        pd.Series(np.frombuffer(digits, 'S16').astype(str), dtype=TEXT),
    )


def linked_names(
    link: Link, sheet: Sheet, nodes: Sequence[NamedRows], is_optional: bool
) -> pd.Series:
    r"""The nodes that each row names, indexed by that row's place."""
    keys = joined_key(sheet, link.column)
    if is_optional:
        is_given = np.all(
            [without_nulls(sheet, n) != '' for n in link.column], 0
        )
        keys = keys if is_given.all() else keys[is_given]
    if link.to_column:
        spaces = sheet[link.to_column][keys.index]
        return keys.mask(spaces != '', spaces + ':' + keys)
    if not link.on:
        return _within(link.to, keys)
    targets = [
        pd.Series(names.array, joined_key(other, link.on), name='name')
        for entry, other, names in nodes
        if entry.prefix == link.to and {*link.on} <= {*other.names}
    ]
    if not targets:
        raise ValueError(
            f'{sheet.name} refers to the columns {link.on} of {link.to!r}, so '
            f'it can only be read with a table that has them'
        )
    found = keys.to_frame('key').join(pd.concat(targets), on='key')
    return found['name'].fillna(
        _within(link.to, f'{link.on[0]}=' + found['key'])
    )


def _within(space: str, keys: pd.Series) -> pd.Series:
    return f'{space}:' + keys if space else keys


def check_keys(nodes: Sequence[NamedRows], every: pd.Series) -> bool:
    r"""Refuses two rows with one name, unless they say the same or are meant
    to be merged. Returns whether a name repeats."""
    if are_distinct(every):
        return False
    repeats = every[every.duplicated()]
    seen: dict[str, tuple[Sheet, Any, object]] = {}
    for entry, sheet, names in nodes:
        rows = names[is_in(names, repeats) & (not entry.merge)]
        columns = value_columns(entry, sheet) | {
            n: n for n in entry.roles if n
        }
        cells = {new: sheet[old][rows.index] for old, new in columns.items()}
        said = pd.DataFrame(cells, rows.index).assign(**{' ': entry.class_})
        for (row, name), says in zip(
            rows.items(), said.to_dict('records'), strict=True
        ):
            other, first, says_too = seen.setdefault(name, (sheet, row, says))
            if says != says_too:
                both: Any = (other, first), (sheet, row)
                places = (
                    f'{s.title}, {s.unit} {s.cells.index[at]}'
                    for s, at in both
                )
                raise Misfit(
                    f'{" and ".join(places)} both have a node {name[:80]!r}, '
                    f'and differ. If they are one node, its schema needs '
                    f'merge = true'
                )
    return True
