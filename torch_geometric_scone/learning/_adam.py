import math

import numpy as np
import torch
from torch import Tensor
from torch.optim import SparseAdam

from .._compiled import compiled
from .._internals import works


class RowAdam(SparseAdam):
    r"""Does the arithmetic of :class:`torch.optim.SparseAdam` in one pass over
    a gradient's rows, if the tables are in single precision on a CPU."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        tables = [p for p in group['params'] if p.grad is not None]
        if not (all(map(_suits_kernel, tables)) and _shows_raw_rows()):
            super().step()
            return
        for table in tables:
            self._move(table, group['lr'], group['betas'], group['eps'])

    def _move(
        self, table: Tensor, lr: float, betas: tuple[float, float], eps: float
    ) -> None:
        state = self.state[table]
        if not state:
            state['step'] = 0
            state['exp_avg'] = torch.zeros_like(table)
            state['exp_avg_sq'] = torch.zeros_like(table)
        state['step'] += 1
        first, second = (1 - beta ** state['step'] for beta in betas)
        rates = [*(1 - beta for beta in betas), lr * math.sqrt(second) / first]
        assert table.grad is not None
        _move_rows(
            table.detach().numpy(),
            state['exp_avg'].numpy(),
            state['exp_avg_sq'].numpy(),
            *(x.numpy() for x in table.grad._indices()[0].sort(stable=True)),
            table.grad._values().contiguous().numpy(),
            np.array([*rates, eps], np.float32),
        )
        torch.autograd.graph.increment_version(table)


@works('A sparse gradient with repeated rows')
def _shows_raw_rows() -> None:
    grad = torch.ones(1, 1, device='cpu').to_sparse(1)
    grad._indices(), grad._values()


def _suits_kernel(table: Tensor) -> bool:
    grad = table.grad
    return (
        table.is_cpu
        and table.dtype == torch.float32
        and grad is not None
        and grad.is_sparse
        and grad.sparse_dim() == grad.dense_dim() == 1
    )


@compiled(nogil=True, error_model='numpy')
def _move_rows(
    table: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    grad: np.ndarray,
    constants: np.ndarray,
) -> None:
    r"""``rows`` is sorted, and ``grad[places[i]]`` belongs to ``rows[i]``."""
    mean_rate, square_rate, step_size, eps = constants
    total = np.zeros(table.shape[1], np.float32)
    for i, row in enumerate(rows):
        part = grad[places[i]]
        for c in range(len(total)):
            total[c] += part[c]
        if i + 1 < len(rows) and rows[i + 1] == row:
            continue
        weight, mean, square = table[row], means[row], squares[row]
        for c in range(len(total)):
            mean[c] += (total[c] - mean[c]) * mean_rate
            square[c] += (total[c] * total[c] - square[c]) * square_rate
            weight[c] -= step_size * (mean[c] / (np.sqrt(square[c]) + eps))
        total[:] = 0
