r"""Finds a sheet's title and header, and the column of each role."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._notes import Notes
from ._roles import ENDS, OTHER_ROLES, TRIPLES, Places, Roles, word_of
from ._sheet import FRAME, Sheet, filled, without
from ._values import is_measure

MAX_TITLE_ROWS = 20
_SAMPLE_ROWS = 200


class Table(NamedTuple):
    r"""A sheet below its header. ``is_named`` says that the header or the user
    gave the roles their places."""

    sheet: Sheet
    places: Places
    is_named: bool

    def column(self, role: str) -> pd.Series:
        return self.sheet.cells[self.places[role]]

    @property
    def others(self) -> dict[int, str]:
        r"""The header's columns that have no role."""
        named = enumerate(self.sheet.header or ())
        return {i: n for i, n in named if n and i not in self.places.values()}

    def report(self, notes: Notes, keeps_others: bool = False) -> None:
        sheet, header = self.sheet, self.sheet.header
        if header is None:
            order = sorted(self.places, key=self.places.__getitem__)
            roles = f'no header, so {", ".join(order)}'
        else:
            pairs = self.places.items()
            roles = ', '.join(f'{r} from {header[i]!r}' for r, i in pairs)
        notes.read[sheet.title] = f'{sheet.how}; {roles}'
        notes.unread += [
            f'the column {name!r} of {sheet.title}'
            for name in self.others.values()
            if not keeps_others
        ]


def arrange(
    sheet: Sheet,
    roles: Roles,
    notes: Notes,
    columns: str | Sequence[str] | None = None,
) -> Table:
    if columns is not None:
        table = _as_told(sheet, roles, notes, columns)
    elif sheet.header is not None:
        table = _by_column_names(sheet, sheet.header, roles)
    else:
        table = _as_found(sheet, roles, notes)
    return _checked(table, roles, notes, columns is not None)


def find_header(sheet: Sheet, roles: Roles) -> tuple[int, Places] | None:
    r"""Returns which row names the roles, and their places."""
    rows = sheet.first_rows(_SAMPLE_ROWS)
    for number, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        is_first = all(
            len(_filled(r)) < len(roles.words) for r in rows[:number]
        )
        places = roles.find(row) if roles.are_in(row) else None
        if places is None or not is_first:
            # Facts can be about heads and sources too, but their names recur.
            others = {cell for other in rows if other != row for cell in other}
            if others.intersection(filter(None, row)):
                continue
        if places := places or (roles.guess(row) if is_first else None):
            return number, places
    return None


def below_header(sheet: Sheet, number: int, notes: Notes) -> Sheet:
    *titles, header = sheet.first_rows(number + 1)
    for line, row in zip(sheet.cells.index, titles, strict=False):
        if len(_filled(row)) == len(_filled(header)):
            raise sheet.error(
                line,
                'this could be a title or data, since a header follows. '
                'Delete it, or move the header to the top',
            )
    notes.dropped['title rows'] += number
    return sheet.below(number)


def widest_row(sheet: Sheet) -> int:
    r"""The number of the row that is the header, if any is. A title is short,
    and other rows may have gaps."""
    sizes = [len(_filled(row)) for row in sheet.first_rows(MAX_TITLE_ROWS + 1)]
    titles = itertools.takewhile(lambda n: n <= max(1, max(sizes) / 2), sizes)
    return len(list(titles)) % max(1, len(sizes))


def header_of(sheet: Sheet) -> list[str]:
    r"""The row that is the header, if any is."""
    if sheet.header is not None or sheet.cells.empty:
        return sheet.header or []
    return sheet.first_rows(1 + widest_row(sheet))[-1]


def headed(sheet: Sheet, notes: Notes) -> Sheet:
    if sheet.header is not None or sheet.cells.empty:
        return sheet
    return below_header(sheet, widest_row(sheet), notes)


def _filled(row: Sequence[str]) -> tuple[int, ...]:
    return tuple(place for place, cell in enumerate(row) if cell)


def _by_column_names(sheet: Sheet, header: list[str], roles: Roles) -> Table:
    if not header:
        raise ValueError(f'{sheet.name} is empty')
    places, size = roles.find(header), len(roles.words)
    if len(places) < size != len(header):
        raise ValueError(
            f'{sheet.name}: expected {size} columns, or ones named '
            f'{roles.expected} (got {header[:20]}){_offer(roles, header)}'
        )
    is_named = roles is ENDS or 'relation' in places
    return Table(sheet, roles.completed(places, range(size)), is_named)


