import warnings
from collections.abc import Iterable

import numpy as np

from .._ragged import Ragged
from ..graph import (
    KnowledgeGraph,
    check_split,
    inverse_facts,
    other_answers,
    sample_balanced,
    sample_shape,
)
from ..query import AnsweredQueries, Query, QueryArrays, named_template
from ._dataset import QueryDataset, UncachedQueries


def sample_queries(
    graph: KnowledgeGraph,
    shapes: str | Query | Iterable[str | Query],
    count: int,
    split: str = 'train',
    *,
    seed: int = 0,
    balanced: bool = False,
) -> QueryDataset:
    r"""Samples distinct queries of any shapes, by the benchmarks' protocol.

    Args:
        graph (KnowledgeGraph): The graph.
        shapes (str or Query or list): One shape or several. Each is a name
            such as :obj:`"2in"` or :obj:`"4p"`, a notation such as
            :obj:`"p(or(p(e), p(p(e))))"`, or any query of that shape.
        count (int): The number of queries of each shape. If the graph gives
            fewer, there is a warning.
        split (str, optional): A held-out split's queries have an answer that
            needs its facts. (default: :obj:`"train"`)
        seed (int, optional): The seed. (default: :obj:`0`)
        balanced (bool, optional): Whether a held-out split's answers are
            chosen as in `"Is Complex Query Answering Really Complex?"
            <https://arxiv.org/abs/2410.12537>`_. :obj:`count` is then the
            number of answers for each simpler shape that is left once the
            earlier splits' facts are used, and 1p is listed whole.
            (default: :obj:`False`)
    """
    check_split(split)
    if count < 1:
        raise ValueError(f"'count' must be positive (got {count})")
    listed = [shapes] if isinstance(shapes, str | Query) else shapes
    names = [s.shape_name if isinstance(s, Query) else s for s in listed]
    parts = []
    sample = sample_balanced if balanced else sample_shape
    for name in dict.fromkeys(names):
        parts.append(sample(graph, split, name, count, seed))
        found = parts[-1].queries.size
        if found == 0 or (found < count and not balanced):
            warnings.warn(
                f'The {split} split gave only {found:,} of {count:,} queries '
                f'of the shape {name}',
                stacklevel=2,
            )
    answered = AnsweredQueries.concat(parts)
    return UncachedQueries(graph, split, answered, 'sampled')


def fact_queries(graph: KnowledgeGraph, split: str) -> QueryDataset:
    r"""Asks for both ends of each fact of a split, relation by relation. The
    facts of all splits are filtered, as in link prediction."""
    facts = graph.facts[split]
    facts = np.concatenate([facts, inverse_facts(facts)])
    facts = facts[np.lexsort(facts.T[[2, 0, 1]])]
    starts = np.flatnonzero(np.diff(facts[:, :2], axis=0, prepend=-1).any(1))
    queries = QueryArrays.alike(named_template('1p')[0], facts[starts, :2])
    answers = Ragged(
        facts[:, 2].astype(np.int32), np.append(starts, len(facts))
    )
    others = other_answers(graph, 'test', queries, answers)
    answered = AnsweredQueries(queries, answers, others)
    return UncachedQueries(graph, split, answered, 'given')
