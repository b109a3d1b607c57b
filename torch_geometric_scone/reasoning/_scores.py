from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..query import Operator, Query, QueryArrays, as_batch

Scorer = Callable[[Query], Tensor]

_ONE_HOP = np.array([Operator.ANCHOR, Operator.PROJECTION], np.int64)


def one_hop(source: Tensor, relation: Tensor) -> Query:
    args = torch.stack([source, relation], dim=1).cpu().numpy()
    return as_batch(QueryArrays.alike(_ONE_HOP, args))


def check_scores(scores: Tensor, num_queries: int, num_nodes: int) -> None:
    if scores.shape != (num_queries, num_nodes):
        raise ValueError(
            f'Expected scores of shape [{num_queries}, {num_nodes}] (got '
            f'{list(scores.shape)}). Is the model one of another graph?'
        )
    if scores.max().isnan():
        raise FloatingPointError('A score is NaN, so there is no ranking')
