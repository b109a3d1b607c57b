r"""Tables of nodes and edges, with the headers of Neo4j's import tool, of its
APOC export, or of Gremlin's loaders, or with plain ones."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...query import (
    BOOLEAN,
    FACT_VALUE_COLUMNS,
    RDF,
    STRING,
    TEXT,
    XSD,
    joined,
)
from ._annotations import check_columns, column_values, header_of
from ._facts import typed
from ._notes import Notes
from ._options import Options
from ._roles import TRIPLES, Places, word_of
from ._sheet import ITEMS, Sheet
from ._statements import Statements
from ._table import below_header, widest_row
from ._text import unpacked_name

_MARKS = {
    'id': r'.*:ID|~id|_id',
    'class': r'.*:LABEL|~label|_labels',
    'head': r'.*:START_ID|~from|_start|_from',
    'tail': r'.*:END_ID|~to|_end|_to',
    'relation': r'.*:TYPE|_type',
}
_PLAIN = {
    'id': 'id nodeid vertexid key identifier node entity {stem}id name',
    'class': 'labels nodetype nodelabel type class kind category label',
}
_SUFFIX = r'(?:\((?P<space>[^)]*)\))?(?:\{.*\})?'
_PROPERTY = re.compile(
    r'(?P<name>.+):(?P<type>byte|short|int|long|float|double|bool|boolean|char'
    r'|string|(local)?(date|time|datetime)|duration|point|ignore)'
    r'(\(\w+\))?(?P<list>\[\])?(\{.*\})?',
    re.IGNORECASE,
)
_DATATYPES = {
    **dict.fromkeys(('byte', 'short', 'int', 'long'), XSD + 'integer'),
    **dict.fromkeys(('float', 'double'), XSD + 'double'),
    **dict.fromkeys(('bool', 'boolean'), BOOLEAN),
    **dict.fromkeys(('date', 'datetime', 'localdatetime'), ''),
}
_FILE_WORDS = re.compile(
    r'(?<![a-z])(nodes?|vertex|vertices|edges?|rel(ationship)?s?|links?|header'
    r'|part[-_]?\d*)(?![a-z])|[-_.]\d+$',
    re.IGNORECASE,
)
_NAMES = ('label', 'displayname', 'fullname', 'name', 'title')
_MAX_LABEL = 80


class Part(NamedTuple):
    r"""The nodes or the edges of one file."""

    sheet: Sheet
    places: Places

    @property
    def is_edges(self) -> bool:
        return 'head' in self.places

    @property
    def header(self) -> list[str]:
        return self.sheet.header or []

    def column(self, role: str, default: str = '') -> pd.Series:
        cells = self.sheet.cells
        if role in self.places:
            return cells[self.places[role]]
        return pd.Series(default, cells.index, TEXT)

    def space(self, role: str) -> str:
        match = re.search(
            f'ID{_SUFFIX}$', self.header[self.places[role]], re.I
        )
        return (match and match['space']) or ''


def marked_places(header: Sequence[str]) -> Places:
    places = {
        role: place
        for role, mark in _MARKS.items()
        for place, cell in enumerate(header)
        if re.fullmatch(f'(?:{mark}){_SUFFIX}', cell, re.IGNORECASE)
    }
    return (
        places if {'head', 'tail'} <= places.keys() or 'id' in places else {}
    )


def parts_of(sheet: Sheet, notes: Notes) -> list[Part]:
    r"""Returns nothing for a sheet of neither nodes nor edges."""
    header = header_of(sheet)
    places = marked_places(header) or _plain_places(header, _kind(sheet))
    if not places:
        return []
    if sheet.header is None:
        sheet = below_header(sheet, widest_row(sheet), notes)
    if not {'head', 'tail'} <= places.keys():
        return [Part(sheet, {r: places[r] for r in _PLAIN if r in places})]
    if 'relation' not in places and 'class' in places:
        places['relation'] = places.pop('class')
    of_edges = {role: places[role] for role in TRIPLES.words if role in places}
    if not {'id', 'class'} <= places.keys():
        return [Part(sheet, of_edges)]
    is_edge = sheet.cells[places['head']] != ''
    return [
        Part(replace(sheet, cells=sheet.cells[rows]), own)
        for rows, own in (
            (~is_edge, {role: places[role] for role in _PLAIN}),
            (is_edge, of_edges),
        )
    ]


def _plain_places(header: Sequence[str], kind: str) -> Places:
    places = TRIPLES.find([cell * (len(cell) > 1) for cell in header])
    words = list(map(word_of, header))
    if {'head', 'tail'} <= places.keys():
        # A node may have a start and an end, or a source and a subject.
        is_late = max(places['head'], places['tail']) > 3
        if not ('id' in words and is_late):
            return places
    places, stem = {}, word_of(kind).removesuffix('s')
    for role, options in _PLAIN.items():
        found = [w for w in options.format(stem=stem).split() if w in words]
        if found:
            places[role] = words.index(found[0])
    return places if 'id' in places else {}


def _kind(sheet: Sheet) -> str:
    r"""What a file's name says its nodes or edges are."""
    stem = unpacked_name(Path(sheet.name)).stem
    return _FILE_WORDS.sub('', stem).strip('-_. ')


