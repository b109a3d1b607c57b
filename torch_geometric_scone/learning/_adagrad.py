from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._compiled import compiled

_EPSILON = 1e-10


class RowAdagrad(torch.optim.Optimizer):
    r"""Adagrad that gathers the rows of a sparse gradient, where
    :class:`torch.optim.Adagrad` does slower arithmetic on sparse tensors. A
    rate may be a tensor, so that a dense update never waits for a GPU."""

    def __init__(
        self, groups: Iterable[dict[str, Any]], initial_sum: float = 0.0
    ) -> None:
        super().__init__(groups, {'lr': 0.0})
        self.initial_sum = initial_sum

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group['params']:
                if parameter.grad is not None:
                    self._move(parameter, parameter.grad, group['lr'])

    def _move(self, parameter: Tensor, grad: Tensor, lr: float) -> None:
        state = self.state[parameter]
        if not state:
            state['sum'] = torch.full_like(parameter, self.initial_sum)
        if not grad.is_sparse:
            spread = state['sum'].addcmul_(grad, grad).sqrt().add_(_EPSILON)
            parameter.addcdiv_(grad * lr, spread, value=-1)
            return
        grad = grad.coalesce()
        rows, grad = grad.indices()[0], grad.values()
        if grad.is_cpu and grad.dtype == torch.float32 and grad.dim() == 2:
            tensors = parameter, state['sum'], rows, grad
            _move_rows(*(x.detach().numpy() for x in tensors), np.float32(lr))
            torch.autograd.graph.increment_version(parameter)
            return
        total = state['sum'].index_select(0, rows).addcmul_(grad, grad)
        state['sum'].index_copy_(0, rows, total)
        spread = total.sqrt_().add_(_EPSILON)
        parameter.index_add_(0, rows, grad / spread, alpha=-lr)


@compiled(nogil=True, allocates=False, error_model='numpy')
def _move_rows(
    table: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
    grad: np.ndarray,
    lr: np.float32,
) -> None:
    for i, row in enumerate(rows):
        weight, total, part = table[row], sums[row], grad[i]
        for c in range(len(part)):
            total[c] += part[c] * part[c]
            weight[c] -= (
                lr * part[c] / (np.sqrt(total[c]) + np.float32(_EPSILON))
            )
