r"""Metrics by query shape, and their averages."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..datasets import QueryDataset
from ..query import (
    DE_MORGAN_SHAPES,
    LARGE_SHAPES,
    NEGATION_SHAPES,
    POSITIVE_SHAPES,
    SHAPES,
    Query,
)
from ._ranks import rank_answers

METRICS = ('mrr', 'hits@1', 'hits@3', 'hits@10')
AVERAGES = ('avg_p', 'avg_n', 'mean_p', 'mean_n')

Row = dict[str, Any]
Metrics = dict[str, Row]

_ORDER = (*POSITIVE_SHAPES, *LARGE_SHAPES, *SHAPES)
_SIZE_METRICS = ('size_error', 'size_correlation')


def evaluate(
    reasoner: Callable[[Query], Tensor],
    dataset: QueryDataset | Iterable[Query],
    *,
    batch_size: int | None = None,
    progress: bool = False,
    by_missing_facts: bool = False,
    answer_sizes: bool = False,
    allow_leak: bool = False,
) -> Metrics:
    r"""Returns the filtered MRR and Hits@1, 3 and 10 of each query shape.

    Each of a query's :obj:`answer` entities is ranked against the entities
    that are not answers at all. A tie costs half a place. Metrics are averaged
    within a query, then over a shape's queries. Every row also has its number
    of :obj:`"queries"`, their :obj:`"origin"` and their :obj:`"split"`.

    :obj:`"avg_p"` is the mean of the benchmarks' nine shapes without negation,
    and :obj:`"avg_n"` of their five with it. They need all of those shapes.
    The means of any other choice are :obj:`"mean_p"` and :obj:`"mean_n"`,
    which name their :obj:`"shapes"`.
    Shapes that a model cannot answer are left out with a notice, and so is an
    average that they belong to.

    Where train facts are the reverse of held-out ones, a row has
    :obj:`"without_reverse"`: the metrics of the answers that need some other
    held-out fact.

    In a process group, the ranks share the work, and all must call this.

    Args:
        reasoner (callable): Maps a batch of queries to scores of shape
            :math:`(B, N)`, as :class:`~torch_geometric_scone.SConE` does.
        dataset (QueryDataset or [Query]): The queries and their answers: a
            data set, a subset, a list or a loader.
        batch_size (int, optional): Queries ranked at once. (default: by the
            number of entities)
        progress (bool, optional): Whether to show a progress bar.
            (default: :obj:`False`)
        by_missing_facts (bool, optional): Whether each shape also gets
            :obj:`"by_missing_facts"`: the metrics for each least number of the
            split's own facts that prove an answer. (default: :obj:`False`)
        answer_sizes (bool, optional): Whether each row also gets the mean
            relative :obj:`"size_error"` of the predicted numbers of answers,
            and their Spearman :obj:`"size_correlation"` with the true ones.
            (default: :obj:`False`)
        allow_leak (bool, optional): Whether to rank answers that follow from
            facts which the reasoner has learned or reads. That is otherwise a
            :class:`ValueError`. Every row then has :obj:`"leak"`, the last
            split of those facts. (default: :obj:`False`)
    """
    return metrics_of(
        rank_answers(
            reasoner,
            dataset,
            batch_size=batch_size,
            progress=progress,
            by_missing_facts=by_missing_facts,
            answer_sizes=answer_sizes,
            allow_leak=allow_leak,
        )
    )


def mean_mrr(metrics: Metrics) -> float:
    r"""Returns the mean MRR over the shapes in a result of :func:`evaluate`.
    Training keeps the weights that are best by it."""
    shapes = [row for name, row in metrics.items() if name not in AVERAGES]
    return sum(row['mrr'] for row in shapes) / max(1, len(shapes))


def metrics_of(table: pd.DataFrame) -> Metrics:
    r"""Sums up a table of ranks."""
    notes = {str(k): v for k, v in table.attrs.items() if k != 'left_out'}
    parts = {str(name): part for name, part in table.groupby('shape')}
    names = dict.fromkeys([*filter(parts.__contains__, _ORDER), *parts])
    metrics = {name: _shape_row(parts[name], notes) for name in names}
    return with_averages(metrics, table.attrs['left_out'])


def means_of(table: pd.DataFrame) -> Row:
    r"""Averages within each query, and then over the queries."""
    _, query, counts = np.unique(
        table['query'], return_inverse=True, return_counts=True
    )
    ranks = table['rank'].to_numpy()
    values = np.stack([1 / ranks, ranks <= 1, ranks <= 3, ranks <= 10])
    means = (values / counts[query]).sum(axis=1) / len(counts)
    row = dict(zip(METRICS, means.tolist(), strict=True))
    return row | {'queries': len(counts)}


def _shape_row(table: pd.DataFrame, notes: Row) -> Row:
    row = means_of(table) | notes
    if 'has_reverse' in table:
        rest = table[~table['has_reverse']]
        row['without_reverse'] = means_of(rest) if len(rest) > 0 else None
    if 'size' in table:
        row |= _size_metrics(table.drop_duplicates('query'))
    # Negations are free, so De Morgan's unions would seem to be too.
    is_twin = table['shape'].iloc[0] in DE_MORGAN_SHAPES
    if 'missing_facts' in table and not is_twin:
        row['by_missing_facts'] = _by_missing_facts(table)
    return row


def _by_missing_facts(table: pd.DataFrame) -> Metrics:
    counts, rows = table['missing_facts'].fillna(np.inf).to_numpy(), {}
    for count in np.unique(counts):
        name = 'unproven' if np.isinf(count) else f'{count:.0f}'
        part = table[counts == count]
        rows[name] = means_of(part) | {'answers': len(part)}
    return rows


def _size_metrics(queries: pd.DataFrame) -> Row:
    true, predicted = queries['size'], queries['predicted_size']
    error = ((predicted - true).abs() / true).mean()
    varies = true.nunique() > 1 and predicted.nunique() > 1
    correlation = float(true.rank().corr(predicted.rank())) if varies else None
    return dict(zip(_SIZE_METRICS, (float(error), correlation), strict=True))


def averaged_shapes(
    shapes: Collection[str], left_out: Collection[str] = ()
) -> dict[str, list[str]]:
    r"""The averages that these shapes give, each with its members."""
    averages = {}
    for kind, standard in (('p', POSITIVE_SHAPES), ('n', NEGATION_SHAPES)):
        members = [name for name in shapes if _kind(name) == kind]
        if set(standard) <= set(members):
            averages[f'avg_{kind}'] = list(standard)
        is_whole = kind not in map(_kind, left_out)
        if is_whole and len(members) > 1 and set(members) != set(standard):
            averages[f'mean_{kind}'] = members
    return {name: averages[name] for name in AVERAGES if name in averages}


def with_averages(metrics: Metrics, left_out: Collection[str] = ()) -> Metrics:
    r"""Works the averages out anew from the rows of the shapes."""
    rows = {name: row for name, row in metrics.items() if name not in AVERAGES}
    for name, shapes in averaged_shapes(rows, left_out).items():
        rows[name] = _average([rows[shape] for shape in shapes])
        if name.startswith('mean'):
            rows[name]['shapes'] = ', '.join(shapes)
    return rows


def _kind(shape: str) -> str | None:
    if shape in DE_MORGAN_SHAPES:  # The same queries are among the unions.
        return None
    return 'n' if shape in NEGATION_SHAPES or 'not' in shape else 'p'


def _average(rows: list[Row]) -> Row:
    average: Row = {}
    for key in rows[0].keys() - {'by_missing_facts'}:
        values = [row[key] for row in rows]
        if None in values:
            average[key] = None
        elif key in METRICS + _SIZE_METRICS:
            average[key] = float(np.mean(values))
        elif key == 'without_reverse':
            average[key] = _average(values)
        else:
            average[key] = sum(values) if key == 'queries' else values[0]
    return {key: average[key] for key in rows[0] if key in average}