def read_property_graph(
    parts: Sequence[Part], options: Options, notes: Notes
) -> Statements:
    parts = [_with_labels_apart(part) for part in parts]
    nodes = [part for part in parts if not part.is_edges]
    edges = [part for part in parts if part.is_edges]
    for part in parts:
        needed = [i for role, i in part.places.items() if role != 'class']
        check_columns(part.sheet, needed)
    notes.has_typed_names = True
    uses_spaces = _needs_spaces(parts, options.known)

    def names(part: Part, role: str) -> pd.Series:
        space = part.space(role) if uses_spaces else ''
        return typed(part.column('space', space), part.column(role))

    links, fact_values = [], []
    for part in edges:
        relation = part.column('relation', _kind(part.sheet) or 'edge')
        ends = {end: names(part, end) for end in ('head', 'tail')}
        links.append(pd.DataFrame(ends).assign(relation=relation))
        fact_values.append(_properties(part, links[-1], options, notes))
    ids = [names(part, 'id') for part in nodes]
    taken = {name for own in ids for name in own.tolist()}
    _check_ends(links, taken, options.known, notes)

    values = []
    labels: dict[str, str] = {}
    for part, own in zip(nodes, ids, strict=True):
        values.append(
            _properties(part, own.to_frame('entity'), options, notes)
        )
        classes = _classes(part, own, taken)
        labels |= _labels(values[-1], classes)
        links.append(classes)
    facts = pd.concat(links).astype(TEXT)
    columns = [facts[role] for role in TRIPLES.words]
    statements = Statements.of({'train': columns}, ids)
    statements.values, statements.labels = joined(values), labels
    statements.fact_values = joined(fact_values, FACT_VALUE_COLUMNS)
    _report(nodes, edges, len(taken), len(statements.fact_values), notes)
    return statements


def _with_labels_apart(part: Part) -> Part:
    r"""A plain column ``label`` holds classes only if its values recur."""
    place = part.places.get('class')
    if (
        place is None
        or word_of(part.header[place]) != part.header[place].lower()
    ):
        return part
    column = part.column('class')
    if part.header[place].lower() != 'label' or 2 * column.nunique() <= len(
        column
    ):
        return part
    has_name = {'name', 'title'} & set(map(word_of, part.header))
    return (
        part if has_name else part._replace(places={'id': part.places['id']})
    )


def _needs_spaces(parts: Sequence[Part], known: Container[str]) -> bool:
    r"""Neo4j's ids are unique within their space, such as ``:ID(Film)``."""
    owners: dict[str, tuple[str, Part]] = {}
    is_needed = False
    for part in parts:
        for role in {'id', 'head', 'tail'} & part.places.keys():
            space, is_plain = part.space(role), not marked_places(part.header)
            is_own = is_plain and role == 'id'
            for name in part.column(role).unique() if space or is_own else ():
                other_space, other = owners.setdefault(name, (space, part))
                is_needed |= other_space != space or f'{space}:{name}' in known
                if is_own and other is not part:
                    raise ValueError(
                        f'{other.sheet.name} and {part.sheet.title} both have '
                        f'a node {name!r}. Make the ids unique, or give each '
                        f'kind its own space with headers such as :ID(Film) '
                        f'and :END_ID(Film)'
                    )
    return is_needed


