r"""Metrics as text."""

from collections.abc import Mapping
from typing import Any

from .._text import aligned
from ._metrics import METRICS, Metrics, Row

_TITLES = ('MRR', 'Hits@1', 'Hits@3', 'Hits@10')
_SPLITS = {'val': 'the valid split', 'unknown': 'an unknown split'}


def format_metrics(metrics: Metrics) -> str:
    r"""Returns the result of :func:`evaluate` as a table, in percent."""
    if not metrics:
        return 'No queries were ranked.'
    cells = {name: _cells(row) for name, row in metrics.items()}
    titles = list(next(iter(cells.values())))
    rows = [[name, *row.values()] for name, row in cells.items()]
    first = next(iter(metrics.values()))
    how = 'read from files' if first['origin'] == 'read' else first['origin']
    lines = [
        aligned([['shape', *(f'{title:>7}' for title in titles)], *rows]),
        f'Filtered, in percent. The queries were {how}.',
        *footnotes(first),
    ]
    for name in ('mean_p', 'mean_n'):
        if name in metrics:
            lines.append(f'{name} is the mean of {metrics[name]["shapes"]}.')
    if table := _by_missing_facts(metrics):
        note = (
            'MRR (share of answers) by the missing facts that they need. Each '
            'is a mean\nover queries, so the shares do not weigh them into '
            "the shape's MRR."
        )
        lines += ['', aligned(table), note]
    return '\n'.join(lines)


def footnotes(row: Mapping[Any, Any]) -> list[str]:
    r"""Says which split a row of metrics is of, and what flatters it."""
    split = row.get('split', 'unknown')
    lines = [f'The answers are of {_SPLITS.get(split, f"the {split} split")}.']
    if 'without_reverse' in row:
        lines.append(
            'Some of its facts have their reverse among the train facts. "No '
            'reverse" is the MRR\nof the answers that need another held-out '
            'fact.'
        )
    if 'leak' in row:
        lines.append(
            f'LEAK: the reasoner learned or read the {row["leak"]} facts, '
            f'which state answers that it ranked.'
        )
    return lines


def _cells(row: Row) -> dict[str, str]:
    cells = {
        title: _percent(row[metric])
        for title, metric in zip(_TITLES, METRICS, strict=True)
    }
    cells['queries'] = f'{row["queries"]:,}'
    if 'without_reverse' in row:
        cells['no reverse'] = _percent(
            (row['without_reverse'] or {}).get('mrr')
        )
    if 'size_error' in row:
        cells['size error'] = _percent(row['size_error'])
        cells['size correlation'] = _percent(row['size_correlation'])
    return cells


def _percent(value: float | None) -> str:
    return '-' if value is None else f'{100 * value:.1f}'


def _by_missing_facts(metrics: Metrics) -> list[list[str]]:
    rows = {
        name: row['by_missing_facts']
        for name, row in metrics.items()
        if 'by_missing_facts' in row
    }
    counts = sorted(
        {count for row in rows.values() for count in row},
        key=lambda count: (len(count), count),
    )

    def cell(row: dict[str, Any], count: str) -> str:
        if count not in row:
            return ''
        share = row[count]['answers'] / sum(p['answers'] for p in row.values())
        return f'{100 * row[count]["mrr"]:.1f} {f"({share:.0%})":>6}'

    body = [[n, *(cell(row, c) for c in counts)] for n, row in rows.items()]
    return [['missing', *counts], *body] if body else []
