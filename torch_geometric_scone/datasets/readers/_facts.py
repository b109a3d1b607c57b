r"""Tables of head, relation and tail, and the signs that one is misread."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...query import CLASS_RELATIONS, is_in, joined
from ._annotations import kgtk_values
from ._columns import value_columns
from ._follow import follow
from ._layouts import denials, edges_entry
from ._notes import Notes
from ._options import Options
from ._roles import (
    ENDS,
    REMARKS,
    TRIPLES,
    Roles,
    stem_of,
    without_letters,
    word_of,
)
from ._schema import Edges, Nodes, Part
from ._sheet import FRAME, Sheet, without
from ._statements import Statements, best_labels
from ._table import (
    Table,
    arrange,
    column_items,
    find_header,
    header_of,
    is_ordered,
)
from ._values import is_measure

# From this many facts, a first row of names seen nowhere else is suspect.
_ENOUGH_TO_DOUBT = 10
_FEW_RELATIONS = 3
_MEMBERS = 3  # The least size of a usual class.


def read_facts(
    sheets: Mapping[str, Sheet], options: Options, notes: Notes
) -> Statements:
    r"""Takes a sheet for each split."""
    notes.has_typed_names = True
    tables: dict[str, Table] = {}
    values, parts = [], []
    for split, sheet in sheets.items():
        table = _fact_table(sheet, options, notes)
        first = tables.get('train', table)
        if table.sheet.header is None and {*first.places.values()} == {
            *table.places.values()
        }:
            table = table._replace(
                places=first.places, is_named=first.is_named
            )
        if [*map(word_of, _names(table))] == ['node1', 'label', 'node2']:
            is_value, texts = kgtk_values(*map(table.column, TRIPLES.words))
            cells = without(table.sheet.cells, is_value)
            table = table._replace(sheet=replace(table.sheet, cells=cells))
            values.append(texts)
        tables[split] = table
    for split, table in _with_types(tables, options).items():
        parts.append(_part(table, split, options, notes))
        if options.columns is None:
            _check_truth(table, parts[-1], notes)
    for texts in values:
        sheet = Sheet('', texts[['entity']].set_axis([0], axis=1), ['id'])
        parts.append(Part(Nodes.bare('id'), sheet))
    statements = follow(parts, options, notes)
    if values:
        statements.values = joined(values)
        statements.labels = best_labels(statements.values, ['label'])

    for split, table in tables.items():
        if table.sheet.header is None and 'relation' in table.places:
            _check_first_row(statements, split, table, notes)
    unnamed = [table for table in tables.values() if not table.is_named]
    statements.is_doubtful = bool(unnamed)
    if unnamed and not options.known:
        _check_order(statements, unnamed[0].sheet, notes)
        _check_direction(statements, unnamed[0].sheet, notes)
    return statements


def listed_facts(sheet: Sheet, options: Options) -> list[tuple[str, ...]]:
    r"""The names in every row, whatever its other columns say."""
    tables = _with_types({'': _fact_table(sheet, options, Notes())}, options)
    entry, sheet = _part(tables[''], 'train', options, Notes())
    entry = entry.model_copy(
        update={'truth': '', 'negated': '', 'undirected': False}
    )
    entry.skip = [*entry.skip, *value_columns(entry, sheet)]
    found = follow([Part(entry, sheet)], options, Notes())
    names, rows = found.entities, found.facts['train'].tolist()
    return [(names[h], found.relations[r // 2], names[t]) for h, r, t in rows]


def _fact_table(sheet: Sheet, options: Options, notes: Notes) -> Table:
    table = arrange(sheet, _roles_in(sheet, options), notes, options.columns)
    if options.columns is None and table.others and 'relation' in table.places:
        return _with_true_head(table)
    return table


def _roles_in(sheet: Sheet, options: Options) -> Roles:
    r"""An edge list has no relation. A third column of text is taken for
    one."""
    if options.columns is not None:
        roles = [
            item.partition('=')[0] for item in column_items(options.columns)
        ]
        has_relation = {'relation', 'predicate'} & {*map(str.lower, roles)}
        return ENDS if is_ordered(roles) and not has_relation else TRIPLES
    header, last = header_of(sheet), sheet.cells.iloc[-20:]
    if sheet.header is None and (found := find_header(sheet, ENDS)):
        header = sheet.first_rows(found[0] + 1)[-1]
    places = TRIPLES.find(without_letters(header))
    others = [
        i for i, n in enumerate(header) if n and i not in places.values()
    ]
    if places.keys() == ENDS.words.keys():
        if len(others) != 1 or REMARKS.match(header[others[0]]):
            return ENDS
        cells = [c for c in last[others[0]].tolist() if c not in ('', *header)]
        return (
            ENDS if 2 * sum(map(is_measure, cells)) >= len(cells) else TRIPLES
        )
    # Without a header, two columns are edges if they share names.
    is_pairs = sheet.header is None and others == [0, 1] and not places
    if is_pairs and not options.known and (last[2] == '').all():
        is_fact = sheet.cells.iloc[1:].isin(header[:2]).any(axis=None)
        are_linked = is_in(sheet.cells[0], sheet.cells[1]).any()
        if are_linked and (is_fact or header[0].isdecimal()):
            return ENDS
    return TRIPLES


def _part(table: Table, split: Any, options: Options, notes: Notes) -> Part:
    r"""Other columns are the edges' properties, unless --columns skips
    them."""
    sheet, places = table.sheet, table.places
    is_told = options.columns is not None
    skips = is_told and is_ordered(column_items(options.columns or ''))
    header = sheet.header
    if header is None or skips:
        named: dict[Any, str] = {place: role for role, place in places.items()}
        header = [named.get(place, '') for place in sheet.cells.columns]
    cells = sheet.cells.assign()
    for place in [i for i, name in enumerate(header) if not name]:
        cells[place] = ''
    is_result = all(name.startswith('?') for name in _names(table) or [''])
    if 'relation' in places and _are_bracketed(table.column('relation')).all():
        if is_result and not _are_bracketed(table.column('tail')).all():
            raise ValueError(
                f'{sheet.name} is a SPARQL result that was saved anew, so its '
                f'values cannot be told from names. Use the TSV as it came'
            )
        for role in TRIPLES.words:  # As YAGO writes names.
            names = table.column(role)
            cells[places[role]] = names.mask(
                _are_bracketed(names), names.str.slice(1, -1)
            )
    sheet = replace(sheet, cells=cells, header=header)
    column = {role: sheet.names[place] for role, place in places.items()}
    roles = {role: [column[role]] for role in TRIPLES.words if role in column}
    entry = edges_entry(sheet.title, sheet, roles, options.relation or 'edge')
    if entry.relation and not options.relation:
        raise ValueError(
            f'{sheet.name} names no relation, and the graph has several: add '
            f'a column relation'
        )
    if is_told:
        entry.truth, entry.negated = (
            column.get('truth', ''),
            column.get('negated', ''),
        )
    entry.split, entry.is_facts = split, True
    if entry.relation_column:
        places = places | {
            'relation': sheet.names.index(entry.relation_column)
        }
    table._replace(places=places).report(notes, keeps_others=not skips)
    for end, link in zip(ENDS.words, entry.links, strict=True):
        link.to_column = column.get(f'{end}_type', '')
    return Part(entry, sheet)


def _are_bracketed(names: pd.Series) -> pd.Series:
    return names.str.startswith('<') & names.str.endswith('>')


def _names(table: Table) -> list[str]:
    header, places = table.sheet.header, table.places
    return [header[places[r]] for r in TRIPLES.words if header and r in places]


def _option(table: Table, **others: str) -> str:
    roles = [role for role in TRIPLES.words if role in table.places]
    named = dict(zip(roles, _names(table), strict=True)) | others
    text = ','.join(f'{role}={name}' for role, name in named.items())
    return f'--columns {shlex.quote(text)}'


def _with_true_head(table: Table) -> Table:
    r"""A ``source`` after the tail may say where a fact comes from."""
    head, relation, tail = (table.places[role] for role in TRIPLES.words)
    earlier = {
        i: n for i, n in table.others.items() if i < max(relation, tail)
    }
    name = _names(table)[0]
    if head < tail or stem_of(name) not in ('source', 'src') or not earlier:
        return table
    for place, other in earlier.items():
        if stem_of(other) in ('entity', 'node', 'item', 'name'):
            return table._replace(places=table.places | {'head': place})
    raise ValueError(
        f'{table.sheet.name}: {name!r} could be the head, or where a fact '
        f'comes from. Say which column is the head, as in '
        f'{_option(table, head=next(iter(earlier.values())))}'
    )


def _check_truth(table: Table, part: Part, notes: Notes) -> None:
    assert isinstance(part.entry, Edges)
    for is_likely in (True, False):
        for name, role in denials(part.entry, part.sheet, is_likely):
            text = (
                f'the column {name!r} may mark rows as false. To leave those '
                f'out, pass {_option(table, **{role: name})}, and to keep '
                f'every row, {_option(table)}'
            )
            if is_likely:
                raise ValueError(f'{table.sheet.name}: {text}')
            notes.doubts.append(f'In {table.sheet.title}, {text}')


def _with_types(
    tables: Mapping[str, Table], options: Options
) -> Mapping[str, Table]:
    r"""Ids may be numbered for each type, so that two things share one."""
    found, pairs = {}, []
    for split, table in tables.items():
        names = _names(table)
        places = {
            f'{end}_type': place
            for end, name in zip(
                ENDS.words, names[:1] + names[-1:], strict=False
            )
            for place, other in table.others.items()
            if re.fullmatch(
                f'{stem_of(name)}(type|kind|class)', word_of(other)
            )
        }
        if len(places) < len(ENDS.words):
            return tables
        found[split] = table = table._replace(places=table.places | places)
        for end in ENDS.words:
            typed_ids = {
                'kind': table.column(f'{end}_type'),
                'id': table.column(end),
            }
            pairs.append(pd.DataFrame(typed_ids).drop_duplicates())
    things = pd.concat(pairs).drop_duplicates()
    things = things[things['kind'] != '']
    if options.has_prefix(things['kind'].unique()):
        return found
    shared = things['id'][things['id'].duplicated()]
    if len(shared) > 0 and shared.str.isdecimal().all():
        return found
    if len(shared) == 0 or options.columns is not None:
        return tables
    header = table.sheet.header or []
    types = {role: header[place] for role, place in places.items()}
    raise ValueError(
        f'{table.sheet.name}: {shared.iloc[0]!r} has several types. If it '
        f'names several things, pass {_option(table, **types)}, and if it '
        f'names one, {_option(table)}'
    )


def _check_first_row(
    statements: Statements, split: str, table: Table, notes: Notes
) -> None:
    rows = statements.facts[split]
    # Among few rows, a query's variables stand out, and so does the only
    # relation that does not recur.
    kinds = table.column('relation')
    are_letters = (kinds.iloc[:3].str.len() == 1).tolist() == [
        True,
        False,
        False,
    ]
    is_enough = len(rows) >= max(
        _ENOUGH_TO_DOUBT, 2 * len(statements.relations)
    )
    if not (
        is_enough
        or are_letters
        or (
            len(rows) > 4
            and kinds.iloc[1:_ENOUGH_TO_DOUBT].duplicated(keep=False).all()
        )
    ):
        return
    head, relation, tail = rows[0]
    for name, facts in statements.facts.items():
        rest = facts[1:] if name == split else facts
        if relation in rest[:, 1] or np.isin(rest[:, ::2], [head, tail]).any():
            return
    cells = [table.column(role).iloc[0][:40] for role in TRIPLES.words]
    text = f'{", ".join(cells)!r} could be a header or a fact'
    advice = f'If it is a header, pass --columns {",".join(cells)!r}'
    if table.is_named:
        notes.doubts.append(f'{text}, and was read as a fact. {advice}')
        return
    raise table.sheet.error(
        table.sheet.cells.index[0],
        f'{text}, since none of its names recurs. {advice}, and if it is a '
        f'fact, --columns head,relation,tail. If the rows are things, name '
        f'the first column id',
    )


def _check_order(statements: Statements, sheet: Sheet, notes: Notes) -> None:
    relations, facts = statements.relations, statements.facts.values()
    is_head, is_tail = np.zeros((2, len(statements.entities)), bool)
    for rows in facts:
        is_head[rows[:, 0]] = is_tail[rows[:, 2]] = True
    num_heads, num_tails = int(is_head.sum()), int(is_tail.sum())
    num_both = (is_head & is_tail).sum()
    heads = [statements.entities[i] for i in np.flatnonzero(is_head)]
    cause, order = None, 'head,tail,relation'
    if relations and all(
        re.fullmatch(r'-?\d[\d.:/ T-]*', r) for r in relations
    ):
        cause = 'its relations are all numbers or dates'
    elif len(relations) <= _FEW_RELATIONS:
        return
    elif is_in(relations, heads).any() and all(
        is_measure(statements.entities[i]) for i in np.flatnonzero(is_tail)
    ):
        cause = 'its relations are heads too, and its tails are numbers'
        order = 'head,tail,weight'
    elif len(relations) > num_tails > 2 * num_both:
        cause = f'it has {len(relations):,} relations and {num_tails:,} tails'
    elif len(relations) > num_heads > 2 * num_both and _mostly_among(
        relations, statements.entities
    ):
        cause, order = 'most relations are tails too', 'relation,head,tail'
    if cause is not None:
        text = (
            f'{sheet.name} may not be in the order head, relation, tail: read '
            f'so, {cause}. Give the order, as in --columns {order} or '
            f'--columns head,relation,tail'
        )
        if sheet.name != FRAME:
            raise ValueError(text)
        notes.doubts.append(text)  # A program has chosen these columns.


def _check_direction(
    statements: Statements, sheet: Sheet, notes: Notes
) -> None:
    r"""Warns if classes outnumber their members, as they do when heads and
    tails are swapped."""
    rows = statements.facts['train']
    for name in CLASS_RELATIONS:
        if name not in statements.relations:
            continue
        members = rows[rows[:, 1] == statements.relations.index(name)]
        num_heads, num_tails = (len(np.unique(members[:, i])) for i in (0, 2))
        if num_tails > _MEMBERS * num_heads:
            head, tail = (statements.entities[i][:40] for i in members[0, ::2])
            return notes.doubts.append(
                f'{sheet.title} has more classes than things in them, as in '
                f'{f"{head} {name} {tail}"!r}. If its tails come first, pass '
                f'--columns tail,relation,head'
            )


def _mostly_among(names: Sequence[str], others: Sequence[str]) -> bool:
    return bool(is_in(names, others).mean() >= 0.5)