def _properties(
    part: Part, owners: pd.DataFrame, options: Options, notes: Notes
) -> pd.DataFrame:
    columns = {}
    for place, cell in enumerate(part.header):
        has_role = place in part.places.values()
        if named_id := re.fullmatch(f'(.+):ID{_SUFFIX}', cell, re.IGNORECASE):
            columns[place] = named_id[1], STRING, ITEMS
        elif has_role or not cell or (part.sheet.cells[place] == '').all():
            continue
        elif cell.lower().endswith(':ignore'):
            notes.unread.append(f'the column {cell!r} of {part.sheet.title}')
        elif match := _PROPERTY.fullmatch(cell):
            datatype = _DATATYPES.get(match['type'].lower(), STRING)
            between = ITEMS + ';' * bool(match['list'])
            columns[place] = match['name'], datatype, between
        else:
            columns[place] = cell.removeprefix('~'), '', ITEMS
    return column_values(part.sheet, owners, columns, options, notes)


def _classes(part: Part, ids: pd.Series, taken: set[str]) -> pd.DataFrame:
    is_marked = marked_places(part.header)
    cells = part.column('class', '' if is_marked else _kind(part.sheet))

    def listed(text: str) -> list[str]:
        between = ':' if text.startswith(':') else f'[;{ITEMS}]'
        names = filter(None, map(str.strip, re.split(between, text)))
        return [f'{n} (class)' if n in taken else n for n in names]

    lists = {text: listed(text) for text in cells.unique()}
    tails: Any = [lists[text] for text in cells.tolist()]
    facts = ids.to_frame('head').assign(relation=RDF + 'type', tail=tails)
    return facts.explode('tail').dropna()


def _labels(values: pd.DataFrame, classes: pd.DataFrame) -> dict[str, str]:
    r"""A node's name and surname, its title, or else the first short text that
    tells the nodes of its class apart."""
    texts = values[values['datatype'] == STRING]
    kinds = classes.drop_duplicates('head').set_index('head')['tail']
    labels: dict[str, str] = {}
    for _, own in texts.groupby(
        texts['entity'].map(kinds).astype(TEXT).fillna('')
    ):
        own = own.drop_duplicates(['entity', 'attribute'])
        columns = {
            word_of(str(name)): rows.set_index('entity')['value']
            for name, rows in own.groupby('attribute', sort=False)
        }
        first = columns.get('firstname', columns.get('name'))
        last = columns.get('lastname', columns.get('surname'))
        if first is not None and last is not None:
            columns.setdefault('fullname', (first + ' ' + last).dropna())
        size = own['entity'].nunique()
        telling = [
            column
            for name, column in columns.items()
            if column.nunique() >= 0.9 * size
            and column.str.len().mean() <= _MAX_LABEL
            and not name.endswith('id')
        ]
        named = [columns[name] for name in _NAMES if name in columns]
        for column in reversed(named or telling[:1]):
            labels.update(zip(column.index, column.tolist(), strict=True))
    return labels


def _check_ends(
    links: Sequence[pd.DataFrame],
    nodes: set[str],
    known: Container[str],
    notes: Notes,
) -> None:
    ends = {
        n for own in links for e in ('head', 'tail') for n in own[e].unique()
    }
    loose = sorted(name for name in ends - nodes if name not in known)
    if nodes and loose and len(loose) == len(ends) and not known:
        raise ValueError(
            f'No edge starts or ends at a node: their ids are like '
            f"{loose[0][:60]!r}, and the nodes' like {min(nodes)[:60]!r}"
        )
    if nodes and loose:
        notes.doubts.append(
            f'{len(loose):,} of the {len(ends):,} ends of edges, such as '
            f'{loose[0][:60]!r}, are in no table of nodes. They are kept, '
            f'without properties'
        )


def _report(
    nodes: Sequence[Part],
    edges: Sequence[Part],
    num_nodes: int,
    num_fact_values: int,
    notes: Notes,
) -> None:
    num_edges = sum(len(part.sheet.cells) for part in edges)
    text = f'{num_nodes:,} nodes and {num_edges:,} edges'
    if nodes:
        text += '; the labels of nodes are entities too, linked by rdf:type'
    if num_fact_values:
        text += (
            f'; {num_fact_values:,} values of edges are kept, but neither '
            f'queried nor learned from'
        )
    notes.read['property graph'] = text
    lines: dict[str, list[str]] = {}
    for part in (*nodes, *edges):
        kind = 'edges' if part.is_edges else 'nodes'
        text = f'{len(part.sheet.cells):,} {kind}'
        if not marked_places(part.header):
            roles = (
                f'{r} from {part.header[i]!r}' for r, i in part.places.items()
            )
            text += f'; {", ".join(roles)}'
        lines.setdefault(part.sheet.title, []).append(text)
    notes.read |= {title: ' and '.join(own) for title, own in lines.items()}
