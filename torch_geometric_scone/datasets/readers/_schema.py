r"""Says which tables are nodes or edges, and what refers to what."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
from pydantic import BeforeValidator, Field

from ._sheet import Sheet
from ._text import read_lines

Columns = Annotated[
    list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)
]


class _Model(pydantic.BaseModel, extra='forbid', populate_by_name=True):
    pass


class Link(_Model):
    r"""Columns that name a node of the space ``to``: by its key, or by its
    columns ``on``. ``to_column`` gives each row's space, and ``label`` the
    node's label."""

    column: Columns = Field(min_length=1)
    to: str = ''
    on: Columns = []
    to_column: str = ''
    label: str = ''

    @pydantic.model_validator(mode='before')
    @classmethod
    def _from_columns(cls, given: Any) -> Any:
        return {'column': given} if isinstance(given, str | list) else given


class Entry(_Model):
    r"""Every column without another role is a value. ``lists`` has what
    separates a cell's items. ``remarks`` are for the user of a proposal."""

    table: str
    key: Columns = []
    skip: Columns = []
    rename: dict[str, str] = {}
    types: dict[
        str, Literal['text', 'integer', 'number', 'date', 'boolean']
    ] = {}
    lists: dict[str, Annotated[str, Field(min_length=1)]] = {}
    remarks: list[str] = Field(default=[], exclude=True)

    @property
    def links(self) -> list[Link]:
        raise NotImplementedError

    @property
    def roles(self) -> list[str]:
        r"""The columns that are no values. An empty name stands for none."""
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        r"""All that the entry names."""
        names = [*self.key, *self.roles, *self.skip, *self.rename, *self.types]
        names += [*self.lists, *(getattr(self, 'label', None) or ())]
        names += [
            n for x in self.links for n in (*x.column, x.to_column, x.label)
        ]
        return list(filter(None, names))


class Nodes(Entry):
    r"""A row is the entity ``space:key``."""

    space: str | None = None
    class_: str | None = Field(
        default=None, validation_alias='class', serialization_alias='class'
    )
    class_column: str = ''
    label: Columns | None = None
    merge: bool = False
    references: dict[str, Link] = {}

    @staticmethod
    def bare(key: str, **fields: Any) -> 'Nodes':
        r"""Nodes that are named by their key alone, and have no class of their
        table's name."""
        return Nodes(table='', key=[key], skip=[key], **fields)

    @property
    def kind(self) -> str:
        r"""The class of all rows, if any."""
        is_implied = self.class_ is None and not self.class_column
        return self.table if is_implied else self.class_ or ''

    @property
    def needed(self) -> dict[str, str]:
        r"""The columns that no row may lack, with the space of their names."""
        return dict.fromkeys(self.key, self.prefix)

    @property
    def prefix(self) -> str:
        return self.table if self.space is None else self.space

    @property
    def links(self) -> list[Link]:
        return list(self.references.values())

    @property
    def roles(self) -> list[str]:
        r"""A reference of several columns may have gaps, so they stay
        values."""
        lone = [x.column[0] for x in self.links if len(x.column) == 1]
        return [*lone, self.class_column]


class Edges(Entry):
    r"""``undirected`` is true, or a column that may say ``undirected``. In a
    table that ``is_facts`` alone, a repeated row is no further edge."""

    relation: str | None = None
    relation_column: str = ''
    head: Link
    tail: Link
    truth: str = ''
    negated: str = ''
    undirected: bool | str = False
    split: Literal['train', 'val', 'valid', 'test'] = 'train'
    is_facts: bool = Field(default=False, exclude=True)

    @property
    def kind(self) -> str:
        return self.relation or self.table

    @property
    def needed(self) -> dict[str, str]:
        ends = {name: link.to for link in self.links for name in link.column}
        return ends | dict.fromkeys(filter(None, [self.relation_column]), '')

    @property
    def links(self) -> list[Link]:
        return [self.head, self.tail]

    @property
    def roles(self) -> list[str]:
        marks = self.relation_column, self.truth, self.negated, self.undirected
        ends = [
            n for x in self.links for n in (*x.column, x.to_column, x.label)
        ]
        return [*ends, *(name for name in marks if isinstance(name, str))]


class Part(NamedTuple):
    r"""An entry, and its table below the header."""

    entry: Nodes | Edges
    sheet: Sheet


class Schema(_Model):
    skip: Columns = []
    nodes: list[Nodes] = []
    edges: list[Edges] = []

    @property
    def entries(self) -> list[Nodes | Edges]:
        return [*self.nodes, *self.edges]

    def add(self, entry: Nodes | Edges) -> None:
        entries: Any = self.nodes if isinstance(entry, Nodes) else self.edges
        entries.append(entry)

    @staticmethod
    def of(given: Any) -> 'Schema':
        r"""Takes a file of TOML, its text, or the same as a dictionary."""
        name = 'The schema'
        if not isinstance(given, Mapping | Schema) and '\n' not in str(given):
            name, given = given, ''.join(read_lines(Path(given).expanduser()))
        try:
            content = tomllib.loads(given) if isinstance(given, str) else given
            schema = Schema.model_validate(content).model_copy(deep=True)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f'{name} is not valid TOML: {error}') from None
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = (
                f'{x + 1}' if isinstance(x, int) else x for x in first['loc']
            )
            cause = first['msg'].replace(
                'Extra inputs are not permitted', 'No such setting'
            )
            raise ValueError(f'{name}, {" ".join(place)}: {cause}') from None
        spaces = {entry.prefix for entry in schema.nodes}
        for entry in schema.entries:
            for to in {link.to for link in entry.links} - {'', *spaces}:
                raise ValueError(
                    f'{name}: {entry.table!r} refers to {to!r}, and the '
                    f'spaces of the nodes are {sorted(spaces)}'
                )
        return schema

    def stored(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)

    def toml(self) -> str:
        stored = self.stored()
        blocks = [setting('skip', self.skip)] if self.skip else []
        for kind in ('nodes', 'edges'):
            for entry, fields in zip(
                getattr(self, kind), stored.get(kind, ()), strict=True
            ):
                references = fields.pop('references', {}).items()
                lines = [
                    f'[[{kind}]]',
                    *(setting(*pair) for pair in fields.items()),
                ]
                lines += [
                    f'references.{setting(*pair)}' for pair in references
                ]
                blocks.append(
                    '\n'.join(lines + [f'# {r}' for r in entry.remarks])
                )
        return '\n\n'.join(blocks) + '\n'


def setting(name: str, value: Any) -> str:
    r"""One line of TOML, whose text, lists and booleans are those of JSON."""
    if isinstance(value, dict):
        text = f'{{ {", ".join(setting(*pair) for pair in value.items())} }}'
    else:
        is_lone = isinstance(value, list) and len(value) == 1
        text = _quoted(value[0] if is_lone else value)
    is_bare = re.fullmatch(r'[\w-]+', name, re.ASCII)
    return f'{name if is_bare else _quoted(name)} = {text}'


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return ''.join(c if c.isprintable() else f'\\U{ord(c):08x}' for c in text)


class Misfit(ValueError):
    r"""Tables do not fit the layout that their headers suggest."""


class NeedsSchema(ValueError):
    r"""A refusal that comes with a ``schema`` under which the tables load."""

    def __init__(self, cause: str, schema: Schema) -> None:
        super().__init__(
            f'{cause}. The schema below may be what you mean. Check it, save '
            f'it as schema.toml, and pass --schema '
            f'schema.toml\n\n{schema.toml()}'
        )
        self.cause, self.schema = cause, schema
