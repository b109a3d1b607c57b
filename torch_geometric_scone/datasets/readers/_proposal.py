r"""Proposes a schema for tables that follow no standard, or for a database."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ...query import is_in
from ._columns import without_nulls
from ._keys import are_distinct, joined_key, key_cells
from ._layouts import (
    class_column,
    denials,
    edges_entry,
    first_of,
    kind_of,
    marked_roles,
)
from ._roles import TRIPLES, without_letters, word_of
from ._schema import Edges, Link, Nodes, Schema, setting
from ._sheet import Sheet

_ID = re.compile(
    r'(?i:(^|[\W_])(id|key|code|no|nr|number))$|(?<=[a-z])(ID|Id|Key|Code|No)$'
)
_POINTING = re.compile('(id|key|code|via|by|of|owner)$', re.IGNORECASE)
_UPWARD = re.compile('parent|manager|boss|supervisor|reports', re.IGNORECASE)
_SHARE = 0.9  # Of a column's values, so many must be keys that it refers to.
_SAMPLE = 10_000


@dataclass
class Keys:
    r"""A table's own key, and its references to others."""

    key: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def is_key(sheet: Sheet, columns: Sequence[str]) -> bool:
    are_filled = all((without_nulls(sheet, n) != '').all() for n in columns)
    return (
        bool(columns)
        and are_filled
        and are_distinct(joined_key(sheet, columns))
    )


def entry_of(
    table: str, sheet: Sheet, keys: Keys, is_target: bool
) -> Nodes | Edges:
    r"""A table gives edges if it only links two others: nothing refers to it,
    and it has no key of its own, or nothing but that beside the links."""
    key, links = keys.key, keys.links
    linking = {name for link in links for name in link.column}
    is_link = len(links) == 2 and not is_target
    is_link &= (
        not key or linking <= {*key} or {*sheet.names} <= linking | {*key}
    )
    is_gap = pd.DataFrame(
        {n: without_nulls(sheet, n) == '' for n in linking if is_link}
    ).any(axis=1)
    if is_gap.any():
        keys.remarks.append(
            f'Check: these would be edges, but {sheet.place(is_gap.idxmax())} '
            f'lacks an end.'
        )
    elif is_link:
        name = re.sub('[- ]', '_', table)
        # Whatever the order of its columns, order_details starts at orders.
        first = _stem(re.split(r'[\W_]|(?<=[a-z])(?=[A-Z])', table)[0])
        head, tail = sorted(links, key=lambda link: _stem(link.to) != first)
        return Edges(
            table=table,
            key=key,
            relation=name,
            head=head,
            tail=tail,
            remarks=keys.remarks,
        )
    references = dict(zip(_relation_names(links), links, strict=True))
    return Nodes(
        table=table, key=key, references=references, remarks=keys.remarks
    )


def _relation_names(links: Sequence[Link]) -> list[str]:
    r"""``customerID`` gives the relation ``customer``."""
    short = [
        (len(x.column) == 1 and _ID.sub('', x.column[0])) or x.to
        for x in links
    ]
    full = ['_'.join(link.column) for link in links]
    names = [
        b if short.count(a) > 1 else a
        for a, b in zip(short, full, strict=True)
    ]
    return [
        f'{n}_{x.to}' if names.count(n) > 1 else n
        for n, x in zip(names, links, strict=True)
    ]


def propose(sheets: Mapping[str, Sheet]) -> Schema:
    schema = Schema(skip=[t for t, s in sheets.items() if not any(s.names)])
    sheets = {t: sheet for t, sheet in sheets.items() if t not in schema.skip}
    ends = {table: _ends(sheet) for table, sheet in sheets.items()}
    unique = {t: _unique(t, s) for t, s in sheets.items() if not ends[t]}
    # The cells of each column that others may refer to.
    targets = {
        (t, n): key_cells(sheets[t], n) for t in unique for n in unique[t]
    }
    found = {t: _references(t, s, ends[t], targets) for t, s in sheets.items()}
    links = [link for keys in found.values() for link in keys.links if link.to]
    for table, columns in unique.items():
        asked = [link.on[0] for link in links if link.to == table]
        linking = [link.column[0] for link in found[table].links]
        # A table with two references has a key of its own only in an id.
        if len(linking) == 2:
            columns = [
                n for n in columns if _ID.search(n) and n not in linking
            ]
        choices = [*([name] for name in asked + columns), linking]
        found[table].key = next(
            (c for c in choices if is_key(sheets[table], c)), []
        )
    for link in links:
        link.on = [] if link.on == found[link.to].key else link.on

    for table, sheet in sheets.items():
        is_target = any(link.to == table for link in links)
        entry = entry_of(table, sheet, found[table], is_target)
        if ends[table]:
            entry = _edges(table, sheet, found[table])
        elif isinstance(entry, Nodes):
            entry.class_column = marked_roles(sheet.names).get('class', [''])[
                0
            ]
            if not kind_of(table) or table == 'entities':
                entry.class_column = class_column(sheet)
            entry.class_ = None if entry.class_column else table
        if all(
            name.startswith('a.') for name in sheet.names if name
        ):  # Kuzu's
            entry.rename = {name: name[2:] for name in sheet.names if name}
        schema.add(entry)
    return schema


