r"""A comparison as text, as LaTeX and as CSV."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._files import atomic_path, atomic_write
from ..._text import aligned, printable
from ...datasets import write_table
from ...evaluation import METRICS
from ._tables import Comparison, Figure, ResultTable, tables_of

LATEX, CSV = 'tables.tex', 'results.csv'

_ESCAPES = str.maketrans(
    {sign: f'\\{sign}' for sign in '&%$#_{}'}
    | {
        '\\': r'\textbackslash{}',
        '~': r'\textasciitilde{}',
        '^': r'\textasciicircum{}',
        '<': r'\textless{}',
        '>': r'\textgreater{}',
        '|': r'\textbar{}',
        '[': '{[}',
        '*': '{*}',
        '±': r'$\pm$',
    }
)
_COLUMNS = [
    'table',
    'row',
    'seed',
    'data',
    'other_graph',
    'split',
    'shape',
    'answers',
    'queries',
]
_VALUES = [*METRICS, 'size_error', 'size_correlation']


def format_comparison(comparison: Comparison) -> str:
    r"""Returns the result of :func:`compare` as tables, in percent."""
    parts = []
    for title, columns, rows, note in tables_of(comparison):
        lines = [[printable(row), *map(str, rows[row])] for row in rows]
        table = aligned([columns, *lines])
        parts.append(f'{printable(title)}\n{table}\n{textwrap.fill(note, 79)}')
    return '\n\n'.join(parts)


def write_comparison(comparison: Comparison, out: Path) -> None:
    tables = map(_latex, tables_of(comparison))
    head = '% Needs the packages booktabs and adjustbox.'
    with atomic_write(out / LATEX) as file:
        file.write('\n\n'.join([head, *tables]).encode() + b'\n')
    with atomic_path(out / CSV) as draft:
        write_table(draft, _COLUMNS + _VALUES, _records(comparison), 'excel')


def _latex(table: ResultTable) -> str:
    def text(cell: str) -> str:
        return printable(cell).translate(_ESCAPES)

    def cell(value: Figure | str) -> str:
        if isinstance(value, str):
            return '--' if value == '-' else text(value)
        mean, deviation = value
        spread = '' if deviation is None else rf'_{{\pm {deviation:.1f}}}'
        return f'${mean:.1f}{spread}$'

    rows = [
        [text(row), *map(cell, cells)] for row, cells in table.rows.items()
    ]
    header, *body = (
        ' & '.join(row) + r' \\' for row in [map(text, table.columns), *rows]
    )
    # The paper's number would stand beside the one that LaTeX gives.
    title = table.title
    if title.startswith('Table '):
        title = title.partition(': ')[2]
    lines = [
        r'\begin{table}',
        r'\centering',
        rf'\caption{{{text(f"{title[0].upper()}{title[1:]}. {table.note}")}}}',
        r'\begin{adjustbox}{max width=\linewidth}',
        rf'\begin{{tabular}}{{l{"r" * (len(table.columns) - 1)}}}',
        r'\toprule',
        header,
        r'\midrule',
        *body,
        r'\bottomrule',
        r'\end{tabular}',
        r'\end{adjustbox}',
        r'\end{table}',
    ]
    return '\n'.join(lines)


def _records(comparison: Comparison) -> Iterator[list[Any]]:
    r"""One for each seed and shape, and for each part of a shape's answers."""
    for table, rows in comparison.items():
        for name, seeds in rows.items():
            for result in seeds:
                run = [result['seed'], result['data'], result.get('graph')]
                for shape, row in result['metrics'].items():
                    start = [table, name, *run, row['split'], shape]
                    for answers, part in _parts(row).items():
                        values = [part.get(key) for key in _VALUES]
                        yield [*start, answers, part['queries'], *values]


def _parts(row: dict[str, Any]) -> dict[str, dict[str, Any]]:
    parts = {'all': row}
    for count, part in row.get('by_missing_facts', {}).items():
        parts[f'missing facts: {count}'] = part
    if row.get('without_reverse'):
        parts['without reverse'] = row['without_reverse']
    return parts
