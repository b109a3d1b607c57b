r"""Proposes a schema for tables that follow no standard, or for a database."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ...query import is_in
from ._columns import without_nulls
from ._keys import are_distinct, joined_key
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
    if is_link and all((without_nulls(sheet, n) != '').all() for n in linking):
        name = re.sub('[- ]', '_', table)
        head, tail = links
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
    return [
        a
        if short.count(a) == 1
        else b
        if full.count(b) == 1
        else f'{b}_{link.to}'
        for a, b, link in zip(short, full, links, strict=True)
    ]


def propose(sheets: Mapping[str, Sheet]) -> Schema:
    schema = Schema(
        skip=[t for t, sheet in sheets.items() if not any(sheet.names)]
    )
    sheets = {t: sheet for t, sheet in sheets.items() if t not in schema.skip}
    ends = {table: _ends(table, sheet) for table, sheet in sheets.items()}
    # The columns that tell a table's rows apart, the likeliest key first.
    unique = {
        t: _unique(t, sheet) for t, sheet in sheets.items() if not ends[t]
    }
    finder = _Finder(sheets, unique)
    found = {table: Keys() for table in sheets}
    for table, sheet in sheets.items():
        keys = found[table]
        for name in ends[table] or filter(None, sheet.names):
            finder.add_link(table, name, keys, is_end=bool(ends[table]))
    targets = [
        link for keys in found.values() for link in keys.links if link.to
    ]
    for table, columns in unique.items():
        asked = [link.on[0] for link in targets if link.to == table]
        linking = [link.column[0] for link in found[table].links]
        choices = [[name] for name in [*asked, *columns[:1]]] + [linking]
        is_pair = (
            len(linking) == 2
            and not asked
            and not (
                columns
                and _ID.search(columns[0])
                and columns[0] not in linking
            )
        )
        found[table].key = (
            []
            if is_pair
            else next((c for c in choices if is_key(sheets[table], c)), [])
        )
    for link in targets:
        link.on = [] if link.on == found[link.to].key else link.on

    for table, sheet in sheets.items():
        is_target = any(link.to == table for link in targets)
        entry = entry_of(table, sheet, found[table], is_target)
        if ends[table]:
            entry = _edges(table, sheet, found[table])
        elif isinstance(entry, Edges):
            key = [*entry.head.column, *entry.tail.column]
            entry.key = key if is_key(sheet, key) else entry.key
        else:
            marked = marked_roles(sheet.names).get('class', [''])[0]
            is_mixed = not kind_of(table) or re.search('(?i)entit', table)
            entry.class_column = marked or (
                class_column(sheet) if is_mixed else ''
            )
            entry.class_ = None if entry.class_column else table
        prefix = re.match(
            r'\w+\.', os.path.commonprefix([*filter(None, sheet.names)])
        )
        entry.rename |= {
            n: n[prefix.end() :] for n in sheet.names if n and prefix
        }
        schema.add(entry)
    return schema


def _ends(table: str, sheet: Sheet) -> list[str]:
    r"""The head's and the tail's column, if a header tells them: by its words,
    or as ``x_id`` and ``y_id`` do."""
    names, marked = sheet.names, marked_roles(sheet.names)
    places = TRIPLES.find(without_letters(names))
    ends = [names[places[end]] for end in ('head', 'tail') if end in places]
    if 'head' in marked:
        ends = marked['head'][:1] + marked['tail'][:1]
    elif len(ends) < 2:
        ends = [n for n in names if re.fullmatch(r'(?i)[a-z][._](id|key)', n)]
    is_filled = all((without_nulls(sheet, name) != '').all() for name in ends)
    is_thing = {'id', 'name'} <= {*map(word_of, names)} and not marked
    return ends if len(ends) == 2 and is_filled and not is_thing else []


def _unique(table: str, sheet: Sheet) -> list[str]:
    names = [name for name in sheet.names if name]
    likely = [n for n in names if _ID.search(n) and _is_own(n, table)]
    likely += names[:1] + first_of('name title', names)
    return [name for name in dict.fromkeys(likely) if is_key(sheet, [name])]


def _stem(name: str) -> str:
    word = word_of(_ID.sub('', re.sub(r'^\w\.', '', name)))
    return re.sub('(ies|y|e?s|e)$', '', word)


def _is_own(column: str, table: str) -> bool:
    return _stem(column) in ('', _stem(table))


class _Finder:
    def __init__(
        self, sheets: Mapping[str, Sheet], unique: Mapping[str, list[str]]
    ) -> None:
        self.sheets = sheets
        self.keys = [
            (t, name) for t, names in unique.items() for name in names
        ]

    def add_link(
        self, table: str, name: str, keys: Keys, is_end: bool
    ) -> None:
        r"""Many columns hold small numbers, so those refer to a table only if
        a name says so too. The other tables that fit are remarked on."""
        cells = without_nulls(self.sheets[table], name)
        cells = pd.Series(cells[cells != ''].unique()[:_SAMPLE])
        is_telling = (
            not cells.str.fullmatch(r'-?[\d.]+').all() and len(cells) > 2
        )
        fitting: list[tuple[float, Link]] = []
        for other, key in self.keys if len(cells) else ():
            if (other, key) == (table, name) or (
                (table, name) in self.keys and _is_own(name, table)
            ):
                continue
            if is_in(cells, self.sheets[other][key]).mean() >= _SHARE:
                stem, target = _stem(name), _stem(other)
                score = float(is_end or is_telling)
                score += 2 * (
                    bool(stem) and (stem == _stem(key) or target in stem)
                )
                score += len(
                    os.path.commonprefix([stem, target])
                ) >= 4 and name.lower().endswith(('id', 'via', 'by'))
                score += 0.5 * (other == table)
                if (
                    is_end
                ):  # A table such as Eats_Bird_Fish names them in order.
                    words = [
                        w
                        for w in map(_stem, re.split(r'[\W_]', table))
                        if any(w == _stem(t) for t, _ in self.keys)
                    ]
                    score += 2 * (
                        target in (words[-1:] if keys.links else words[:1])
                    )
                    score -= 0.1 * any(link.to == other for link in keys.links)
                fitting.append(
                    (score, Link(column=[name], to=other, on=[key]))
                )
        fitting.sort(key=lambda pair: -pair[0])
        if fitting and fitting[0][0] >= 0.9:
            (best, link), *others = fitting
            keys.links.append(link)
            if rivals := {
                x.to for score, x in others if score > best - 0.5
            } - {link.to}:
                keys.remarks.append(
                    f'Check: {name!r} fits {sorted(rivals)} too.'
                )
        elif is_end:
            keys.links.append(Link(column=[name]))
        elif fitting and (
            _ID.search(name)
            or re.search('(?i)(to|by|via|of|manager|parent|owner|boss)$', name)
        ):
            link = fitting[0][1]
            keys.remarks.append(
                f'references.{setting(name, {"column": name, "to": link.to})}'
            )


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
    relation = '_'.join(w for w in words if _stem(w) not in named) or kind_of(
        table
    )
    entry = edges_entry(table, sheet, roles, relation or 'edge')
    entry.head, entry.tail, entry.remarks = head, tail, keys.remarks
    for link in [link for link in keys.links if not link.to]:
        stem = word_of(_ID.sub('', link.column[0]))
        link.to_column = ''.join(first_of(f'{stem}type {stem}kind', others))
        link.label = ''.join(first_of(f'{stem}name {stem}label', others))
    for name, role in denials(entry, sheet)[:1]:
        setattr(entry, role, name)
        entry.remarks.append(f'Check: without {role}, every row is kept.')
    return entry