def _ends(sheet: Sheet) -> list[str]:
    r"""The head's and the tail's column, if a header tells them: by its words,
    or as ``x_id`` and ``y_id`` do."""
    names, marked = sheet.names, marked_roles(sheet.names)
    places = TRIPLES.find(without_letters(names))
    ends = [names[places[end]] for end in ('head', 'tail') if end in places]
    if 'head' in marked:
        ends = marked['head'][:1] + marked['tail'][:1]
    elif len(ends) < 2:
        ends = [
            n
            for n in names
            if re.fullmatch(r'(?i)[a-z]_id|\w+\.id( \(2\))?', n)
        ]
    is_filled = all((without_nulls(sheet, name) != '').all() for name in ends)
    is_thing = {'id', 'name'} <= {*map(word_of, names)} and not marked
    return ends if len(ends) == 2 and is_filled and not is_thing else []


def _unique(table: str, sheet: Sheet) -> list[str]:
    r"""The columns that tell a table's rows apart, the likeliest key first."""
    names = [name for name in sheet.names if name]
    likely = [n for n in names if _ID.search(n) and _is_own(n, table)]
    likely += filter(None, [names[0], first_of('name title', names)])
    return [name for name in dict.fromkeys(likely) if is_key(sheet, [name])]


def _stem(name: str) -> str:
    r"""Alike for ``categories``, ``category`` and ``CategoryID``."""
    name = re.sub(r'^\w\.| \(2\)$|(_\d+)+$', '', name)
    return word_of(_ID.sub('', name)).rstrip('seiy')


def _is_own(column: str, table: str) -> bool:
    return _stem(column) in ('', _stem(table))


class _Evidence(NamedTuple):
    r"""What speaks for a reference beside its values, the weightiest first."""

    names_table: bool
    names_key: bool
    starts_alike: bool  # As shipVia and shippers do.
    is_expected: bool


def _references(
    table: str,
    sheet: Sheet,
    ends: list[str],
    targets: Mapping[tuple[str, str], pd.Series],
) -> Keys:
    r"""Many columns hold small numbers, so those refer to a table only if a
    name says so too. What else may be meant is remarked on."""
    keys, stems = Keys(), {_stem(other) for other, _ in targets}
    # A table such as Eats_Bird_Fish names its ends in order.
    named = [w for w in map(_stem, re.split(r'[\W_]', table)) if w in stems]
    for name in ends or filter(None, sheet.names):
        cells = key_cells(sheet, name)
        cells = pd.Series(cells[cells != ''].unique()[:_SAMPLE])
        if (not ends and len(cells) == 0) or (
            (table, name) in targets and _is_own(name, table)
        ):
            continue
        words, stem = named[-1:] if keys.links else named[:1], _stem(name)
        is_upward = bool(_UPWARD.search(name))
        fitting = {
            (other, key): _Evidence(
                bool(_stem(other))
                and _stem(other) in ([stem, *words] if ends else stem),
                stem == _stem(key) != '',
                len(stem) > 3
                and stem[:4] == _stem(other)[:4]
                and bool(_POINTING.search(name)),
                all(x.to != other for x in keys.links)
                if ends
                else is_upward == (other == table),
            )
            for (other, key), values in targets.items()
            if (other, key) != (table, name)
            and is_in(cells, values).sum() >= _SHARE * len(cells)
        }
        if not fitting:
            keys.links += [Link(column=[name])] if ends else []
            continue
        to, on = best = max(fitting, key=fitting.__getitem__)
        is_text = not cells.str.fullmatch(r'-?[\d.]+').all()
        is_sure = (
            ends or any(fitting[best][:3]) or (is_text and len(cells) > 2)
        )
        if is_sure:
            keys.links.append(Link(column=[name], to=to, on=[on]))
        elif is_text or is_upward or _POINTING.search(name):
            link = setting(name, {'column': name, 'to': to})
            keys.remarks.append(f'references.{link}')
        else:
            continue
        rivals = {
            t
            for (t, _), said in fitting.items()
            if said[:3] == fitting[best][:3]
        }
        if rivals := rivals - {to}:
            keys.remarks.append(f'Check: {name!r} fits {sorted(rivals)} too.')
    return keys


def _edges(table: str, sheet: Sheet, keys: Keys) -> Edges:
    head, tail = keys.links
    roles = marked_roles(sheet.names)
    roles |= {'head': head.column, 'tail': tail.column}
    others = [
        n
        for n in without_letters(sheet.names)
        if n not in head.column + tail.column
    ]
    if (place := TRIPLES.find(others).get('relation')) is not None and (
        sheet[others[place]] != ''
    ).all():
        roles.setdefault('relation', [others[place]])
    words = re.split('_', kind_of(table))
    named = {_stem(link.to) for link in keys.links}
    relation = '_'.join(
        w for w in words if _stem(w) not in named and not w.isdecimal()
    ) or kind_of(table)
    entry = edges_entry(table, sheet, roles, relation or 'edge')
    entry.head, entry.tail, entry.remarks = head, tail, keys.remarks
    for link in [link for link in keys.links if not link.to]:
        stem = word_of(_ID.sub('', link.column[0]))
        link.to_column = first_of(f'{stem}type {stem}kind', others)
        link.label = first_of(f'{stem}name {stem}label', others)
    for name, role in denials(entry, sheet)[:1]:
        setattr(entry, role, name)
        entry.remarks.append(f'Check: without {role}, every row is kept.')
    return entry
