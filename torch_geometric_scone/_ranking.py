r"""Filtered ranks. Answers are overwritten with NaN, which compares neither
above nor equal to any score."""

import numpy as np
import torch
from torch import Tensor

from ._compiled import compiled
from ._ragged import Ragged

# Comparisons held at once on a GPU.
_MAX_COMPARISONS = 2**26


def check_scores(scores: Tensor, num_queries: int, num_nodes: int) -> None:
    if scores.shape != (num_queries, num_nodes):
        raise ValueError(
            f'Expected scores of shape [{num_queries}, {num_nodes}] (got '
            f'{list(scores.shape)}). Is the model one of another graph?'
        )
    if scores.max().isnan():
        raise FloatingPointError('A score is NaN, so there is no ranking')


def filtered_ranks(
    scores: Tensor, answers: Ragged, easy: Ragged
) -> np.ndarray:
    r"""Returns each answer's rank among the entities that are no answers."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if scores.is_cpu:
        return _count_rivals(scores.contiguous().numpy(), *answers, *easy)
    return ranks_on_device(scores, answers, easy)


def ranks_on_device(
    scores: Tensor, answers: Ragged, easy: Ragged
) -> np.ndarray:
    def cells(ragged: Ragged) -> tuple[Tensor, Tensor]:
        rows = np.repeat(np.arange(len(scores)), ragged.counts)
        both = torch.from_numpy(np.stack([rows, ragged.values]))
        row, column = both.to(scores.device)
        return row, column

    row, column = cells(answers)
    targets = scores[row, column].unsqueeze(1)
    rivals = scores.clone()
    rivals[row, column] = rivals[cells(easy)] = torch.nan
    size = max(1, _MAX_COMPARISONS // scores.size(1))
    halves = []
    for rows, target in zip(row.split(size), targets.split(size), strict=True):
        others = rivals[rows]
        halves.append((others > target).sum(1) + (others >= target).sum(1))
    return 1 + torch.cat(halves).cpu().numpy() / 2


@compiled(nogil=True)
def _count_rivals(
    scores: np.ndarray,
    answers: np.ndarray,
    ptr: np.ndarray,
    easy: np.ndarray,
    easy_ptr: np.ndarray,
) -> np.ndarray:
    ranks = np.empty(len(answers))
    for query in range(len(scores)):
        rivals = scores[query].copy()
        for entity in answers[ptr[query] : ptr[query + 1]]:
            rivals[entity] = np.nan
        for entity in easy[easy_ptr[query] : easy_ptr[query + 1]]:
            rivals[entity] = np.nan
        for i in range(ptr[query], ptr[query + 1]):
            target, halves = scores[query, answers[i]], 0
            for j in range(len(rivals)):
                halves += (rivals[j] > target) + (rivals[j] >= target)
            ranks[i] = 1 + halves / 2
    return ranks
