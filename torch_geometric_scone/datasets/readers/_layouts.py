r"""The schemas of tables whose headers follow a standard: that of Neo4j's
import tool, of its APOC export, of Gremlin's loaders, of KGX, or plain
words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ._keys import joined_key, key_cells
from ._notes import Notes
from ._options import Options
from ._roles import FALSE, TRIPLES, TRUE, without_letters, word_of
from ._schema import Edges, Link, Misfit, Nodes, Part
from ._sheet import Sheet

_MARKS = {
    'id': r'.*:ID|~id|_id',
    'class': r'.*:LABEL|~label|_labels',
    'head': r'.*:START_ID|~from|_start(:id)?|_from',
    'tail': r'.*:END_ID|~to|_end(:id)?|_to',
    'relation': r'.*:TYPE|_type(:label)?',
}
# An id space, options, and the number of a repeated name.
_SUFFIX = r'(?:\((?P<space>[^)]*)\))?(?P<options>\{.*\})?(?: \(\d+\))?'
_PROPERTY = re.compile(
    r'(?P<name>.*):(?P<type>byte|short|int|long|float|double|bool|boolean|char'
    r'|string|(local)?(date|time|datetime)|duration|point|ignore|id)'
    rf'(?P<list>(\(\w+\))?\[\])?{_SUFFIX}',
    re.IGNORECASE,
)
_TYPES = {
    **dict.fromkeys(('byte', 'short', 'int', 'long'), 'integer'),
    **dict.fromkeys(('float', 'double'), 'number'),
    **dict.fromkeys(('bool', 'boolean'), 'boolean'),
    **dict.fromkeys(('date', 'datetime', 'localdatetime'), 'date'),
}
_KGX_LISTS = ('synonym', 'xref', 'provided_by', 'publications', 'same_as')
_IDS = 'id nodeid vertexid key identifier node entity {stem}id name'
_CLASSES = (
    'labels nodetype entitytype nodelabel type class kind category label'
)
_FILE_WORDS = re.compile(
    r'(?<![a-z])(nodes?|vertex|vertices|edges?|rel(ationship)?s?|links?'
    r'|header)(?![a-z])|(?<![a-z])part[-_]?\d.*|[-_.]\d+$',
    re.IGNORECASE,
)
_OF_TRUTH = re.compile(
    '(is)?(label|truth|true|valid|correct|positive|polarity|holds|exists|fact'
    '|y|class|target|gold)(value)?'
)
_OF_NEGATION = re.compile('(is)?(negated|negative|negation|not|false|fake)')

Roles = dict[str, list[str]]


def marked_roles(header: Sequence[str]) -> Roles:
    r"""The columns that a header marks for each role."""
    roles: Roles = {}
    for name in header:
        for role in reversed(_MARKS):
            if re.fullmatch(
                f'(?:{_MARKS[role]}){_SUFFIX}', name, re.IGNORECASE
            ):
                roles.setdefault(role, []).append(name)
                break
    return roles if {'head', 'tail'} <= roles.keys() or 'id' in roles else {}


def plain_roles(table: str, header: Sequence[str]) -> Roles:
    r"""Returns nothing for a table of neither nodes nor edges."""
    places = TRIPLES.find(without_letters(header))
    words, name = list(map(word_of, header)), table.lower()
    # A node may have a start and an end, or a source and a target.
    is_node: object = 'id' in words and {'name', 'title'} & {*words}
    is_node = is_node or (
        re.search('node|vert', name) and not re.search('edge|rel', name)
    )
    if {'head', 'tail'} <= places.keys() and (
        not is_node or re.match('edge|rel|link', name)
    ):
        return {role: [header[place]] for role, place in places.items()}
    ids = _IDS.format(stem=word_of(kind_of(table)).removesuffix('s'))
    roles = {'id': first_of(ids, header), 'class': first_of(_CLASSES, header)}
    return {
        role: [name] for role, name in roles.items() if name and roles['id']
    }


def first_of(words: str, header: Sequence[str]) -> str:
    r"""The column that the earliest of some words names, if any."""
    found = (n for word in words.split() for n in header if word_of(n) == word)
    return next(found, '')


def class_column(sheet: Sheet) -> str:
    r"""A column ``label`` holds names, unless its values recur or another
    column has the names."""
    name = first_of(_CLASSES, sheet.names)
    if name.lower() == 'label' and not first_of('name title', sheet.names):
        return name if 2 * sheet[name].nunique() <= len(sheet.cells) else ''
    return name


def kind_of(table: str) -> str:
    r"""What a table's name says its nodes or edges are."""
    return _FILE_WORDS.sub('', table).strip('-_. ')


