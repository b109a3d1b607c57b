r"""The names of rows, and of the rows that they refer to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...query import TEXT, is_in
from ._columns import value_columns, without_nulls
from ._notes import Notes
from ._options import Options
from ._schema import Link, Misfit, Nodes, Part
from ._sheet import Sheet


def key_cells(sheet: Sheet, name: str) -> pd.Series:
    r"""pandas writes the whole numbers of a column with gaps as 1.0."""
    cells = without_nulls(sheet, name)
    if not sheet.is_exact and cells.str.fullmatch(r'(-?\d+\.0+)?').all():
        return cells.str.replace(r'\.0+$', '', regex=True)
    return cells


def joined_key(
    sheet: Sheet, columns: Sequence[str], is_name: bool = False
) -> pd.Series:
    r"""A key that ``is_name`` of its node, without a space, stays as it is."""
    *first, key = (
        sheet[n] if is_name else key_cells(sheet, n) for n in columns
    )
    for part in reversed(first):
        key = part.str.replace(':', r'\:') + ':' + key
    return key


def are_distinct(texts: pd.Series) -> bool:
    r"""By sorting, which needs a fraction of the memory of a hash table."""
    ordered = texts.array.take(pc.sort_indices(pa.array(texts)).to_numpy())
    return not (ordered[1:] == ordered[:-1]).any()


def names_at(names: pd.Series, others: pd.Series) -> pd.Series:
    r"""The names of the rows that ``others`` belong to."""
    return names if others.index.equals(names.index) else names[others.index]


class NodeNames:
    r"""``tables`` has each table of nodes with the names of its rows, and
    ``labels`` has labels by name, with whether we picked them."""

    def __init__(
        self, parts: Sequence[Part], options: Options, notes: Notes
    ) -> None:
        self.options, self.notes = options, notes
        self.tables = [
            (e, sheet, _row_names(e, sheet))
            for e, sheet in parts
            if isinstance(e, Nodes)
        ]
        self.every = pd.concat(
            [pd.Series(dtype=TEXT), *(names for *_, names in self.tables)],
            ignore_index=True,
        )
        self.labels: list[tuple[pd.Series, bool]] = []
        self._has_link, self._stranger = False, ''
        self.has_repeats = not are_distinct(self.every)
        if self.has_repeats:
            self._check_repeats()

    def label(
        self, names: pd.Series, labels: pd.Series, is_picked: bool
    ) -> None:
        if (is_empty := labels == '').any():
            labels = labels[~is_empty]
        self.labels.append(
            (labels.set_axis(names_at(names, labels)), is_picked)
        )

    def linked(
        self, link: Link, sheet: Sheet, is_optional: bool = False
    ) -> pd.Series:
        r"""The nodes that each row names, indexed by that row's place."""
        keys = joined_key(sheet, link.column, not link.to)
        if is_optional:
            is_given = np.all(
                [without_nulls(sheet, n) != '' for n in link.column], 0
            )
            keys = keys if is_given.all() else keys[is_given]
        if link.to_column:
            spaces = sheet[link.to_column][keys.index]
            names = keys.mask(spaces != '', spaces + ':' + keys)
        else:
            names = (
                self._by_columns(link, keys)
                if link.on
                else _within(link.to, keys)
            )
            if link.to or not self.options.schema:
                self._check_ends(link, sheet, pd.Series(names.unique()))
        if link.label:
            self.label(names, sheet[link.label][names.index], is_picked=False)
        return names

    def _by_columns(self, link: Link, keys: pd.Series) -> pd.Series:
        targets = [
            names.set_axis(joined_key(sheet, link.on)).rename('name')
            for entry, sheet, names in self.tables
            if entry.prefix == link.to and {*link.on} <= {*sheet.names}
        ]
        if not targets:
            raise ValueError(
                f'{link.column} refers to the columns {link.on} of '
                f'{link.to!r}, so it can only be read with a table that has '
                f'them'
            )
        found = keys.to_frame('key').join(pd.concat(targets), on='key')
        missing = _within(link.to, f'{link.on[0]}=' + found['key'])
        return found['name'].mask(found['name'].isna(), missing.array)

    def _check_ends(self, link: Link, sheet: Sheet, ends: pd.Series) -> None:
        r"""An update's ends are checked once all of its files are read."""
        targets = [
            n for e, _, n in self.tables if e.prefix == link.to and len(n)
        ]
        if not targets or self.options.known:
            return
        loose = ends[~is_in(ends, pd.concat(targets))]
        self._has_link |= len(loose) < len(ends) or sheet.is_exact
        if len(loose) > 0:
            self._stranger = self._stranger or loose.iloc[0][:60]
            self.notes.doubts.append(
                f'In {sheet.title}, {len(loose):,} of the {len(ends):,} nodes '
                f'that {link.column[0]!r} names, such as '
                f'{loose.iloc[0][:60]!r},'
                f' are in no table of nodes. They are kept, without properties'
            )

    def check_links(self) -> None:
        if self._stranger and not self._has_link:
            raise Misfit(
                f'No edge starts or ends at a node: their ids are like '
                f"{self._stranger!r}, and the nodes' like "
                f'{self.every.iloc[0][:60]!r}'
            )

    def _check_repeats(self) -> None:
        r"""Rows with one name must say the same, unless they are to merge."""
        repeats = self.every[self.every.duplicated()]
        seen: dict[str, tuple[str, object]] = {}
        for entry, sheet, names in self.tables:
            rows = names[is_in(names, repeats) & (not entry.merge)]
            columns = value_columns(entry, sheet) | {
                n: n for n in entry.roles if n
            }
            cells = {
                new: sheet[old][rows.index] for old, new in columns.items()
            }
            records = pd.DataFrame(
                cells | {'': entry.kind}, rows.index
            ).to_dict('records')
            for (row, name), said in zip(rows.items(), records, strict=True):
                first, said_there = seen.setdefault(
                    name, (sheet.place(row), said)
                )
                if said != said_there:
                    raise Misfit(
                        f'{first} and {sheet.place(row)} both have a node '
                        f'{name[:80]!r}, and differ. If they are one node, '
                        f'its schema needs merge = true'
                    )


def _row_names(entry: Nodes, sheet: Sheet) -> pd.Series:
    r"""A row without a key is named by a digest of its filled cells, so that
    it has the same name in a later copy of its table."""
    if entry.key:
        return _within(
            entry.prefix, joined_key(sheet, entry.key, not entry.prefix)
        )
    digests = pd.Series(np.zeros(len(sheet.cells), np.uint64))
    for name in filter(None, sheet.names):
        cells = without_nulls(sheet, name)
        hashes = pd.util.hash_pandas_object(f'{name}=' + cells, index=False)
        digests += hashes.where(cells != '', 0)
    digests += digests.groupby(digests).cumcount().astype(np.uint64)
    digits = digests.to_numpy('>u8').tobytes().hex().encode()
    keys = pd.Series(np.frombuffer(digits, 'S16').astype(str), dtype=TEXT)
    return _within(entry.prefix, keys)


def _within(space: str, keys: pd.Series) -> pd.Series:
    return f'{space}:' + keys if space else keys
