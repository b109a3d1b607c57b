import functools
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ._cone import Cone, wrap
from ._distance import literal_parts, weighed, widen

# The unfused distance takes this many (cone, entity, dimension) at a time.
_REFERENCE_CHUNK = 2**22


def pairwise_distance(
    entity_axis: Tensor,
    cone: Cone,
    index: Tensor | None = None,
    *,
    psi: float = 0.9,
    inside_weight: float = 0.02,
) -> Tensor:
    r"""The :func:`distance` from each cone to every entity, or to its own
    choice of entities.

    On CPUs and CUDA devices, one fused kernel computes the result and another
    its gradient, so that no :math:`(B, N, d)` tensor is made. The kernels give
    first derivatives only. Double precision and other devices use
    :func:`distance` itself.

    Args:
        entity_axis (torch.Tensor): The entities.
        cone (Cone): The cones.
        index (torch.Tensor, optional): For each cone, the rows of
            :obj:`entity_axis` to compare it with. (default: :obj:`None`)
        psi (float, optional): As in :func:`distance`. (default: :obj:`0.9`)
        inside_weight (float, optional): As in :func:`distance`.
            (default: :obj:`0.02`)

    Shapes:
        - **input:** entities :math:`(N, d)`, cones :math:`(B, d)`,
          index :math:`(B, K)` *(optional)*
        - **output:** :math:`(B, N)`, or :math:`(B, K)` with an index

    Examples:
        >>> cone = Cone(torch.zeros(2, 8), torch.ones(2, 8))
        >>> pairwise_distance(torch.rand(5, 8), cone).shape
        torch.Size([2, 5])
    """
    entity_axis = wrap(widen(entity_axis))
    cone = Cone(widen(cone.axis), cone.aperture).wrapped()
    return fused_distance(entity_axis, None, cone, index, psi, inside_weight)


def fused_distance(
    entity_axis: Tensor,
    entity_trig: list[Tensor] | None,
    cone: Cone,
    index: Tensor | None,
    psi: float,
    inside_weight: float,
) -> Tensor:
    r"""Also takes the entities' cosines and sines, if they are at hand. The
    axes are taken as they are, as the paper's ablations need."""
    axis, aperture = torch.broadcast_tensors(*cone)
    _check_shapes(entity_axis, axis, index)
    entity, axis, aperture = widen(entity_axis), widen(axis), widen(aperture)
    is_single = entity.dtype == axis.dtype == aperture.dtype == torch.float32
    if not (is_single and _has_kernels(str(entity.device))):
        cone = Cone(axis, aperture)
        return _reference(entity, cone, index, psi, inside_weight)

    entity, axis, half = entity.contiguous(), axis.contiguous(), aperture / 2
    with torch.no_grad():
        entity_trig = entity_trig or [entity.cos(), entity.sin()]
        cone_trig = [axis.cos(), axis.sin(), half.cos(), half.sin()]
    weights = [1 - psi, (1 - psi) * inside_weight, psi]
    trig = [table.contiguous() for table in entity_trig + cone_trig]
    index = None if index is None else index.long().contiguous()
    return _forward(entity, axis, half, trig, index, weights)


def _check_shapes(entity: Tensor, axis: Tensor, index: Tensor | None) -> None:
    if entity.dim() != 2 or axis.dim() != 2 or entity.size(1) != axis.size(1):
        raise ValueError(
            f'Expected entities of shape [N, d] and cones of shape [B, d] '
            f'(got {list(entity.shape)} and {list(axis.shape)})'
        )
    if index is not None and (index.dim() != 2 or len(index) != len(axis)):
        raise ValueError(
            f"Expected 'index' of shape [{len(axis)}, K] "
            f'(got {list(index.shape)})'
        )


def _reference(
    entity: Tensor,
    cone: Cone,
    index: Tensor | None,
    psi: float,
    inside_weight: float,
) -> Tensor:
    width = len(entity) if index is None else index.size(1)
    step = max(1, _REFERENCE_CHUNK // max(1, width * entity.size(1)))
    chunks = []
    for start in range(0, max(1, len(cone.axis)), step):
        rows = slice(start, start + step)
        others = entity if index is None else entity[index[rows]]
        part = Cone(cone.axis[rows, None], cone.aperture[rows, None])
        chunks.append(weighed(literal_parts(others, part), psi, inside_weight))
    return torch.cat(chunks)


@functools.cache
def _kernels(device: str) -> ModuleType | None:
    if device == 'cpu':
        return import_module('._cpu_kernels', __package__)
    if not device.startswith('cuda'):
        return None
    try:
        kernels = import_module('._triton_kernels', __package__)
        kernels.try_out(device)
    except Exception as error:  # Triton and C compilers raise many kinds.
        warnings.warn(
            f'The fused GPU distance could not be built, so a slower one is '
            f'used ({type(error).__name__}: {error})',
            stacklevel=2,
        )
        return None
    return kernels


def _has_kernels(device: str) -> bool:
    return _kernels(device) is not None


# `torch.compiler.assume_constant_result` would import the whole compiler.
_has_kernels._dynamo_marked_constant = True  # type: ignore[attr-defined]


@torch.library.custom_op('scone::pairwise_distance', mutates_args=())
def _forward(
    entity: Tensor,
    axis: Tensor,
    half: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
) -> Tensor:
    kernels = _kernels(str(entity.device))
    assert kernels is not None
    out = _allocate(entity, axis, half, trig, index, weights)
    if out.numel() > 0:
        kernels.forward(entity, axis, trig, index, weights, out)
    return out


def _allocate(
    entity: Tensor,
    axis: Tensor,
    half: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
) -> Tensor:
    width = entity.size(0) if index is None else index.size(1)
    return entity.new_empty(axis.size(0), width)


@torch.library.custom_op('scone::pairwise_distance_backward', mutates_args=())
def _backward(
    grad: Tensor,
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
) -> list[Tensor]:
    kernels = _kernels(str(entity.device))
    assert kernels is not None
    grads = _allocate_grads(grad, entity, axis)
    if grad.numel() > 0:
        grad = grad.contiguous()
        kernels.backward(entity, axis, trig, index, weights, grad, grads)
    return grads


def _allocate_grads(
    grad: Tensor, entity: Tensor, axis: Tensor, *_: Any
) -> list[Tensor]:
    return [torch.zeros_like(like) for like in (entity, axis, axis)]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    entity, axis, _, trig, index, ctx.weights = inputs
    ctx.save_for_backward(entity, axis, index, *trig)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    entity, axis, index, *trig = ctx.saved_tensors
    grads = _backward(grad, entity, axis, trig, index, ctx.weights)
    return *grads, [None] * len(trig), None, None


_forward.register_fake(_allocate)
_backward.register_fake(_allocate_grads)
_forward.register_autograd(_differentiate, setup_context=_remember)
