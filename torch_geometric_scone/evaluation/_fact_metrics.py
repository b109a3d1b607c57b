r"""Link prediction, fact by fact."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ..datasets import fact_queries
from ..graph import KnowledgeGraph, inverse_facts
from ..loader import whole
from ..query import Query
from ._baselines import BASELINES, Baseline
from ._metrics import METRICS, means_of, metrics_of
from ._ranks import rank_answers

TRIPLES = 'triples'


def rank_triples(
    reasoner: Callable[[Query], Tensor],
    graph: KnowledgeGraph,
    split: str,
    **options: Any,
) -> pd.DataFrame:
    r"""A table like that of :func:`rank_answers`, in which each fact of the
    split is a query, and its two ends are the answers."""
    if len(graph.facts[split]) == 0:
        raise ValueError(f'The {split} split has no facts to rank')
    queries = fact_queries(graph, split)
    table = rank_answers(reasoner, queries, **options)
    slots = whole(queries).node_arg.view(-1, 2).numpy()[table['query']]
    facts = np.column_stack([slots, table['answer']])
    facts = np.where(facts[:, 1:2] % 2 == 1, inverse_facts(facts), facts)
    table['query'] = np.unique(graph.fact_keys(facts), return_inverse=True)[1]
    table['shape'] = TRIPLES
    table['relation'] = np.array(graph.relations, object)[facts[:, 1] // 2]
    return table


def evaluate_triples(
    reasoner: Callable[[Query], Tensor],
    graph: KnowledgeGraph,
    split: str,
    **options: Any,
) -> pd.DataFrame:
    ranks = rank_triples(reasoner, graph, split, **options)
    rows = [
        {'relation': relation, **means_of(part)}
        for relation, part in ranks.groupby('relation', sort=False)
    ]
    table = pd.DataFrame(rows).rename(columns={'queries': 'facts'})
    means = {}
    for name, make in BASELINES.items():
        found = rank_triples(
            _of_queries(make(graph, 'train')), graph, split, **options
        )
        mrr = {
            r: means_of(part)['mrr'] for r, part in found.groupby('relation')
        }
        table[name], means[name] = (
            table['relation'].map(mrr),
            means_of(found)['mrr'],
        )
    table = table.sort_values('facts', ascending=False, kind='stable')
    overall = metrics_of(ranks)[TRIPLES]
    kept = (*METRICS, 'split', 'without_reverse', 'leak')
    table.attrs = {key: overall[key] for key in kept if key in overall}
    table.attrs.update(means.items())
    return table.reset_index(drop=True)


def _of_queries(score: Baseline) -> Callable[[Query], Tensor]:
    return lambda query: score(*query.node_arg.cpu().view(-1, 2).T)
