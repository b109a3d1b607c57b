r"""Tab-separated triples, labels and attributes."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..graph._graph import Triple

_ENTITY = {'entity', 'name', 'id', 'node', 'subject'}
TRIPLE_COLUMNS = (
    {'head', 'subject', 'source', 'from'},
    {'relation', 'predicate', 'property'},
    {'tail', 'object', 'target', 'to'},
)
_LABEL_COLUMNS = (_ENTITY, {'label'})
_ATTRIBUTE_COLUMNS = (_ENTITY, {'attribute', 'property'}, {'value'})

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_triples(path: Path) -> list[Triple]:
    rows = read_rows(path, TRIPLE_COLUMNS, 'head, relation, tail')
    return [(head, relation, tail) for _, (head, relation, tail) in rows]


def read_labels(path: Path) -> dict[str, str]:
    labels: dict[str, str] = {}
    for line, (name, label) in read_rows(
        path, _LABEL_COLUMNS, 'entity, label'
    ):
        if labels.setdefault(name, label) != label:
            raise ValueError(f'{path}, line {line}: {name!r} has two labels')
    return labels


def read_attributes(path: Path) -> list[tuple[str, str, float]]:
    rows = read_rows(path, _ATTRIBUTE_COLUMNS, 'entity, attribute, value')
    attributes = []
    for line, (name, attribute, text) in rows:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(
                f'{path}, line {line}: {text!r} is not a plain number such as '
                f'1234.5'
            )
        attributes.append((name, attribute, value))
    return attributes


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding='utf-8-sig') as file:
            yield from file
    except UnicodeDecodeError as error:
        raise ValueError(
            f'{path} is not UTF-8 text: save it with that encoding'
        ) from error


def read_rows(
    path: Path, headers: Sequence[set[str]], expected: str
) -> Iterator[tuple[int, list[str]]]:
    r"""Yields line numbers and cells. A first row that has one of ``headers``'
    words for each column gives their order."""
    order: list[int] | None = None
    header = None
    for line, text in enumerate(read_lines(path), start=1):
        cells = [_unquote(cell.strip()) for cell in text.strip().split('\t')]
        if not any(cells) or cells == header:
            continue
        if len(cells) != len(headers) or not all(cells):
            raise ValueError(
                f'{path}, line {line}: expected {len(headers)} columns '
                f'separated by tabs ({expected}), but found '
                f'{sum(map(bool, cells))} in {text.strip()[:60]!r}'
            )
        if order is None:
            words = [cell.lower() for cell in cells]
            order = [
                place
                for names in headers
                for place, word in enumerate(words)
                if word in names
            ]
            if sorted(order) == list(range(len(headers))):
                header = cells
                continue
            order = list(range(len(headers)))
        yield line, [cells[place] for place in order]


def quote(cell: str) -> str:
    r"""Writes a cell so that :func:`read_rows` reads it back."""
    if cell.startswith('"') or cell != cell.strip():
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _unquote(cell: str) -> str:
    # Only a wholly quoted cell: `"Weird Al" Yankovic` is a name as it stands.
    match = _QUOTED.fullmatch(cell) if cell.startswith('"') else None
    return match[1].replace('""', '"') if match else cell
