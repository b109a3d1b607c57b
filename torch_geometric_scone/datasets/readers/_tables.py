r"""Finds the schema of several tables: the user's, the one that a graph was
read by, a database's own, or that of a standard layout."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ._database import open_database
from ._earlier import earlier_tables, extended_schema, for_update, note_dropped
from ._follow import follow
from ._layouts import marked_roles, standard_parts
from ._notes import Notes
from ._options import Options
from ._proposal import propose
from ._schema import Misfit, NeedsSchema, Nodes, Part, Schema
from ._sheet import Tables, tables_of
from ._statements import Statements
from ._table import headed


def read_database(
    data: str | Path, options: Options, notes: Notes
) -> Statements:
    with open_database(data) as database:
        notes.name, notes.origin = database.name, database.origin
        schema = options.schema or extended_schema(database, options)
        found = _by_schema(
            database.tables, replace(options, schema=schema), notes
        )
        if options.known:
            note_dropped(found, database, options)
        return found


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
        return _by_schema(tables, options, notes, optional)
    sheets = {
        n: headed(read(), notes)
        for n, read in tables.items()
        if n not in optional
    }
    if names := earlier_tables(
        {n: s.names for n, s in sheets.items()}, options
    ):
        tables = tables_of({table: sheets[n] for table, n in names.items()})
        return _by_schema(
            tables, replace(options, schema=options.earlier['schema']), notes
        )
    notes.has_typed_names = True
    try:
        return read_parts(
            standard_parts(sheets, options, notes), options, notes
        )
    except Misfit as error:
        # A proposal knows no ids of several columns.
        ends = [marked_roles(s.names).get('head', ()) for s in sheets.values()]
        if any(len(columns) > 1 for columns in ends):
            raise
        if options.known or not (schema := propose(sheets)).entries:
            raise
        raise NeedsSchema(str(error), schema) from None


def _by_schema(
    tables: Tables,
    options: Options,
    notes: Notes,
    optional: Collection[str] = (),
) -> Statements:
    r"""An update may bring only some of the tables."""

    def named(table: str) -> str:  # A file may be named with its suffix.
        return (
            table if table in tables else re.sub(r'(\.\w+){1,2}$', '', table)
        )

    notes.schema = schema = Schema.of(options.schema)
    used = [named(entry.table) for entry in schema.entries]
    if len(tables) == len(set(used)) == 1:
        tables = dict.fromkeys(used, *tables.values())
    if unread := tables.keys() - {*used, *map(named, schema.skip), *optional}:
        raise ValueError(
            f'The schema says nothing of the table {min(unread)!r}. Give it '
            f'an entry, or list it in skip = [...] on the first line'
        )
    parts = []
    for entry, table in zip(schema.entries, used, strict=True):
        if table in tables:
            entry.table, sheet = table, headed(tables[table](), notes)
            notes.headers[table] = dict.fromkeys(
                filter(None, sheet.names), False
            )
            parts.append(
                Part(
                    for_update(entry, sheet, options)
                    if options.known
                    else entry,
                    sheet,
                )
            )
        elif not options.known:
            raise ValueError(
                f'The schema names the table {entry.table!r}, and there are '
                f'only {sorted(tables)[:40]}'
            )
    return read_parts(parts, options, notes)


def read_parts(
    parts: Sequence[Part], options: Options, notes: Notes
) -> Statements:
    r"""Notes what each table was read as."""
    lines: dict[str, list[str]] = {}
    for entry, sheet in parts:
        if isinstance(entry, Nodes):
            kind, roles = (
                'nodes',
                {'key': entry.key, 'class': [entry.class_column]},
            )
        else:
            kind, roles = (
                'edges',
                {'head': entry.head.column, 'tail': entry.tail.column},
            )
            roles['relation'] = [entry.relation_column]
        said = [
            f'{r} from {", ".join(map(repr, n))}'
            for r, n in roles.items()
            if any(n)
        ]
        of = f' of {entry.table!r}' if options.known and options.schema else ''
        lines.setdefault(sheet.title, []).append(
            '; '.join([f'{len(sheet.cells):,} {kind}{of}', *said])
        )
    notes.read |= {title: ', and '.join(n) for title, n in lines.items()}
    return follow(parts, options, notes)
