r"""Starts a ComplEx from the leading eigenvectors of its graph.

With the links :math:`\mathbf{A}` of all relations and the degrees
:math:`\mathbf{D}`, subspace iteration finds those of

.. math::
    (\mathbf{D} + \mathbf{I})^{-1/2} (\mathbf{A} + \mathbf{I})
    (\mathbf{D} + \mathbf{I})^{-1/2}

Entities that lie near each other then start alike, which training from noise
needs several passes over the facts to learn.
"""

import numpy as np
import torch
from torch import Tensor

from .._compiled import compiled, prefer_wide_vectors
from .._products import product
from .._threads import on_threads
from ..graph import Adjacency
from ._complex import ComplEx

# The vectors are made orthogonal once in a round of so many products.
_ROUNDS, _PRODUCTS_A_ROUND = 3, 4
_ROWS_AT_ONCE = 2**12
# Directions with less than this share of the largest variance are rounding.
_MIN_VARIANCE = 1e-6
# Every relation starts as this multiple of the identity.
_RELATION = 0.3


@torch.no_grad()
def spectral_start(model: ComplEx, index: Adjacency) -> None:
    r"""Takes a model on the CPU, whose random rows begin the iteration."""
    x = model.node_emb.weight.detach()
    spare, fact_ptr = torch.empty_like(x), index.fact_ptr
    scale = (np.diff(fact_ptr) + 1).astype(np.float32) ** -0.5

    def multiply(source: Tensor, out: Tensor) -> None:
        arrays = fact_ptr, index.tail, scale, source.numpy(), out.numpy()
        starts = range(0, len(out), _ROWS_AT_ONCE)
        on_threads(lambda start: _multiply(*arrays, start), starts)

    for _ in range(_ROUNDS):
        for _ in range(_PRODUCTS_A_ROUND // 2):
            multiply(x, spare)
            multiply(spare, x)
        _whiten(x)
    x /= x.norm(dim=1, keepdim=True).clamp(min=1e-12)
    model.rel_emb.weight[:, : model.hidden_channels] += _RELATION


def _whiten(x: Tensor) -> None:
    parts = x.split(_ROWS_AT_ONCE)
    gram = sum(product(rows.T.contiguous(), rows).double() for rows in parts)
    variance, basis = torch.linalg.eigh(gram)
    variance = variance.clamp(min=_MIN_VARIANCE * variance[-1])
    transform = (basis * variance.rsqrt() @ basis.T).float()
    for rows in parts:
        rows.copy_(product(rows, transform))


@compiled(nogil=True, allocates=False)
def _multiply(
    fact_ptr: np.ndarray,
    tail: np.ndarray,
    scale: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    prefer_wide_vectors()
    for node in range(start, min(start + _ROWS_AT_ONCE, len(x))):
        total, own = out[node], scale[node]
        for i in range(len(total)):
            total[i] = own * own * x[node, i]
        for other in tail[fact_ptr[node] : fact_ptr[node + 1]]:
            weight, row = own * scale[other], x[other]
            for i in range(len(total)):
                total[i] += weight * row[i]
