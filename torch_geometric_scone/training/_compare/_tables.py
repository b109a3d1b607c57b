r"""The tables of a comparison, apart from how they are written."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...evaluation import AVERAGES, TRIPLES, footnotes
from ._paper import PAPER_TABLES

Results = dict[str, list[dict[str, Any]]]
Comparison = dict[str, Results]

_SPREAD = (
    'In percent: the mean ± the standard deviation over {seeds}. A dash is a '
    'figure that the row cannot give.'
)
_FACT_METRICS = {
    'MRR': 'mrr',
    'Hits@1': 'hits@1',
    'Hits@3': 'hits@3',
    'Hits@10': 'hits@10',
}


class Figure(NamedTuple):
    r"""A metric in percent, over the seeds."""

    mean: float
    deviation: float | None

    def __str__(self) -> str:
        spread = '' if self.deviation is None else f'±{self.deviation:.1f}'
        return f'{self.mean:.1f}{spread}'


class ResultTable(NamedTuple):
    r"""The first of the ``columns`` heads the rows' names."""

    title: str
    columns: list[str]
    rows: dict[str, list[Figure | str]]
    note: str


def tables_of(comparison: Comparison) -> Iterator[ResultTable]:
    for name, results in comparison.items():
        paper, names = PAPER_TABLES[name], _metric_names(results)
        averages = [n for n in AVERAGES if n in names]
        shapes = [n for n in names if n not in AVERAGES]
        if name != 'models':
            shapes = [n for n in paper.shapes if n in names]
        paths = {n: [n, 'mrr'] for n in averages + shapes}
        if TRIPLES in names:
            paths = {n: [TRIPLES, key] for n, key in _FACT_METRICS.items()}
        table = _table(f'{paper.title}, MRR', name, results, paths)
        if TRIPLES in names:
            table = table._replace(title=f'{paper.title}, on single facts')
        sizes = ['parameters'] if paper.counts_parameters else []
        for size in [*sizes, 'updates']:
            table.columns.append(size)
            for row, seeds in results.items():
                mean = statistics.mean(result[size] for result in seeds)
                table.rows[row].append(f'{mean:,.0f}')
        yield table
        if any('paired' in seeds[0] for seeds in results.values()):
            yield _paired(results)
        yield from _further(name, results, [*averages, *shapes] or names)


def _metric_names(results: Results) -> list[str]:
    r"""The shapes and averages, as the row that has the most orders them."""
    found = [
        result['metrics'] for seeds in results.values() for result in seeds
    ]
    found.sort(key=len, reverse=True)
    return list(dict.fromkeys(name for metrics in found for name in metrics))


def _further(
    name: str, results: Results, names: Sequence[str]
) -> Iterator[ResultTable]:
    r"""The tables of the metrics that not every evaluation has."""
    rows = [
        (shape, row)
        for seeds in results.values()
        for shape, row in seeds[0]['metrics'].items()
    ]
    counts: dict[str, dict[str, None]] = {shape: {} for shape in names}
    for shape, row in rows:
        counts.get(shape, {}).update(
            dict.fromkeys(row.get('by_missing_facts', ()))
        )
    paths = {
        f'{shape} ({count})': [shape, 'by_missing_facts', count, 'mrr']
        for shape, found in counts.items()
        if len(found) > 1
        for count in found
    }
    if paths:
        title = 'MRR by the number of missing facts that an answer needs'
        table = _table(title, name, results, paths)
        widest = max(
            (seeds[0]['metrics'] for seeds in results.values()), key=len
        )
        table.rows['(queries)'] = [
            f'{_value(widest, [*path[:-1], "queries"]) or 0:,}'
            for path in paths.values()
        ]
        note = 'Shapes whose answers all need the same number are left out.'
        yield table._replace(note=f'{table.note} {note}')
    for title, keys in (
        (
            'MRR without the reverses of train facts',
            ['without_reverse', 'mrr'],
        ),
        ('Mean relative error of the number of answers', ['size_error']),
        ('Rank correlation of the number of answers', ['size_correlation']),
    ):
        if any(keys[0] in row for _, row in rows):
            yield _table(title, name, results, {n: [n, *keys] for n in names})


def _table(
    title: str, name: str, results: Results, paths: dict[str, list[str]]
) -> ResultTable:
    r"""``paths`` has the keys that lead to each column's value."""
    rows = {
        row: [_figure(seeds, path) for path in paths.values()]
        for row, seeds in results.items()
    }
    seeds = next(iter(results.values()))
    notes = [_SPREAD.format(seeds=f'{len(seeds)} seeds')]
    if len(seeds) == 1:
        notes = ['In percent, from one seed.']
    first: dict[str, Any] = next(iter(seeds[0]['metrics'].values()), {})
    notes += footnotes({k: first[k] for k in first.keys() & {'split', 'leak'}})
    notes.append(_origin(seeds[0], first))
    for mean in sorted(paths.keys() & {'mean_p', 'mean_n'}):
        shapes = next(
            result['metrics'][mean]['shapes']
            for seeds in results.values()
            for result in seeds
            if mean in result['metrics']
        )
        notes.append(f'{mean} is the mean of {shapes}.')
    return ResultTable(title, [name, *paths], rows, ' '.join(notes))


def _origin(result: dict[str, Any], row: dict[str, Any]) -> str:
    text = f'Trained on {result["data"]}'
    if 'graph' in result:
        text += f', and ranked on the other graph of {result["graph"]}'
    if row.get('origin') == 'sampled':
        text += ', with sampled queries'
    if result['max_queries'] is not None:
        text += (
            f'. Up to {result["max_queries"]:,} queries a shape were ranked'
        )
    return f'{text}.'


def _value(metrics: Any, path: list[str]) -> Any:
    for key in path:
        metrics = (metrics or {}).get(key)
    return metrics


def _figure(seeds: list[dict[str, Any]], path: list[str]) -> Figure | str:
    found = [_value(result['metrics'], path) for result in seeds]
    if None in found:
        return '-'
    values = [100 * value for value in found]
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Figure(statistics.mean(values), deviation)


def _paired(results: Results) -> ResultTable:
    *others, last = results
    tested = {n for row in others for n in results[row][0].get('paired', ())}
    names = [name for name in (*AVERAGES, TRIPLES) if name in tested]
    rows: dict[str, list[Figure | str]] = {row: [] for row in others}
    for row, cells in rows.items():
        for name in names:
            tests = [seed.get('paired', {}).get(name) for seed in results[row]]
            if None in tests:
                cells += ['-', '-']
                continue
            gains = [test['difference'] for test in tests]
            chances = [test['p_value'] for test in tests]
            is_unsure = None in chances or min(gains) < 0 < max(gains)
            worst = 1.0 if is_unsure else max(chances)
            cells += [f'{100 * statistics.mean(gains):+.1f}', f'{worst:.2g}']
    return ResultTable(
        f'Differences from {last}',
        ['models', *(column for name in names for column in (name, 'p'))],
        rows,
        "p is the largest of the seeds' paired t-tests over the queries, or 1 "
        'if the seeds disagree on the sign.',
    )
