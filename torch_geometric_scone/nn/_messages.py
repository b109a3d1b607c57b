r"""Relational message passing that never stores a message for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._compiled import compiled


def relational_sum(
    x: Tensor, factors: Tensor, edge_index: Tensor, edge_type: Tensor
) -> Tensor:
    r"""Sums ``x[source] * factors[type]`` over each node's incoming edges.
    ``x`` has a row for each node, and ``factors`` one for each relation."""
    factors = factors.to(x.dtype)
    if x.is_cpu and x.dtype in (torch.float32, torch.float64):
        return _RelationalSum.apply(x, factors, edge_index, edge_type)
    source, target = edge_index
    messages = x.index_select(0, source) * factors.index_select(0, edge_type)
    return torch.zeros_like(x).index_add_(0, target, messages)


class _RelationalSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        x, factors, (source, target), kind = map(_array, inputs)
        out = torch.zeros(x.shape, dtype=inputs[0].dtype)
        _add_products(out.numpy(), target, x, source, factors, kind)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, factors, (source, target), kind = map(_array, ctx.saved_tensors)
        of_x, of_factors = np.zeros_like(x), np.zeros_like(factors)
        of_out = _array(grad)
        _add_products(of_x, source, of_out, target, factors, kind)
        _add_products(of_factors, kind, of_out, target, x, source)
        return torch.from_numpy(of_x), torch.from_numpy(of_factors), None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


@compiled(nogil=True, fastmath={'contract'})
def _add_products(
    out: np.ndarray,
    out_rows: np.ndarray,
    a: np.ndarray,
    a_rows: np.ndarray,
    b: np.ndarray,
    b_rows: np.ndarray,
) -> None:
    for edge in range(len(out_rows)):
        total = out[out_rows[edge]]
        left, right = a[a_rows[edge]], b[b_rows[edge]]
        for i in range(len(total)):
            total[i] += left[i] * right[i]