def _as_found(sheet: Sheet, roles: Roles, notes: Notes) -> Table:
    if found := find_header(sheet, roles):
        sheet = below_header(sheet, found[0], notes)
        is_named = roles is ENDS or 'relation' in roles.find(sheet.names)
        return Table(sheet, found[1], is_named)
    sheet, size = _below_titles(sheet, notes), len(roles.words)
    rows = sheet.first_rows(_SAMPLE_ROWS)
    patterns = Counter(map(_filled, rows))
    fitting = [p for p, _ in patterns.most_common() if len(p) == size]
    wider = sum(n for p, n in patterns.items() if len(p) > size)
    if wider > len(rows) / 2 or (wider and not fitting):
        first = rows[0][: 1 + max(map(max, patterns))]
        raise sheet.error(
            sheet.cells.index[0],
            f'there are {len(first)} columns, {sheet.how}, and no header '
            f'names {roles.expected} in {[c[:30] for c in first[:20]]}'
            + _offer(roles, first),
        )
    places = fitting[0] if fitting else range(size)
    return Table(sheet, dict(zip(roles.words, places, strict=True)), False)


def _below_titles(sheet: Sheet, notes: Notes) -> Sheet:
    r"""With no header to go by, only a lone cell is taken for a title."""
    sizes = [len(_filled(row)) for row in sheet.first_rows(MAX_TITLE_ROWS + 1)]
    count = next((i for i, size in enumerate(sizes) if size > 1), 0)
    notes.dropped['title rows'] += count
    return replace(sheet, cells=sheet.cells.iloc[count:])


def _offer(roles: Roles, first: Sequence[str]) -> str:
    if roles.may_lack_value:
        return f'. Give it the header {roles.expected}'
    skipped = ',_' * max(0, len(first) - len(roles.words))
    return (
        f'. Say which is which: by their order, as in --columns '
        f'head,relation,tail{skipped[:40]}, or by the header, as in '
        f'--columns head=NAME,relation=NAME,tail=NAME'
    )


def _as_told(
    sheet: Sheet, roles: Roles, notes: Notes, columns: str | Sequence[str]
) -> Table:
    wanted, is_in_order = _parsed(columns, roles)
    names = [name for name in wanted.values() if not name.isdecimal()]
    found = None
    if sheet.header is None and names:
        rows = sheet.first_rows(MAX_TITLE_ROWS + 1)
        has_names = [
            all(_place(n, r) is not None for n in names) for r in rows
        ]
        number = has_names.index(True) if any(has_names) else widest_row(sheet)
        sheet = below_header(sheet, number, notes) if rows else sheet
    elif sheet.header is None and (found := find_header(sheet, roles)):
        sheet = below_header(sheet, found[0], notes)
    elif sheet.header is None:
        sheet = _below_titles(sheet, notes)
        # A word above the numbers of a property shows a header.
        for name in wanted.keys() - {*roles.words, *OTHER_ROLES}:
            cells = [
                row[int(wanted[name]) - 1 :][:1] for row in sheet.first_rows(2)
            ]
            if [any(map(is_measure, cell)) for cell in cells] == [False, True]:
                sheet = below_header(sheet, 0, notes)
                break

    places, header = {}, sheet.header or []
    for role, name in wanted.items():
        place = int(name) - 1 if name.isdecimal() else _place(name, header)
        if place is None or place not in sheet.cells.columns:
            first = header or [*sheet.first_rows(1), []][0]
            raise ValueError(
                f'{sheet.name} has no column {name!r} for --columns. It is '
                f'read as {sheet.how}, and starts with {first[:20]}'
            )
        places[role] = place
    if len(set(places.values())) < len(places):
        raise ValueError('--columns gives one column two roles')
    usual = found[1] if found and is_in_order else {}
    if (
        set(usual.values()) <= {*places.values()}
        and usual.items() - places.items()
    ):
        raise ValueError(
            f'The header of {sheet.name} has another order than --columns. '
            f'To overrule it, write head=NAME,relation=NAME,tail=NAME'
        )
    return Table(sheet, places, True)


def _place(name: str, header: list[str]) -> int | None:
    if name in header:
        return header.index(name)
    words = list(map(word_of, header))
    return words.index(word_of(name)) if word_of(name) in words else None


def column_items(columns: str | Sequence[str]) -> list[str]:
    items = columns.split(',') if isinstance(columns, str) else columns
    return [str(item).strip() for item in items]


def is_ordered(items: Sequence[str]) -> bool:
    words = {item.lower() for item in items}
    return bool(words & {'head', 'subject'} and words & {'tail', 'object'})


