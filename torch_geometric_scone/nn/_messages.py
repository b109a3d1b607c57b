r"""Relational message passing that never stores a message for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._compiled import compiled

# Without the kernel, messages of this many values are held at a time.
_VALUES_AT_ONCE = 2**26


def relational_sum(
    x: Tensor, factors: Tensor, edge_index: Tensor, edge_type: Tensor
) -> Tensor:
    r"""Sums ``x[source] * factors[type]`` over each node's incoming edges.
    ``x`` has a row for each node, and ``factors`` one for each relation."""
    return _RelationalSum.apply(x, factors.to(x.dtype), edge_index, edge_type)


class _RelationalSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        x, factors, (source, target), kind = inputs
        return _sum_of_products(len(x), target, x, source, factors, kind)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, factors, (source, target), kind = ctx.saved_tensors
        return (
            _sum_of_products(len(x), source, grad, target, factors, kind),
            _sum_of_products(len(factors), kind, grad, target, x, source),
            None,
            None,
        )


def _sum_of_products(
    size: int,
    out_rows: Tensor,
    a: Tensor,
    a_rows: Tensor,
    b: Tensor,
    b_rows: Tensor,
) -> Tensor:
    r"""Adds a row of ``a`` times a row of ``b`` to a row of the result, for
    each edge."""
    out = a.new_zeros(size, a.size(1))
    if a.is_cpu and a.dtype in (torch.float32, torch.float64):
        tensors = out, out_rows, a, a_rows, b, b_rows
        _add_products(*(x.detach().contiguous().numpy() for x in tensors))
        return out
    step = max(1, _VALUES_AT_ONCE // a.size(1))
    for start in range(0, len(out_rows), step):
        edges = slice(start, start + step)
        messages = a.index_select(0, a_rows[edges])
        messages.mul_(b.index_select(0, b_rows[edges]))
        out.index_add_(0, out_rows[edges], messages)
    return out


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
