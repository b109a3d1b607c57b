r"""The tables and the keys of a database, which SQLAlchemy reads."""

import re
import warnings
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import pyarrow as pa

from ..._extras import import_extra
from ..._text import without_password
from ._proposal import Keys, entry_of, is_key
from ._schema import Link, Schema
from ._sheet import ANY_NUMBER, Sheet, Tables, column_text

_URL = re.compile(r'[\w+]+://')
_SECRET = re.compile('(?i)pass|pwd|secret|token|odbc')
_ROWS_AT_ONCE = 2**14
_PARTITIONS = (
    'SELECT nspname, relname FROM pg_class JOIN pg_namespace n '
    'ON n.oid = relnamespace WHERE relispartition'
)


def is_url(data: object) -> bool:
    return isinstance(data, str) and bool(_URL.match(data))


def is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open('rb') as file:
        return file.read(16) == b'SQLite format 3\0'


class Database:
    r"""Every table is read within one transaction, which cannot write."""

    def __init__(self, connection: Any, name: str) -> None:
        url = connection.engine.url
        options = sorted(
            item for item in url.query.items() if not _SECRET.search(item[0])
        )
        # Tells this database from any other, and holds no secret.
        place = url.host, url.port, url.database, url.username, options
        self.origin = (
            ''
            if 'odbc_connect' in url.query
            else sha256(repr(place).encode()).hexdigest()
        )
        self.sql, self.connection, self.name = (
            import_extra('sqlalchemy', 'sql'),
            connection,
            name,
        )
        self.inspector = inspector = self.sql.inspect(connection)
        spaces, hidden = [None], set()
        if connection.dialect.name == 'postgresql':
            spaces += set(inspector.get_schema_names()) - {
                'information_schema',
                inspector.default_schema_name,
            }
            hidden = set(map(tuple, connection.exec_driver_sql(_PARTITIONS)))
        elif connection.dialect.name == 'sqlite':  # A text index has tables.
            listed = connection.exec_driver_sql('PRAGMA table_list')
            rows = listed if listed.returns_rows else ()
            hidden = {tuple(row[:2]) for row in rows if row[2] == 'shadow'}
        # By our name, each table's own and that of its namespace.
        self.places = {
            self._named(table, space): (table, space)
            for space in spaces
            for table in inspector.get_table_names(space)
            if (space or inspector.default_schema_name, table) not in hidden
        }
        self.tables: Tables = {
            name: cache(partial(self._read, name))
            for name in sorted(self.places)
        }

    def _named(self, table: str, space: str | None) -> str:
        is_usual = space in (None, self.inspector.default_schema_name)
        return table if is_usual else f'{space}.{table}'

    def _read(self, name: str) -> Sheet:
        table, space = self.places[name]
        header = [
            column['name']
            for column in self.inspector.get_columns(table, space)
        ]
        source = self.sql.table(
            table, *map(self.sql.column, header), schema=space
        )
        result = self.connection.execute(
            source.select(), execution_options={'stream_results': True}
        )
        chunks = [[pa.array([], pa.large_string())] for _ in header]
        hints: dict[int, str] = {}
        for rows in result.partitions(_ROWS_AT_ONCE):
            for place, values in enumerate(zip(*rows, strict=True)):
                texts, hint = column_text(values)
                chunks[place].append(pa.array(texts))
                if hint and hints.get(place) != ANY_NUMBER:
                    hints[place] = hint
        # In one piece, a column takes half of the memory.
        columns = (pa.concat_arrays(chunks.pop(0)) for _ in header)
        cells = pd.DataFrame(
            dict(enumerate(map(pd.arrays.ArrowStringArray, columns))),
            copy=False,
        )
        pa.default_memory_pool().release_unused()
        cells.index += 1
        return Sheet(
            f'{self.name}/{name}',
            cells,
            header,
            hints=hints,
            unit='row',
            is_exact=True,
        )

    def schema(self, skip: Container[str]) -> Schema:
        sheets = {
            name: read()
            for name, read in self.tables.items()
            if name not in skip
        }
        found = {}
        for name, sheet in sheets.items():
            key = self.inspector.get_pk_constraint(*self.places[name])[
                'constrained_columns'
            ]
            key = _spelled(key, sheet.names)
            found[name] = Keys(key if is_key(sheet, key) else [])
        for name, sheet in sheets.items():
            links = found[name].links
            for reference in self.inspector.get_foreign_keys(
                *self.places[name]
            ):
                link = self._link(reference, sheet, sheets, found)
                if link is not None and link not in links:
                    links.append(link)
            links.sort(key=lambda x: sheets[name].names.index(x.column[0]))
        targets = {link.to for keys in found.values() for link in keys.links}
        schema = Schema()
        for name, keys in found.items():
            entry = entry_of(name, sheets[name], keys, name in targets)
            schema.add(entry)
        return schema

    def _link(
        self,
        reference: dict[str, Any],
        sheet: Sheet,
        sheets: dict[str, Sheet],
        found: dict[str, Keys],
    ) -> Link | None:
        r"""SQLite lets a foreign key name its table and columns in any case,
        or name ones that do not exist. Such a column stays a value."""
        table = self._named(
            reference['referred_table'], reference['referred_schema']
        )
        to = next(iter(_spelled([table], list(sheets))), None)
        if to is None:
            return None
        key, given = found[to].key, reference['referred_columns']
        on = _spelled(given, sheets[to].names) if given else key
        columns = _spelled(reference['constrained_columns'], sheet.names)
        if len(on) != len(columns):
            return None
        if sorted(on) == sorted(key):
            return Link(column=[columns[on.index(n)] for n in key], to=to)
        return Link(column=columns, to=to, on=on)


