r"""Files that hold a record on each line."""

import json
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ..datasets import read_lines, suffix_of
from ..graph import Triple

Item = TypeVar('Item')


def read_records(
    path: Path,
    from_json: Callable[[dict[str, Any]], Item],
    from_text: Callable[[str], Item | None],
) -> Iterator[Item]:
    r"""Reads JSON lines or plain ones, and names the line of any error."""
    is_json = suffix_of(path) in ('.json', '.jsonl')
    is_empty = True
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        is_json |= is_empty and line.lstrip().startswith('{')
        is_empty = False
        try:
            item = from_json(_object(line)) if is_json else from_text(line)
        except ValueError as error:
            raise ValueError(f'{path}, line {number}: {error}') from error
        if item is not None:
            yield item
    if is_empty:
        raise ValueError(f'{path} is empty')


def only_json(key: str) -> Callable[[str], Any]:
    def refuse(_: str) -> None:
        raise ValueError(f'expected a JSON object with "{key}"')

    return refuse


def _object(line: str) -> dict[str, Any]:
    advice = 'expected one JSON object on each line'
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(
            f'{advice} ({error.msg}, at character {error.pos + 1})'
        ) from error
    except RecursionError as error:
        raise ValueError(f'{advice}, but this nests too deeply') from error
    if not isinstance(record, dict):
        raise ValueError(f'{advice}, not a {type(record).__name__}')
    return record


def field(record: dict[str, Any], key: str) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise ValueError(f'{key!r} is missing from {repr(record)[:80]}')
    return record[key]


def as_list(value: Any) -> list[Any]:
    r"""People write a lone answer or topic without its brackets."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set) else [value]


def as_names(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, (as_text(n, 'a name') for n in as_list(value))))


def as_text(value: Any, what: str) -> str:
    r"""A whole number counts as text, since years are names too."""
    if type(value) not in (str, int):
        raise ValueError(f'{what} must be text (got {repr(value)[:80]})')
    return unicodedata.normalize('NFC', str(value)).strip()


class Names:
    r"""NSM gives line numbers in lists beside the file, and GRAFT-Net gives
    objects."""

    def __init__(self, path: Path) -> None:
        self.listed = cache(lambda name: list(_lines(path.with_name(name))))

    def __call__(self, item: Any, file: str = 'entities.txt') -> str:
        if isinstance(item, dict):
            return as_text(field(item, 'text'), 'a name')
        if type(item) is not int:
            return as_text(item, 'a name')
        if not 0 <= item < len(self.listed(file)):
            raise ValueError(f'{file} has no line for the id {item}')
        return self.listed(file)[item]

    def triple(self, row: Any, entities: str, relations: str) -> Triple:
        if not isinstance(row, list) or len(row) != 3:
            raise ValueError(f'{repr(row)[:80]} is not a triple')
        head, relation, tail = map(self, row, (entities, relations, entities))
        return head, relation, tail


def _lines(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise ValueError(f'its ids need {path}, which is missing')
    return map(str.strip, read_lines(path))
