import codecs
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...query import Vocabulary

SEPARATORS = {
    '\t': 'tabs',
    ',': 'commas',
    ';': 'semicolons',
    '|': 'bars',
    ' ': 'spaces',
}
_SPELLED = {name[:-1]: mark for mark, name in SEPARATORS.items()}
CHOICES = {'decimal': ('.', ','), 'dates': ('day-first', 'month-first')}


@dataclass
class Options:
    r"""How to read tables, as :func:`load_graph` describes it. ``known`` has
    the entities of the graph that a file is read for, ``texts`` its attributes
    that hold only text, and ``units`` those that have one. ``earlier`` is how
    that graph was read, and ``relation`` its only one, if so."""

    NAMES = (
        'columns',
        'separator',
        'encoding',
        'decimal',
        'dates',
        'schema',
        'declare',
    )

    columns: str | Sequence[str] | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    schema: Any = None
    declare: Any = None
    known: Vocabulary | None = None
    texts: Container[str] = ()
    units: dict[str, str] = field(default_factory=dict)
    earlier: dict[str, Any] = field(default_factory=dict)
    relation: str | None = 'edge'

    def __post_init__(self) -> None:
        if (given := self.separator) is not None:
            mark = _SPELLED.get(given.lower().removesuffix('s'), given)
            self.separator = mark = mark.replace('\\t', '\t')
            if len(mark) != 1 or mark in '"\r\n':
                raise ValueError(
                    f"'separator' must be one character, or one of: "
                    f'{", ".join(_SPELLED)} (got {given!r})'
                )
        if self.schema is not None and self.columns is not None:
            raise ValueError(
                'A schema names the columns, so give no --columns'
            )
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(
                    f'{name!r} must be {choices[0]!r} or {choices[1]!r} (got '
                    f'{value!r})'
                )
        try:
            codecs.lookup(self.encoding or 'utf-8')
            ''.encode(self.encoding or 'utf-8')
        except LookupError as error:
            raise ValueError(
                f'There is no text encoding {self.encoding!r}. Common ones '
                f'are utf-8, utf-16 and cp1252'
            ) from error

    def knows(self, name: str) -> bool:
        return self.known is not None and name in self.known

    def has_prefix(self, kinds: Iterable[str]) -> bool:
        r"""Whether the graph has a name such as ``kind:1``."""
        starts = tuple(f'{kind}:' for kind in kinds if kind)
        names = self.known.names if self.known else ()
        return any(name.startswith(starts) for name in names)

    def like(self, reading: Mapping[str, Any]) -> 'Options':
        r"""Fills in how the same files were read before."""
        names = ['separator', 'encoding', 'declare']
        names += ['columns', 'schema'] * (not (self.columns or self.schema))
        given: dict[str, Any] = {
            name: getattr(self, name) or reading.get(name) for name in names
        }
        earlier = {name: reading.get(name) for name in CHOICES}
        return replace(self, earlier=earlier, **given)

    def beside_facts(self, known: Vocabulary | None) -> 'Options':
        r"""Labels and attributes have columns and separators of their own."""
        return replace(
            self, columns=None, separator=None, schema=None, known=known
        )