def standard_parts(
    sheets: Mapping[str, Sheet], options: Options, notes: Notes
) -> list[Part]:
    parts: list[Part] = []
    are_marked = bool(sheets)
    for table, sheet in sheets.items():
        marked = marked_roles(sheet.names)
        are_marked &= bool(marked)
        if roles := marked or plain_roles(table, sheet.names):
            parts += _parts(table, sheet, roles, bool(marked))
        elif any(sheet.names):
            raise Misfit(
                f'{sheet.name} has no header such as id, name, and is no '
                f'table of edges with one such as source, type, target'
            )
        ignored = [n for n in sheet.names if n.lower().endswith(':ignore')]
        notes.unread += [f'the column {n!r} of {sheet.title}' for n in ignored]
    has_edges = any(isinstance(entry, Edges) for entry, _ in parts)
    if not (has_edges or are_marked or options.known):
        raise Misfit(
            'There is no table of edges with a header such as source, type, '
            'target'
        )
    if not _needs_spaces(parts, options):
        for each, _ in parts:
            if isinstance(each, Nodes):
                each.space = ''
            for link in each.links:
                link.to = ''
    return parts


def _parts(
    table: str, sheet: Sheet, roles: Roles, is_marked: bool
) -> Iterator[Part]:
    r"""APOC writes nodes and edges into one table."""
    if not {'head', 'tail'} <= roles.keys():
        yield Part(_nodes(table, sheet, roles, is_marked), sheet)
        return
    if {'id', 'class', 'relation'} <= roles.keys():
        ids = {
            sheet.names.index(n): key_cells(sheet, n).array
            for r in ('id', 'head', 'tail')
            for n in roles[r]
        }
        sheet = replace(sheet, cells=sheet.cells.copy())
        for place, cells in ids.items():
            sheet.cells[place] = cells
        is_edge = (sheet[roles['head'][0]] != '').to_numpy(bool)
        nodes, sheet = (
            replace(sheet, cells=sheet.cells[x]) for x in (~is_edge, is_edge)
        )
        yield Part(_nodes(table, nodes, roles, is_marked), nodes)
    entry = edges_entry(table, sheet, roles, kind_of(table) or 'edge')
    if denied := denials(entry, sheet):
        raise Misfit(
            f'{sheet.name}: the column {denied[0][0]!r} may mark edges as '
            f'false'
        )
    yield Part(entry, sheet)


def _nodes(table: str, sheet: Sheet, roles: Roles, is_marked: bool) -> Nodes:
    key, fields = roles['id'], _properties(sheet, roles, is_marked)
    label = re.search(
        r'label:\s*[\'"]?([^,}\'"]+)', _suffix(key[0], 'options')
    )
    column = roles.get('class', [''])[0] if is_marked else class_column(sheet)
    kind = '' if is_marked or column else kind_of(table)
    return Nodes(
        table=table,
        key=key,
        space=_suffix(key[0], 'space'),
        class_column=column,
        class_=label[1].strip() if label else kind,
        **fields,
    )


def edges_entry(
    table: str, sheet: Sheet, roles: Roles, relation: str
) -> Edges:
    r"""``relation`` is that of all rows, unless a column gives it."""
    is_marked = bool(marked_roles(sheet.names))
    column = [*roles.get('relation', ()), *roles.get('class', ()), ''][0]
    head, tail = (
        Link(
            column=roles[end],
            to=_suffix(roles[end][0], 'space') if is_marked else '',
        )
        for end in ('head', 'tail')
    )
    entry = Edges(
        table=table,
        head=head,
        tail=tail,
        relation=None if column else relation,
        relation_column=column,
        negated=first_of('negated', sheet.names),
        **_properties(sheet, roles, is_marked),
    )
    # Gephi's Type says whether an edge is directed.
    name = first_of('type', sheet.names)
    if name and sheet[name].str.lower().isin(['directed', 'undirected']).all():
        entry.undirected = name
        if column == name:
            full = [n for n in sheet.names if n and (sheet[n] != '').all()]
            entry.relation_column = first_of('kind label', full)
            entry.relation = None if entry.relation_column else relation
    if name := first_of('id', [n for n in sheet.names if n not in entry.skip]):
        # Only Gremlin promises that no other edge will have the same id.
        entry.key = (
            [name] if name == '~id' else [name, *head.column, *tail.column]
        )
    return entry


