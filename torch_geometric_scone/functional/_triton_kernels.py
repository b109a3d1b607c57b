r"""The fused distance on GPUs: the arithmetic of ``_cpu_kernels``, on tiles of
(cones, entities, dimensions)."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# Entities whose gradient one program sums, so that small batches fill a GPU.
_SPAN = 64
# The tiles that Triton chooses from, each with its number of warps. Cones that
# share their entities share a tile; with an index, each is alone. Large tiles
# reuse more of what they load, and small ones leave room for more warps.
FORWARD_TILES = {
    False: [(16, 16, 32, 4), (16, 16, 32, 8), (8, 8, 32, 4), (32, 32, 4, 8)],
    True: [(1, 16, 128, 4)],
}
BACKWARD_TILES = {
    False: [(8, 8, 32, 4), (8, 8, 32, 8), (16, 2, 32, 4), (4, 4, 32, 4)],
    True: [(1, 8, 128, 4)],
}


def forward(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
    out: Tensor,
) -> None:
    def grid(tile: dict[str, int]) -> tuple[int]:
        cones = triton.cdiv(len(out), tile['TILE_Q'])
        return (cones * triton.cdiv(out.size(1), tile['TILE_K']),)

    sizes = (*out.shape, *entity.shape)
    with torch.cuda.device_of(entity):
        _tuned(False, index is not None)[grid](
            entity, axis, *trig, index, out, *weights, *sizes
        )


def backward(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
    grad: Tensor,
    grads: list[Tensor],
) -> None:
    def grid(tile: dict[str, int]) -> tuple[int, int]:
        cones = triton.cdiv(len(grad), tile['TILE_Q'])
        layers = triton.cdiv(entity.size(1), tile['TILE_D'])
        return cones * triton.cdiv(grad.size(1), _SPAN), layers

    sizes = (*grad.shape, *entity.shape, _SPAN)
    with torch.cuda.device_of(entity):
        _tuned(True, index is not None)[grid](
            entity, axis, *trig, index, grad, *grads, *weights, *sizes
        )


@functools.cache
def _tuned(is_backward: bool, is_indexed: bool) -> Any:
    r"""Times a kernel's tiles at its first launch with so many channels. No
    other size counts, so it never happens while a CUDA graph is recorded."""
    tiles = (BACKWARD_TILES if is_backward else FORWARD_TILES)[is_indexed]
    configs = [
        triton.Config({'TILE_Q': q, 'TILE_K': k, 'TILE_D': d}, warps)
        for q, k, d, warps in tiles
    ]
    # The gradients are sums, to which every trial adds.
    sums = ['grad_entity', 'grad_axis', 'grad_half'] if is_backward else None
    tune = triton.autotune(configs, ['CHANNELS'], reset_to_zero=sums)
    return tune(_backward if is_backward else _forward)


def try_out(device: str) -> None:
    r"""Raises if Triton cannot build and launch every kernel here."""
    x, out, *grads = torch.zeros(5, 16, 16, device=device)
    for index in (None, x.long()):
        forward(x, x, [x] * 6, index, [1.0] * 3, out)
        backward(x, x, [x] * 6, index, [1.0] * 3, out, grads)


@triton.jit
def _entity_rows(
    index: tl.tensor,
    first_cone: tl.tensor,
    k: tl.tensor,
    width: tl.tensor,
    num_entities: tl.tensor,
) -> tl.tuple:
    r"""Returns the rows in columns ``k``, and which of them exist."""
    rows = k.to(tl.int64)
    if index is not None:
        rows = tl.load(index + first_cone * width + k, k < width, other=0)
    return rows, (k < width) & (rows >= 0) & (rows < num_entities)


@triton.jit
def _sign(x: tl.tensor) -> tl.tensor:
    return tl.where(x > 0, 1.0, tl.where(x < 0, -1.0, 0.0))


@triton.jit
def _forward(
    entity: tl.tensor,
    axis: tl.tensor,
    cos_e: tl.tensor,
    sin_e: tl.tensor,
    cos_a: tl.tensor,
    sin_a: tl.tensor,
    cos_h: tl.tensor,
    sin_h: tl.tensor,
    index: tl.tensor,
    out: tl.tensor,
    w_out: tl.tensor,
    w_in: tl.tensor,
    w_axis: tl.tensor,
    num_cones: tl.tensor,
    width: tl.tensor,
    num_entities: tl.tensor,
    CHANNELS: tl.constexpr,
    TILE_Q: tl.constexpr,
    TILE_K: tl.constexpr,
    TILE_D: tl.constexpr,
) -> None:
    cone_tiles = tl.cdiv(num_cones, TILE_Q)
    first_cone = (tl.program_id(0) % cone_tiles).to(tl.int64) * TILE_Q
    q = first_cone + tl.arange(0, TILE_Q)
    k = tl.program_id(0) // cone_tiles * TILE_K + tl.arange(0, TILE_K)
    rows, exists = _entity_rows(index, first_cone, k, width, num_entities)

    total = tl.zeros((TILE_Q, TILE_K, TILE_D), tl.float32)
    for start in range(0, CHANNELS, TILE_D):
        i = (start + tl.arange(0, TILE_D))[None, None, :]
        at_q = q[:, None, None] * CHANNELS + i
        in_q = (q < num_cones)[:, None, None] & (i < CHANNELS)
        at_e = rows[None, :, None] * CHANNELS + i
        in_e = exists[None, :, None] & (i < CHANNELS)
        # Padding is an entity on an empty cone's axis, at distance zero.
        ce = tl.load(cos_e + at_e, in_e, other=1.0)
        se = tl.load(sin_e + at_e, in_e, other=0.0)
        ca = tl.load(cos_a + at_q, in_q, other=1.0)
        sa = tl.load(sin_a + at_q, in_q, other=0.0)
        ch = tl.load(cos_h + at_q, in_q, other=1.0)
        sh = tl.load(sin_h + at_q, in_q, other=0.0)
        e = tl.load(entity + at_e, in_e, other=0.0)
        a = tl.load(axis + at_q, in_q, other=0.0)

        cos = ce * ca + se * sa
        sin = se * ca - ce * sa
        beyond = w_out * (1 - cos * ch - tl.abs(sin * sh)) + w_in * (1 - ch)
        total += tl.where(cos > ch, w_in * (1 - cos), beyond)
        total += w_axis * tl.abs(e - a)

    # An index out of range cannot raise without stalling the device.
    result = tl.where(exists[None, :], tl.sum(total, 2), float('nan'))
    inside = (q < num_cones)[:, None] & (k < width)[None, :]
    tl.store(out + q[:, None] * width + k[None, :], result, inside)


@triton.jit
def _backward(
    entity: tl.tensor,
    axis: tl.tensor,
    cos_e: tl.tensor,
    sin_e: tl.tensor,
    cos_a: tl.tensor,
    sin_a: tl.tensor,
    cos_h: tl.tensor,
    sin_h: tl.tensor,
    index: tl.tensor,
    grad: tl.tensor,
    grad_entity: tl.tensor,
    grad_axis: tl.tensor,
    grad_half: tl.tensor,
    w_out: tl.tensor,
    w_in: tl.tensor,
    w_axis: tl.tensor,
    num_cones: tl.tensor,
    width: tl.tensor,
    num_entities: tl.tensor,
    CHANNELS: tl.constexpr,
    SPAN: tl.constexpr,
    TILE_Q: tl.constexpr,
    TILE_K: tl.constexpr,
    TILE_D: tl.constexpr,
) -> None:
    cone_tiles = tl.cdiv(num_cones, TILE_Q)
    first_cone = (tl.program_id(0) % cone_tiles).to(tl.int64) * TILE_Q
    first_column = tl.program_id(0) // cone_tiles * SPAN
    q = (first_cone + tl.arange(0, TILE_Q))[:, None, None]
    i = (tl.program_id(1) * TILE_D + tl.arange(0, TILE_D))[None, None, :]
    at_q, in_q = q * CHANNELS + i, (q < num_cones) & (i < CHANNELS)
    a = tl.load(axis + at_q, in_q, other=0.0)
    ca = tl.load(cos_a + at_q, in_q, other=0.0)
    sa = tl.load(sin_a + at_q, in_q, other=0.0)
    ch = tl.load(cos_h + at_q, in_q, other=0.0)
    sh = tl.load(sin_h + at_q, in_q, other=0.0)

    total_x = tl.zeros((TILE_Q, TILE_K, TILE_D), tl.float32)
    total_h = tl.zeros((TILE_Q, TILE_K, TILE_D), tl.float32)
    for start in range(0, SPAN, TILE_K):
        k = first_column + start + tl.arange(0, TILE_K)
        rows, exists = _entity_rows(index, first_cone, k, width, num_entities)
        at_e = rows[None, :, None] * CHANNELS + i
        in_e = exists[None, :, None] & (i < CHANNELS)
        e = tl.load(entity + at_e, in_e, other=0.0)
        ce = tl.load(cos_e + at_e, in_e, other=0.0)
        se = tl.load(sin_e + at_e, in_e, other=0.0)
        in_grad = (q < num_cones) & exists[None, :, None]
        g = tl.load(grad + q * width + k[None, :, None], in_grad, other=0.0)

        cos = ce * ca + se * sa
        sin = se * ca - ce * sa
        side = _sign(sin * sh)
        beyond = w_out * (sin * ch - side * cos * sh)
        by_x = tl.where(cos > ch, w_in * sin, beyond) + w_axis * _sign(e - a)
        by_h = w_out * (cos * sh - side * sin * ch) + w_in * sh
        total_x += g * by_x
        total_h += g * tl.where(cos > ch, 0.0, by_h)
        by_entity = tl.sum(g * by_x, 0, keep_dims=True)
        tl.atomic_add(grad_entity + at_e, by_entity, in_e, sem='relaxed')

    by_axis = -tl.sum(total_x, 1, keep_dims=True)
    by_half = tl.sum(total_h, 1, keep_dims=True)
    tl.atomic_add(grad_axis + at_q, by_axis, in_q, sem='relaxed')
    tl.atomic_add(grad_half + at_q, by_half, in_q, sem='relaxed')
