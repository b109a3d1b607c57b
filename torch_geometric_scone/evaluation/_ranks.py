r"""The filtered rank of every answer, which all metrics are made from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._log import logger
from .._processes import gather_objects, rank, world_size
from .._progress import tracked
from .._ranking import check_scores, filtered_ranks
from ..datasets import QueryDataset, split_of, with_easy_answers
from ..graph import KnowledgeGraph
from ..loader import Queries, gather, listed
from ..query import AnsweredQueries, Query, check_ids, shape_names, to_answered
from . import _columns
from ._answerable import Answerable, answerable
from ._leaks import Watched, graph_of, leaked_split, spot_check

# Scores held at once, which sets the batch size.
_MAX_SCORES = 2**25
_BATCH_SIZES = (16, 512)
# A scorer that asks for larger batches may hold this many.
_MAX_SCORES_ON_REQUEST = 2**26
_NO_RANKS = {'query': int, 'shape': object, 'answer': int, 'rank': float}


class RankedBatch(NamedTuple):
    answered: AnsweredQueries
    rows: np.ndarray
    ranks: np.ndarray
    columns: dict[str, np.ndarray]


def rank_answers(
    reasoner: Callable[[Query], Tensor],
    dataset: QueryDataset | Iterable[Query],
    *,
    batch_size: int | None = None,
    progress: bool = False,
    by_missing_facts: bool = False,
    answer_sizes: bool = False,
    allow_leak: bool = False,
) -> pd.DataFrame:
    r"""Returns the ranks that :func:`evaluate` averages, and takes its
    arguments.

    There is a row for each answer of each query. :obj:`query` is its place
    among the given ones, and the other columns are its :obj:`shape` and
    :obj:`notation`, the :obj:`answer`'s id, and its filtered :obj:`rank`.
    :obj:`attrs` names the :obj:`"split"`.

    :obj:`by_missing_facts` adds :obj:`missing_facts` and
    :obj:`reduced_shape`, and :obj:`answer_sizes` adds the query's :obj:`size`
    and :obj:`predicted_size`. Where train facts are the reverse of held-out
    ones, :obj:`has_reverse` marks the answers that need no others.
    """
    queries = listed(dataset)
    graph = graph_of(reasoner, queries)
    if not isinstance(queries, QueryDataset):
        queries = with_easy_answers(graph, queries)
    chosen = answerable(reasoner, queries)
    if chosen.notice:
        logger.info(chosen.notice)
    leaks = []

    def check(scorer: object) -> None:
        leaks.append(leaked_split(scorer, chosen.dataset, allow_leak))

    check(reasoner)
    split = _split(graph, chosen.dataset)

    columns: list[_columns.Columns] = [_columns.notations]
    if by_missing_facts or answer_sizes:
        if graph is None or split is None:
            raise ValueError(
                "'by_missing_facts' and 'answer_sizes' need the queries' "
                'graph: pass QueryDataset.from_queries(graph, queries, split)'
            )
        if by_missing_facts:
            columns.append(_columns.missing_facts(graph, split))
        if answer_sizes:
            are_degrees = getattr(reasoner, 'scores_are_degrees', False)
            columns.append(_columns.answer_sizes(graph, split, are_degrees))
    if graph and split and (reverses := _columns.reverses(graph, split)):
        columns.append(reverses)

    if not isinstance(reasoner, torch.nn.Module):
        reasoner = Watched(reasoner, check)
    batches = ranked_batches(reasoner, chosen, batch_size, progress, columns)
    table = rank_table(batches, chosen)
    table.attrs['split'] = split or 'unknown'
    if any(leaks):
        table.attrs['leak'] = leaks[-1] or leaks[0]
    return table


def _split(graph: KnowledgeGraph | None, queries: Queries) -> str | None:
    if isinstance(queries, QueryDataset):
        return queries.split
    if graph is None:
        return None
    return split_of(graph, spot_check(queries, graph.num_nodes))


def rank_table(
    batches: Iterable[RankedBatch], chosen: Answerable
) -> pd.DataFrame:
    r"""Joins the batches of all processes."""
    parts = gather_objects([_table_of(batch) for batch in batches])
    tables = [table for part in parts for table in part]
    empty = pd.DataFrame(columns=list(_NO_RANKS)).astype(_NO_RANKS)
    table = pd.concat(tables) if tables else empty
    table = table.sort_values(['query', 'answer'], ignore_index=True)
    table.attrs = {
        'origin': getattr(chosen.dataset, 'origin', 'given'),
        'split': getattr(chosen.dataset, 'split', 'unknown'),
        'left_out': list(chosen.left_out),
    }
    return table


def _table_of(batch: RankedBatch) -> pd.DataFrame:
    (queries, answers, _), rows, ranks, columns = batch
    first = {
        'query': rows.repeat(answers.counts),
        'shape': shape_names(queries).repeat(answers.counts),
    }
    if 'notation' in columns:
        first['notation'] = columns['notation']
    ranked = {'answer': answers.values.astype(np.int64), 'rank': ranks}
    return pd.DataFrame(first | ranked | columns)


@torch.no_grad()
def ranked_batches(
    reasoner: Callable[[Query], Tensor],
    chosen: Answerable,
    batch_size: int | None = None,
    progress: bool = False,
    columns: Sequence[_columns.Columns] = (),
) -> Iterator[RankedBatch]:
    r"""Ranks this process's share of the queries."""
    dataset = chosen.dataset
    local_rows = range(rank(), len(dataset), world_size())
    if len(local_rows) == 0:
        return
    with evaluation_mode(reasoner):
        if isinstance(dataset, QueryDataset):
            num_nodes = dataset.graph.num_nodes
        else:  # A list has no graph, so the scores give its size.
            num_nodes = reasoner(gather(dataset, [0])).size(-1)
        size = batch_size or _batch_size(reasoner, num_nodes)
        starts = range(0, len(local_rows), size)
        for start in tracked(starts, 'Ranking', shown=progress):
            rows = local_rows[start : start + size]
            batch = gather(dataset, rows)
            answered, scores = to_answered(batch), reasoner(batch)
            check_scores(scores, answered.queries.size, num_nodes)
            check_answers(answered, num_nodes)
            ranks = filtered_ranks(scores, *answered[1:])
            found: dict[str, np.ndarray] = {}
            for more in columns:
                found |= more(answered, scores)
            del scores  # Frees them before the next batch is scored.
            yield RankedBatch(answered, chosen.rows[rows], ranks, found)


def ranking_size(num_nodes: int) -> int:
    r"""How many queries to rank at once."""
    return int(np.clip(_MAX_SCORES // num_nodes, *_BATCH_SIZES))


def _batch_size(reasoner: object, num_nodes: int) -> int:
    asked = getattr(reasoner, 'min_ranking_batch', 0)
    granted = min(asked, _MAX_SCORES_ON_REQUEST // num_nodes)
    return max(ranking_size(num_nodes), granted)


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