def _spelled(names: list[str], known: list[str]) -> list[str]:
    spellings = {name.lower(): name for name in known}
    found = (n if n in known else spellings.get(n.lower()) for n in names)
    return list(filter(None, found))


def _parsed_url(data: str | Path) -> tuple[Any, str, list[str]]:
    r"""Returns the URL, a name for it without secrets, and those secrets."""
    sql = import_extra('sqlalchemy', 'sql')
    try:
        url = (
            sql.make_url(data)
            if isinstance(data, str)
            else sql.URL.create('sqlite', database=str(data))
        )
    except (sql.exc.ArgumentError, ValueError):
        url = None
    if url is None or '@' in f'{url.host}{url.database if url.host else ""}':
        raise ValueError(
            'This is not a valid URL of a database. In a password, write @ '
            'as %40'
        )
    public = sql.URL.create(
        url.drivername, None, None, url.host, url.port, url.database
    )
    name = without_password(
        str(public if isinstance(data, str) else data.resolve())
    )
    secrets = [
        url.password,
        *(v for k, v in url.query.items() if _SECRET.search(k)),
    ]
    return url, name, [str(secret) for secret in secrets if secret]


@contextmanager
def open_database(data: str | Path) -> Iterator[Database]:
    r"""No error names the password, or is chained to one that does."""
    sql, cause = import_extra('sqlalchemy', 'sql'), ''
    url, name, secrets = _parsed_url(data)
    options = {}
    if url.get_backend_name() == 'sqlite':
        path = quote(
            Path(url.database or '').expanduser().resolve().as_posix()
        )
        url = url.set(
            database=f'file:{path}', query={'mode': 'ro', 'uri': 'true'}
        )
    elif url.get_backend_name() == 'postgresql':
        options = {
            'postgresql_readonly': True,
            'isolation_level': 'REPEATABLE READ',
        }
    try:
        engine = sql.create_engine(
            url, poolclass=sql.NullPool, execution_options=options
        )
        with engine.connect() as connection, warnings.catch_warnings():
            warnings.simplefilter('ignore', sql.exc.SAWarning)  # About types.
            if engine.name == 'sqlite':
                connection.exec_driver_sql('BEGIN')
            yield (database := Database(connection, name))
            database.tables.clear()
    except (sql.exc.SQLAlchemyError, ImportError) as error:
        cause = ' '.join(str(getattr(error, 'orig', None) or error).split())
        if isinstance(error, ImportError):
            cause += '. Install that driver'
    if cause:
        for secret in secrets:
            cause = cause.replace(secret, '***')
        raise OSError(
            f'Could not read {name}: {without_password(cause)[:500]}'
        )
