r"""What an update by a schema's tables means for their rows."""

from collections.abc import Sequence
from typing import Any

from ..graph import KnowledgeGraph
from ..query import RDF
from ._matching import Matched
from .readers import Notes, Rows, Schema, WholeTable


def removed_rows(
    graph: KnowledgeGraph,
    tables: Sequence[WholeTable],
    removed: Sequence[Matched],
) -> Rows:
    r"""The rows that the ``tables`` have lost, and those that are ``removed``
    by their keys. A row goes with its class and its references."""
    names: list[str] = []
    for table in tables:
        if table.names is not None:
            names += members(graph, table.kind) - {*table.names}
    for rows in (rows for edit in removed for rows in edit.rows):
        if rows.is_whole:
            names += rows.names
    entries = (graph.reading.get('schema') or {}).get('nodes', ())
    relations = [n for entry in entries for n in entry.get('references', ())]
    return Rows(names, [RDF + 'type', *relations])


def tables_of_same_origin(
    old: KnowledgeGraph, edit: Matched
) -> list[WholeTable]:
    r"""The tables whose rows in the graph have all come from the database that
    is added again. A row that such a table lacks has been deleted."""
    origins = old.reading.get('origins', {})
    return [t for t in edit.tables if origins.get(t.kind) == t.database != '']


def members(graph: KnowledgeGraph, kind: str) -> set[str]:
    if RDF + 'type' not in graph.relations or kind not in graph.entity_names:
        return set()
    inverse = graph.relation_id(RDF + 'type', inverse=True)
    ids = graph.adjacency('test').tails(graph.entity_id(kind), inverse)
    return {graph.entities[i] for i in ids}


def new_reading(
    old: KnowledgeGraph, added: Sequence[Matched], notes: Notes
) -> dict[str, Any]:
    r"""Later updates will know the tables and columns that this one brings,
    and which tables still hold the rows of one database alone."""
    origins = dict(old.reading.get('origins', {}))
    for edit in added:
        facts, same = edit.named_facts, tables_of_same_origin(old, edit)
        classes = facts['tail'][facts['relation'] == RDF + 'type']
        for kind in {*facts['relation'], *classes} - {t.kind for t in same}:
            origins.pop(kind, None)
        origins |= {
            table.kind: table.database
            for table in edit.tables
            if table.kind not in old.relations and not members(old, table.kind)
        }
    if notes.schema is None or not old.reading.get('schema'):
        return {'origins': origins}
    schema, known = Schema.of(old.reading['schema']), old.reading['headers']
    kept = Schema(skip=schema.skip)
    for entry in schema.entries:
        if entry.table not in notes.headers:
            kept.add(entry)
    for entry in notes.schema.entries:
        if entry.table in notes.headers:
            kept.add(entry)
    headers = {t: h | known.get(t, {}) for t, h in notes.headers.items()}
    return {
        'origins': origins,
        'schema': kept.stored(),
        'headers': known | headers,
    }


def check_size(graph: KnowledgeGraph, table: WholeTable, notes: Notes) -> None:
    r"""For a table of another origin. Without a key, every changed
    row would be there twice."""
    size = len(members(graph, table.kind))
    if table.names is None and table.kind in graph.relations:
        edges, facts = graph.fact_values, graph.facts_up_to('test')
        size = edges['edge'][edges['relation'] == table.kind].nunique() or (
            int((facts[:, 1] == graph.relation_id(table.kind)).sum())
        )
    text = (
        f'The run has {size - table.size:,} rows of {table.kind!r} that this '
        f'database lacks, and has read that table from elsewhere too'
    )
    if size > table.size and not table.has_key:
        raise ValueError(
            f'{text}. The table has no key, so a changed row cannot be told '
            f'from a new one: load the database anew'
        )
    if size > table.size:
        notes.doubts.append(f'{text}. They stay, unless you --remove them')
