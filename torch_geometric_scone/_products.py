r"""Large matrix products on a CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._internals import works

# Smaller layers and batches do not pay for oneDNN's preparations.
_WIDE_FROM, _MANY_ROWS = 2**18, 64


def _by_onednn(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, 'none', [], '')


@works("oneDNN's matrix product")
def _has_onednn() -> None:
    a = torch.arange(6, dtype=torch.float32, device='cpu').view(2, 3)
    if _by_onednn(a, a.T).tolist() != [[5, 14], [14, 50]]:
        raise ArithmeticError('it gives a wrong result')


# MKL, behind `torch.mm`, runs below its best on AMD processors.
_USE_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() in ('AVX2', 'AVX512')
    and _has_onednn()
)


def is_eager_single(x: Tensor, weight: Tensor) -> bool:
    return (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and not torch.compiler.is_compiling()
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    r"""Is :func:`torch.nn.functional.linear`, by the faster library."""
    if not (
        is_eager_single(x, weight)
        and not torch.is_autocast_enabled('cpu')
        and weight.numel() >= _WIDE_FROM
        and x.numel() >= _MANY_ROWS * weight.size(1)
    ):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, weight.size(1)).contiguous()
    out = AffineMap.apply(rows, weight.contiguous(), bias)
    return out.view(*x.shape[:-1], -1)


def product(a: Tensor, b: Tensor) -> Tensor:
    r"""Takes no gradient. ``b`` or its transpose must be contiguous, or oneDNN
    crawls."""
    if _USE_ONEDNN and a.is_cpu and a.dtype == torch.float32 and a.numel() > 0:
        return _by_onednn(a, b)
    return a @ b


class AffineMap(torch.autograd.Function):
    r"""Is :func:`torch.nn.functional.linear` of rows, by :func:`product`."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        out = product(x, weight.T)
        return out if bias is None else out.add_(bias)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        # A second derivative needs a product that takes a gradient.
        times: Any = torch.mm if torch.is_grad_enabled() else product
        grad = grad.contiguous()
        to_x, to_weight, to_bias = ctx.needs_input_grad
        return (
            times(grad, weight) if to_x else None,
            times(grad.T, x) if to_weight else None,
            grad.sum(dim=0) if to_bias else None,
        )
