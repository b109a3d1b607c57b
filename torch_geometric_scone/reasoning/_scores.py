from collections.abc import Callable

from torch import Tensor

from ..query import Query

Scorer = Callable[[Query], Tensor]


def check_scores(scores: Tensor, num_queries: int, num_nodes: int) -> None:
    if scores.shape != (num_queries, num_nodes):
        raise ValueError(
            f'Expected scores of shape [{num_queries}, {num_nodes}] (got '
            f'{list(scores.shape)}). Is the model one of another graph?'
        )
    if scores.max().isnan():
        raise FloatingPointError('A score is NaN, so there is no ranking')