def _suffix(name: str, group: str) -> str:
    match = re.search(f'ID{_SUFFIX}$', name, re.IGNORECASE)
    return (match and match[group]) or ''


def _properties(sheet: Sheet, roles: Roles, is_marked: bool) -> dict[str, Any]:
    r"""Reads headers such as ``age:int`` and ``tags:string[]``. A key is a
    value too if it has a name, as ``no:ID`` has."""
    skip, rename, types, lists = [], {}, {}, {}
    taken = [
        n
        for r, names in roles.items()
        if is_marked or r == 'id'
        for n in names
    ]
    is_apoc = is_marked and taken[0].startswith('_')
    for name in filter(None, sheet.names):
        match = _PROPERTY.fullmatch(name)
        kind = match['type'].lower() if match else ''
        is_named = match and kind == 'id' and not re.match('_|:', name)
        is_edge_id = name == '~id' and 'head' in roles
        if kind == 'ignore' or (
            name in taken and not (is_named or is_edge_id)
        ):
            skip.append(name)
        elif match:
            rename[name] = match['name']
            if kind != 'id':
                types[name] = _TYPES.get(kind, 'text')
            if match['list']:
                lists[name] = '|' if sheet.quote == "'" else ';'
        elif name.startswith('~'):
            rename[name] = name[1:]
        elif name in _KGX_LISTS and {'category', 'predicate'} & {*sheet.names}:
            lists[name] = '|'
        elif is_marked:  # APOC repeats a name that nodes and edges share.
            rename[name] = re.sub(r' \(2\)$', '', name)
        if is_apoc and sheet[name].str.fullmatch(r'(\[.*\])?').all():
            lists[name] = 'json'
    return {'skip': skip, 'rename': rename, 'types': types, 'lists': lists}


def denials(
    entry: Edges, sheet: Sheet, is_likely: bool = True
) -> list[tuple[str, str]]:
    r"""Each column that may mark rows as false, with its role. Its name or its
    marks make that likely, or else only possible."""
    found = []
    for name in [
        n for n in sheet.names if n and n not in entry.roles + entry.skip
    ]:
        marks = set(sheet[name].str.lower().unique()[:9]) - {''}
        word = word_of(name.partition(':')[0])
        role = 'negated' if _OF_NEGATION.fullmatch(word) else 'truth'
        if marks <= TRUE | FALSE and marks & (
            TRUE if role == 'negated' else FALSE
        ):
            is_sure = (
                role == 'negated' or '-1' in marks or _OF_TRUTH.fullmatch(word)
            )
            if is_sure if is_likely else marks & TRUE:
                found.append((name, role))
    return found


def _needs_spaces(parts: Sequence[Part], options: Options) -> bool:
    r"""Neo4j's ids are unique within their space, such as ``:ID(Film)``."""
    links = [(link, sheet) for entry, sheet in parts for link in entry.links]
    links += [
        (Link(column=entry.key, to=entry.prefix), sheet)
        for entry, sheet in parts
        if isinstance(entry, Nodes)
    ]
    if not any(spaces := {link.to for link, _ in links}):
        return False
    pairs = pd.concat(
        pd.DataFrame(
            {'id': joined_key(sheet, link.column).unique(), 'space': link.to}
        )
        for link, sheet in links
    )
    is_needed = bool(pairs.drop_duplicates()['id'].duplicated().any())
    if options.known is None or options.has_prefix(spaces):
        return is_needed or options.known is not None
    if is_needed:
        raise ValueError(
            'Two id spaces of the update share an id, and the graph names its '
            'nodes by their ids alone. Give the new node another id'
        )
    return False
