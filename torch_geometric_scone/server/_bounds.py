r"""Keeps a reply small enough for an agent to read."""

import json
from collections.abc import Iterator
from typing import Any

from ._types import Json

MAX_CHARACTERS = 24_000
_MAX_TEXT = 2000
# Part of such a list would be a false proof.
_PROOFS = ('support', 'predicted_facts', 'explanation')


def bounded_table(table: Json, skip: int) -> Json:
    r"""Keeps the known rows from ``skip`` on that fit, and up to half of the
    room for the predicted ones, which would otherwise be the first to go."""
    key = 'known'
    while key in table['variables']:
        key += '_'
    rows, size = table['rows'], MAX_CHARACTERS - _size(table | {'rows': []})
    if table['mode'] == 'threshold':  # Its order is the query's.
        listed, predicted = rows, []
    else:
        listed = [row for row in rows if row[key]]
        predicted = [row for row in rows if not row[key]]
    likeliest = _first(predicted, size // 2 if listed else size)
    page = _first(listed[skip:], size - _size(likeliest))
    notes = []
    if (end := skip + len(page)) < len(listed):
        notes.append(
            f'These are the rows {skip + 1:,} to {end:,} of {len(listed):,}. '
            f'For the next ones, call again with skip={end}'
        )
    if len(likeliest) < len(predicted):
        notes.append(
            f'Only the likeliest {len(likeliest):,} of {len(predicted):,} '
            f'predicted rows fit'
        )
    return table | {'rows': page + likeliest, 'hints': table['hints'] + notes}


def bounded_facts(reply: Json) -> Json:
    r"""Each fact has the labels of its ends, so the table of labels goes."""
    return bounded({key: reply[key] for key in ('facts', 'warnings')})


def bounded(reply: Json) -> Json:
    r"""Shortens the largest lists until the reply fits, and says so."""
    reply, omitted = _shortened(reply), 0
    while _size(reply) > MAX_CHARACTERS:
        lists = [items for items in _lists(reply) if len(items) > 1]
        if not lists:
            break
        longest = max(lists, key=lambda items: (len(items), _size(items)))
        kept = len(longest) * 3 // 4
        omitted += len(longest) - kept
        del longest[kept:]
    if omitted:
        reply['omitted'] = (
            f'{omitted:,} items at the ends of lists did not fit. Ask for '
            f'fewer, or list them with a query'
        )
    return reply


def _first(rows: list[Json], room: int) -> list[Json]:
    r"""The rows that fit, and at least one."""
    kept: list[Json] = []
    for row in map(_shortened, rows):
        room -= _size(row) + 2
        if room < 0:
            return kept or [bounded(row)]
        kept.append(row)
    return kept


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    if isinstance(value, str) and len(value) > _MAX_TEXT:
        return f'{value[:_MAX_TEXT]} [cut from {len(value):,} characters]'
    return value


def _lists(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
        for item in value:
            yield from _lists(item)
    elif isinstance(value, dict):
        for key in value:
            if key not in _PROOFS:
                yield from _lists(value[key])


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False))