def _parsed(
    columns: str | Sequence[str], roles: Roles
) -> tuple[dict[str, str], bool]:
    r"""Returns each role's header name or number, and whether the roles were
    listed in the order of the columns."""
    items = column_items(columns)
    known = {name: name for name in (*roles.words, *OTHER_ROLES)}
    known |= {'subject': 'head', 'predicate': 'relation', 'object': 'tail'}
    is_in_order = is_ordered(items)
    if is_in_order:  # Any other word names a property of the edges.
        listed = [
            (n, str(i)) for i, n in enumerate(items, 1) if n not in ('_', '')
        ]
        pairs = [
            (n.lower() if n.lower() in known else n, i) for n, i in listed
        ]
        known = {name: name for name, _ in pairs} | known
    elif all('=' in item for item in items):
        parts = (item.partition('=') for item in items)
        pairs = [(role.strip(), name.strip()) for role, _, name in parts]
    else:
        pairs = list(itertools.zip_longest(roles.words, items, fillvalue=''))
    wanted = {known.get(role, ''): name for role, name in pairs if name}
    is_whole = wanted.keys() >= roles.words.keys()
    if '' in wanted or len(wanted) < len(pairs) or not is_whole:
        raise ValueError(
            f'--columns must give {roles.expected} once each, as in '
            f'head,tail,_,relation or head=NAME,relation=NAME,tail=NAME. It '
            f'may add {", ".join(OTHER_ROLES)} (got {",".join(items)!r})'
        )
    return wanted, is_in_order


def _checked(table: Table, roles: Roles, notes: Notes, is_told: bool) -> Table:
    sheet, header = table.sheet, table.sheet.header
    is_filled = filled(sheet.cells)
    *needed, last = (table.places[role] for role in roles.words)
    is_faulty = ~is_filled[:, needed].all(axis=1)
    if not roles.may_lack_value:
        is_faulty |= ~is_filled[:, last]
    # A cell outside the table's columns means that a row has shifted.
    allowed = {
        *table.places.values(),
        *([0, *_filled(header)] if header else ()),
    }
    if is_told and header is None:
        most = np.bincount(is_filled.shape[1] - is_filled[:, ::-1].argmax(1))
        width = max(most.argmax() if len(most) else 0, 1 + max(allowed))
        skipped = set(range(width)) - allowed
        notes.unread += [f'column {i + 1} of {sheet.title}' for i in skipped]
        allowed |= skipped
    is_faulty |= np.delete(is_filled, list(allowed), axis=1).any(axis=1)
    if is_faulty.any():
        raise _misfit(
            table, roles, int(is_faulty.argmax()), bool(is_faulty.all())
        )
    is_empty = ~is_filled[:, last]
    notes.dropped[f'rows with an empty {[*roles.words][-1]}'] += int(
        is_empty.sum()
    )
    cells = without(sheet.cells, is_empty)
    return table._replace(sheet=replace(sheet, cells=cells))


def _misfit(
    table: Table, roles: Roles, row: int, is_usual: bool
) -> ValueError:
    sheet = table.sheet
    line, cells = sheet.cells.index[row], sheet.cells.iloc[row].tolist()
    if sheet.separator is None:
        cause = 'a value is missing'
        if sheet.name == FRAME:
            cause += (
                '. If pandas took a name such as NA for one, read the file '
                'with dtype=str and keep_default_na=False'
            )
        return sheet.error(line, cause)
    count, text = len(_filled(cells)), sheet.separator.join(cells)
    gaps = [table.places[r] for r in roles.words if not cells[table.places[r]]]
    advice = 'Fill in or delete the row'
    if count > len(_filled(sheet.header or [*roles.words])):
        advice = 'Put quotes around a name that holds the separator'
    elif is_usual and count == 1:
        advice = 'Name the separator with --separator'
    elif is_usual:
        advice = 'The table seems to lack a column'
        advice += '. For edges of one kind, pass --columns head,tail' * (
            roles is TRIPLES
        )
    elif sheet.header and table.others and gaps:
        if roles is TRIPLES and len(gaps) == len(roles.words):
            advice += (
                '. If such rows are nodes, name the columns as Neo4j does: '
                '_id, _labels, _start, _end and _type'
            )
        return sheet.error(
            line, f'the column {sheet.header[gaps[0]]!r} is empty. {advice}'
        )
    noun = 'cell' if count == 1 else 'cells'
    return sheet.error(
        line,
        f'expected {roles.expected}, {sheet.how}, but found {count} filled '
        f'{noun} in {text.rstrip(sheet.separator)[:80]!r}. {advice}',
    )
