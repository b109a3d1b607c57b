r"""Finds the schema of several tables: the user's, the one that a graph was
read by, a database's own, or that of a standard layout."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ._database import open_database
from ._follow import follow
from ._layouts import marked_roles, standard_parts
from ._notes import Notes
from ._options import Options
from ._proposal import propose
from ._schema import Edges, Misfit, NeedsSchema, Nodes, Part, Schema
from ._sheet import Sheet, Tables, tables_of
from ._statements import Statements
from ._table import headed


def read_database(
    data: str | Path, options: Options, notes: Notes
) -> Statements:
    with open_database(data) as database:
        notes.name = database.name
        schema = (
            options.schema
            or options.earlier.get('schema')
            or database.schema()
        )
        return read_tables(
            database.tables, replace(options, schema=schema), notes
        )


def read_tables(
    tables: Tables,
    options: Options,
    notes: Notes,
    optional: Collection[str] = (),
) -> Statements:
    r"""The ``optional`` tables are read only if a schema names them."""
    if options.columns is not None:
        raise ValueError(
            'The headers of tables of nodes and edges name their columns. '
            '--columns is for a table of facts'
        )
    if options.schema:
        return _by_schema(
            tables, Schema.of(options.schema), options, notes, optional
        )
    sheets = {
        n: headed(read(), notes)
        for n, read in tables.items()
        if n not in optional
    }
    headers = {name: sheet.names for name, sheet in sheets.items()}
    if schema := fitting_schema(headers, options):
        tables = tables_of(sheets)
        return _by_schema(
            tables, schema, replace(options, schema=schema), notes, ()
        )
    try:
        parts = standard_parts(
            {n: s for n, s in sheets.items() if any(s.names)}, options
        )
        has_edges = any(isinstance(entry, Edges) for entry, _ in parts)
        if not (
            has_edges
            or options.known
            or all(map(marked_roles, headers.values()))
        ):
            raise Misfit(
                'There is no table of edges with a header such as source, '
                'type, target'
            )
        notes.has_typed_names = True
        notes.unread += [
            f'the column {name!r} of {sheet.title}'
            for sheet in sheets.values()
            for name in sheet.names
            if name.lower().endswith(':ignore')
        ]
        return follow(parts, options, notes)
    except Misfit as error:
        if options.known:
            raise
        raise NeedsSchema(str(error), propose(sheets)) from None


def _by_schema(
    tables: Tables,
    schema: Schema,
    options: Options,
    notes: Notes,
    optional: Collection[str],
) -> Statements:
    r"""An update may bring only some of the tables, and of their columns."""

    def named(table: str) -> str:  # A file may be named with its suffix.
        return (
            table if table in tables else re.sub(r'(\.\w+){1,2}$', '', table)
        )

    used = [named(entry.table) for entry in schema.entries]
    if len(tables) == 1 and len(set(used)) == 1 and not options.known:
        tables = dict.fromkeys(used, *tables.values())
    for table in sorted(
        tables.keys() - {*used, *map(named, schema.skip), *optional}
    ):
        raise ValueError(
            f'The schema says nothing of the table {table!r}. Give it an '
            f'entry, '
            f'or list it in skip = [...] on the first line'
        )
    parts = []
    for entry, table in zip(schema.entries, used, strict=True):
        if table in tables:
            sheet = headed(tables[table](), notes)
            notes.headers[entry.table] = sheet.names
            if isinstance(entry, Nodes) and table != entry.table:
                entry = entry.model_copy(update={'table': table})
            parts.append(
                Part(_within(entry, sheet) if options.known else entry, sheet)
            )
        elif not options.known:
            raise ValueError(
                f'The schema names the table {entry.table!r}, and there are '
                f'only {sorted(tables)[:40]}'
            )
    notes.schema = schema
    return follow(parts, options, notes)


def _within(entry: Nodes | Edges, sheet: Sheet) -> Nodes | Edges:
    r"""Leaves out what an entry says of the columns that a sheet lacks."""
    has = {*sheet.names}
    kept = {
        n: {k: v for k, v in getattr(entry, n).items() if k in has}
        for n in ('rename', 'types', 'lists')
    }
    entry = entry.model_copy(
        update=kept | {'skip': [n for n in entry.skip if n in has]}
    )
    if isinstance(entry, Nodes):
        entry.references = {
            n: x for n, x in entry.references.items() if {*x.column} <= has
        }
        entry.label = entry.label and (
            entry.label if {*entry.label} <= has else []
        )
        if entry.class_column not in {'', *has}:
            entry.class_, entry.class_column = entry.class_ or '', ''
    return entry


def fitting_schema(
    headers: Mapping[str, list[str]], options: Options
) -> Schema | None:
    r"""The schema that a graph was read by, for an update's tables. Each is
    known by its name, or else by its columns."""
    if not (stored := options.earlier.get('schema')):
        return None
    old, known = Schema.of(stored), options.earlier['headers']
    schema, strangers = Schema(skip=old.skip), []
    for name, header in headers.items():
        fitting = [
            e
            for e in old.entries
            if {*_needed(e, known[e.table])} <= {*header}
        ]
        named = [e for e in fitting if e.table == name]
        fitting = named or [
            e for e in fitting if {*header} <= {'', *known[e.table]}
        ]
        if len(others := sorted({entry.table for entry in fitting})) > 1:
            raise ValueError(
                f'{name!r} fits the tables {others}: give it the name of one'
            )
        strangers += [name] * (not fitting and name not in old.skip)
        for entry in fitting:
            fields = {
                'table': name,
                'relation': getattr(entry, 'relation', '') or entry.table,
            }
            if isinstance(entry, Nodes):
                fields = {
                    'table': name,
                    'space': entry.prefix,
                    'class_': entry.kind,
                }
            schema.add(entry.model_copy(update=fields))
    if strangers and schema.entries:
        raise ValueError(
            f'{strangers[0]!r} fits no table that the run was read from: '
            f'pass a --schema that has it'
        )
    return schema if schema.entries else None


def _needed(entry: Nodes | Edges, header: list[str]) -> list[str]:
    if isinstance(entry, Nodes):
        return entry.key or header
    return [*entry.head.column, *entry.tail.column]
