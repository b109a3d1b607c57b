from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from .._processes import gather_objects, rank, world_size
from .._progress import say
from .._ragged import Ragged
from .._ranking import filtered_ranks
from .._text import aligned
from ..datasets import QueryDataset
from ..loader import QueryLoader
from ..query import (
    NEGATION_SHAPES,
    POSITIVE_SHAPES,
    SHAPES,
    AnsweredQueries,
    Query,
    check_ids,
    shape_names,
    to_answered,
)
from ..reasoning import check_scores
from ._answerable import Answerable, answerable
from ._breakdown import Breakdown, breakdown_table

METRICS = ('mrr', 'hits@1', 'hits@3', 'hits@10')
AVERAGES = {'avg_p': POSITIVE_SHAPES, 'avg_n': NEGATION_SHAPES}

Metrics = dict[str, dict[str, Any]]

# Scores held at once, which sets the batch size.
_MAX_SCORES = 2**25
_BATCH_SIZES = (16, 512)


def evaluate(
    reasoner: Callable[[Query], Tensor],
    dataset: QueryDataset,
    *,
    batch_size: int | None = None,
    progress: bool = False,
    by_missing_facts: bool = False,
) -> Metrics:
    r"""Returns the filtered MRR and Hits@1, 3 and 10 of each query shape.

    Each of a query's :obj:`answer` entities is ranked against the entities
    that are not answers at all. A tie costs half a place. Metrics are averaged
    within a query, then over a shape's queries. :obj:`"avg_p"` is the mean of
    the nine shapes without negation and :obj:`"avg_n"` of the five with it, or
    of those present. Every row also has its number of :obj:`"queries"`, and
    their :obj:`"origin"`.

    Shapes that a model cannot answer are left out with a notice, and so is an
    average that they belong to.

    In a process group, the ranks share the work, and all must call this.

    Args:
        reasoner (callable): Maps a batch of queries to scores of shape
            :math:`(B, N)`, as :class:`~torch_geometric_scone.SConE` does.
        dataset (QueryDataset): The queries and their answers.
        batch_size (int, optional): Queries ranked at once. (default: by the
            number of entities)
        progress (bool, optional): Whether to show a progress bar.
            (default: :obj:`False`)
        by_missing_facts (bool, optional): Whether each shape also gets
            :obj:`"by_missing_facts"`: the :obj:`"mrr"`, :obj:`"queries"` and
            :obj:`"answers"` for each least number of facts outside the train
            split that prove an answer. (default: :obj:`False`)
    """
    chosen = answerable(reasoner, dataset)
    if chosen.notice:
        say(chosen.notice)
    parts = None
    if by_missing_facts:
        parts = Breakdown(dataset.graph, dataset.split)
    return rank_queries(reasoner, chosen, batch_size, progress, parts)


@torch.no_grad()
def rank_queries(
    reasoner: Callable[[Query], Tensor],
    chosen: Answerable,
    batch_size: int | None = None,
    progress: bool = False,
    breakdown: Breakdown | None = None,
) -> Metrics:
    dataset = chosen.dataset
    num_nodes = dataset.graph.num_nodes
    size = batch_size or int(np.clip(_MAX_SCORES // num_nodes, *_BATCH_SIZES))
    own = range(rank(), len(dataset), world_size())
    batches = QueryLoader(dataset, size, sampler=own)
    hide = None if progress and rank() == 0 else True
    totals: dict[str, np.ndarray] = {}
    with evaluation_mode(reasoner):
        for batch in tqdm(batches, 'Ranking', leave=False, disable=hide):
            answered, scores = to_answered(batch), reasoner(batch)
            check_scores(scores, answered.queries.size, num_nodes)
            check_answers(answered, num_nodes)
            ranks = filtered_ranks(scores, *answered[1:])
            values = _per_query(ranks, answered.answers)
            names = shape_names(answered.queries)
            for name in set(names):
                total = values[names == name].sum(axis=0)
                totals[name] = totals.get(name, 0) + total
            if breakdown is not None:
                breakdown.add(answered, ranks)
    metrics = _summarise(gather_objects(totals), dataset.origin)
    for average, shapes in AVERAGES.items():
        if set(shapes) & set(chosen.left_out):
            metrics.pop(average, None)
    if breakdown is not None:
        for name, parts in breakdown.by_shape().items():
            metrics[name]['by_missing_facts'] = parts
    return metrics


def format_metrics(metrics: Metrics) -> str:
    r"""Returns the result of :func:`evaluate` as a table, in percent."""
    width = max(map(len, ['shape', *metrics]))
    titles = ['MRR', 'Hits@1', 'Hits@3', 'Hits@10', 'queries']
    lines = ['shape'.ljust(width) + ''.join(f'{t:>9}' for t in titles)]
    for name, row in metrics.items():
        cells = ''.join(f'{100 * row[metric]:9.1f}' for metric in METRICS)
        lines.append(f'{name:{width}}{cells}{row["queries"]:9,}')
    for origin in {row['origin'] for row in metrics.values()}:
        how = 'read from files' if origin == 'read' else 'sampled'
        lines.append(f'Filtered, in percent. The queries were {how}.')
    if table := breakdown_table(metrics):
        note = 'MRR (share of answers) by the missing facts that they need.'
        lines += ['', aligned(table), note]
    return '\n'.join(lines)


@contextmanager
def evaluation_mode(reasoner: Any) -> Iterator[None]:
    modules = (
        reasoner.modules() if isinstance(reasoner, torch.nn.Module) else ()
    )
    training = [module for module in modules if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


def check_answers(answered: AnsweredQueries, num_nodes: int) -> None:
    if not answered.answers.counts.all():
        raise ValueError('Every query to rank needs an answer')
    for answers in (answered.answers, answered.easy_answers):
        check_ids(answers.values, num_nodes, 'Entity')


def rank_metrics(ranks: np.ndarray) -> np.ndarray:
    r"""Each rank's ``METRICS``, along a new last dimension."""
    return np.stack([1 / ranks, ranks <= 1, ranks <= 3, ranks <= 10], axis=-1)


def _per_query(ranks: np.ndarray, answers: Ragged) -> np.ndarray:
    r"""Returns each query's metrics, and a 1 to count it by."""
    values = np.column_stack([rank_metrics(ranks), np.ones(len(ranks))])
    sums = np.add.reduceat(values, answers.ptr[:-1])
    return sums / answers.counts[:, None]


def _summarise(parts: list[dict[str, np.ndarray]], origin: str) -> Metrics:
    def row(means: np.ndarray, count: float) -> dict[str, Any]:
        values = dict(zip(METRICS, means.tolist(), strict=True))
        return values | {'queries': round(count), 'origin': origin}

    found = {name for part in parts for name in part}
    names = [n for n in SHAPES if n in found] + sorted(found - SHAPES.keys())
    totals = {
        n: np.sum([p[n] for p in parts if n in p], axis=0) for n in names
    }
    metrics = {n: row(t[:-1] / t[-1], t[-1]) for n, t in totals.items()}
    for average, shapes in AVERAGES.items():
        if present := [totals[name] for name in shapes if name in totals]:
            means = np.mean([t[:-1] / t[-1] for t in present], axis=0)
            metrics[average] = row(means, sum(t[-1] for t in present))
    return metrics
