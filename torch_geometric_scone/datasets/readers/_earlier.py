r"""Applies the schema that a graph was read by to the tables of an update."""

from collections.abc import Mapping

from ._database import Database
from ._options import Options
from ._roles import word_of
from ._schema import Edges, Nodes, Schema
from ._sheet import Sheet
from ._statements import Rows, Statements, WholeTable

# Any table may have such a key, so it does not show which one is meant.
_USUAL_KEYS = {'id', 'key', 'code', 'no', 'name', 'title', 'uuid'}


def earlier_tables(
    headers: Mapping[str, list[str]], options: Options
) -> dict[str, str]:
    r"""Maps the schema's tables to the update's that fit them: by name, or
    else by their columns."""
    if not (stored := options.earlier.get('schema')):
        return {}
    schema, known = Schema.of(stored), options.earlier['headers']
    found: dict[str, str] = {}
    for name, header in headers.items():
        keys = {
            e.table: [*e.needed] or [*known[e.table]] for e in schema.entries
        }
        tables = [table for table in keys if {*keys[table]} <= {*header}]
        if name not in tables:
            tables = [t for t in tables if {*header} <= {'', *known[t]}]
        named = [t for t in tables if t == name] or [
            t for t in tables if word_of(t) in word_of(name)
        ]
        if not (tables := named or tables):
            continue
        is_weak = not named and {*map(word_of, keys[tables[0]])} <= _USUAL_KEYS
        if len(tables) > 1 or is_weak or tables[0] in found:
            raise ValueError(
                f'{name!r} fits the tables {tables}. Give one file the name '
                f'of the table that it is, or pass a --schema for a new one'
            )
        found[tables[0]] = name
    if found and (others := headers.keys() - {*found.values(), *schema.skip}):
        raise ValueError(
            f'{min(others)!r} fits no table that the run was read from: pass '
            f'a --schema that has it'
        )
    return found


def for_update(
    entry: Nodes | Edges, sheet: Sheet, options: Options
) -> Nodes | Edges:
    r"""An update may bring only some columns. Those that were text stay so."""
    entry, has = entry.model_copy(deep=True), set(sheet.names)
    were_text = options.earlier.get('headers', {}).get(entry.table, {})
    for name in filter(were_text.get, were_text):
        entry.types.setdefault(name, 'text')
    entry.skip = [name for name in entry.skip if name in has]
    for field in ('rename', 'types', 'lists'):
        setattr(
            entry,
            field,
            {n: x for n, x in getattr(entry, field).items() if n in has},
        )
    if isinstance(entry, Nodes):
        entry.references = {
            n: x for n, x in entry.references.items() if {*x.column} <= has
        }
        if not has.issuperset(entry.label or ()):
            entry.label = []
        if entry.class_column not in {'', *has}:
            entry.class_, entry.class_column = entry.kind, ''
    return entry


def extended_schema(database: Database, options: Options) -> Schema:
    r"""The earlier schema, if any, with the tables and the foreign keys that a
    database has gained since."""
    schema = Schema.of(options.earlier.get('schema') or {})
    known = options.earlier.get('headers', {})
    for entry in database.schema(schema.skip).entries:
        if entry.table not in known:
            schema.add(entry)
            continue
        for old in schema.nodes:
            if old.table == entry.table and isinstance(entry, Nodes):
                for name, link in entry.references.items():
                    if known[old.table].keys().isdisjoint(link.column):
                        old.references.setdefault(name, link)
    return schema


def note_dropped(
    found: Statements, database: Database, options: Options
) -> None:
    r"""Gives the tables and columns that a graph has from this database alone,
    and that are gone from it, as empty."""
    earlier, origin = options.earlier, database.origin
    names = {table.kind: table.names for table in found.whole_tables}
    for entry in Schema.of(earlier.get('schema') or {}).entries:
        if not origin or earlier.get('origins', {}).get(entry.kind) != origin:
            continue
        if entry.table not in database.tables:
            rows: list[str] | None = [] if isinstance(entry, Nodes) else None
            found.whole_tables.append(
                WholeTable(origin, entry.kind, rows, 0, True)
            )
        elif isinstance(entry, Nodes) and (rows := names.get(entry.kind)):
            gone = (
                earlier['headers'][entry.table].keys()
                - database.tables[entry.table]().names
            )
            links = [
                n for n, x in entry.references.items() if gone & {*x.column}
            ]
            found.rows.append(
                Rows(rows, [*(entry.rename.get(n, n) for n in gone), *links])
            )
