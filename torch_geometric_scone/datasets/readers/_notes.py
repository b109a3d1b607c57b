import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..._log import logger
from ..._text import printable

_MAX_NAMED = 30
_HARMLESS = ('repeated facts', 'title rows', 'empty label', 'empty value')


def how_many(count: int) -> str:
    r"""Ends a notice that shows the first of ``count`` cases."""
    return f' ({count:,} such)' if count > 1 else ''


@dataclass
class Notes:
    r"""How each file was read, how much was left out for each reason, which
    files and columns were not read, and what may have been read wrongly.
    ``settled`` has the decimal marks and orders of dates that values showed,
    and ``schema`` the one that was followed, with its tables' ``headers``,
    which say whether each column is text."""

    read: dict[str, str] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    unread: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    has_typed_names: bool = False
    settled: dict[str, set[str]] = field(default_factory=dict)
    schema: Any = None
    # A database's name without its password, and the files that were read
    # under other names than their own.
    name: str = ''
    seen: set[str] = field(default_factory=set)
    headers: dict[str, dict[str, bool]] = field(default_factory=dict)
    # The attributes of nodes or of edges whose cells were split at bars.
    lists: set[str] = field(default_factory=set)
    # The digest of a database's address, and that of each class and relation.
    origin: str = ''
    origins: dict[str, str] = field(default_factory=dict)

    def report(self, doubts: list[str]) -> None:
        r"""Logs how the files were read, and warns of losses and doubts."""
        read = [f'Read {name}: {how}' for name, how in self.read.items()]
        for text in read + self._left_out(is_harmless=True):
            logger.info(printable(f'{text}.'))
        for text in self._losses() + doubts:
            logger.warning(printable(f'{text}.'))

    def warn(self, doubts: list[str]) -> None:
        r"""Raises the losses and doubts as Python's warnings."""
        for text in self._losses() + doubts:
            warnings.warn(text, stacklevel=3)

    def _left_out(self, is_harmless: bool) -> list[str]:
        return [
            f'Left out {count:,} {reason}'
            for reason, count in (+self.dropped).items()
            if reason.endswith(_HARMLESS) == is_harmless
        ]

    def _losses(self) -> list[str]:
        lines = self._left_out(is_harmless=False)
        if self.unread:
            named = ', '.join(self.unread[:_MAX_NAMED])
            if (more := len(self.unread) - _MAX_NAMED) > 0:
                named += f', and {more:,} more'
            lines.append(f'Did not read {named}')
        return lines
