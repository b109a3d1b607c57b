r"""The fused distance on CPUs. With :math:`x = e - \alpha`, the angle sum
formulas give :math:`\cos x` and :math:`\sin x` from tables."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from .._compiled import (
    compiled,
    compiled_in_parallel,
    prefer_wide_vectors,
    prepare_for_forks,
)
from .._internals import works

Tables = tuple[np.ndarray, ...]
Scalars = tuple[np.float32, ...]

# NaN must still propagate. Only the sum over dimensions may be reordered, into
# vector lanes: given more freedom, a kernel fresh from the compiler rounds
# differently from its cached copy, and a resumed run would drift.
_FAST = {'contract', 'nsz'}
# Bytes of entity rows that stay in cache while every cone passes over them.
_BLOCK_BYTES = 2**17
# Fewer cones and entities do not pay for laying out tiles.
_TILED_CONES, _TILED_ENTITIES = 32, 64
_ZERO, _ONE = np.float32(0), np.float32(1)
# Numba's fallback thread pool aborts if two threads enter it at once.
_LOCK = threading.Lock()


def forward(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
    out: Tensor,
) -> None:
    if index is not None:
        low, high = index.aminmax()
        if low < 0 or high >= len(entity):
            raise IndexError(
                f"'index' must lie in [0, {len(entity)}) "
                f'(got values from {low} to {high})'
            )
    arguments = _arguments(entity, axis, trig, index, weights)
    with _threads():
        if index is None and _suits_tiles(out, weights) and _has_tiles():
            _by_tiles(*arguments, out.numpy())
        else:
            _forward(*arguments, out.numpy())


def backward(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
    grad: Tensor,
    grads: list[Tensor],
) -> None:
    with _threads() as num_threads:
        # A thread owns some cones, and its own copy of the entity gradient:
        # nothing races, and the order of summation is fixed.
        copies = entity.new_zeros(num_threads - 1, *entity.shape)
        _backward(
            *_arguments(entity, axis, trig, index, weights),
            *(tensor.detach().numpy() for tensor in (grad, *grads, copies)),
        )
    for copy in copies:
        grads[0] += copy


def _suits_tiles(out: Tensor, weights: list[float]) -> bool:
    r"""That kernel compares weighted terms, so those must keep their order."""
    is_large = len(out) >= _TILED_CONES and out.size(1) >= _TILED_ENTITIES
    return is_large and min(weights[:2]) > 0


def _by_tiles(
    entities: Tables,
    cones: Tables,
    index: np.ndarray,
    weights: np.ndarray,
    block: int,
    out: np.ndarray,
) -> None:
    from ._cpu_tiles import tiled_forward

    tiled_forward(entities, cones, weights, out)


@works('The tiled distance')
def _has_tiles() -> None:
    x = np.linspace(-3, 3, 6, dtype=np.float32).reshape(2, 3)
    angles = x, np.cos(x), np.sin(x)
    cones = *angles, np.cos(x / 4 + 1), np.sin(x / 4 + 1)
    arguments = angles, cones, np.empty((0, 0), np.int64), x[1], 1
    tiled, plain = np.empty((2, 2, 2), np.float32)
    _by_tiles(*arguments, tiled)
    _forward(*arguments, plain)
    np.testing.assert_allclose(tiled, plain, atol=1e-4)


@contextmanager
def _threads() -> Iterator[int]:
    prepare_for_forks()
    count = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    wanted = torch.get_num_threads()
    with _LOCK:
        numba.set_num_threads(count)
        yield count
    # Both libraries may share one OpenMP runtime, and so its thread count.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)


def _arguments(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    index: Tensor | None,
    weights: list[float],
) -> tuple[Tables, Tables, np.ndarray, np.ndarray, int]:
    entities = tuple(t.detach().numpy() for t in (entity, *trig[:2]))
    cones = tuple(t.detach().numpy() for t in (axis, *trig[2:]))
    if index is None:
        rows = np.empty((0, 0), dtype=np.int64)
        block = max(1, _BLOCK_BYTES // (12 * max(1, entity.size(1))))
    else:
        rows, block = index.numpy(), index.size(1)
    return entities, cones, rows, np.array(weights, dtype=np.float32), block


@compiled(fastmath=_FAST)
def _term(entity: Scalars, cone: Scalars, weights: Scalars) -> np.float32:
    angle, cos_e, sin_e = entity
    axis, cos_a, sin_a, cos_h, sin_h = cone
    w_out, w_in, w_axis = weights
    cos = cos_e * cos_a + sin_e * sin_a
    sin = sin_e * cos_a - cos_e * sin_a
    outside = _ONE - cos * cos_h - abs(sin * sin_h)
    beyond = w_out * outside + w_in * (_ONE - cos_h)
    term = w_in * (_ONE - cos) if cos > cos_h else beyond
    return term + w_axis * abs(angle - axis)


@compiled_in_parallel(fastmath=_FAST | {'reassoc'})
def _forward(
    entities: Tables,
    cones: Tables,
    index: np.ndarray,
    weights: np.ndarray,
    block: int,
    out: np.ndarray,
) -> None:
    entity, cos_e, sin_e = entities
    axis, cos_a, sin_a, cos_h, sin_h = cones
    w_out, w_in, w_axis = weights[0], weights[1], weights[2]
    num_cones, width = out.shape
    for task in prange((width + block - 1) // block * num_cones):
        prefer_wide_vectors()
        q, start = np.int64(task) % num_cones, task // num_cones * block
        for k in range(np.int64(start), min(np.int64(start) + block, width)):
            n = index[q, k] if index.size else k
            total = _ZERO
            for i in range(entity.shape[1]):
                total += _term(
                    (entity[n, i], cos_e[n, i], sin_e[n, i]),
                    (
                        axis[q, i],
                        cos_a[q, i],
                        sin_a[q, i],
                        cos_h[q, i],
                        sin_h[q, i],
                    ),
                    (w_out, w_in, w_axis),
                )
            out[q, k] = total


@compiled(fastmath=_FAST, inline='always')
def _sign(x: np.float32) -> np.float32:
    return (_ONE if x > _ZERO else _ZERO) - (_ONE if x < _ZERO else _ZERO)


@compiled_in_parallel(fastmath=_FAST)
def _backward(
    entities: Tables,
    cones: Tables,
    index: np.ndarray,
    weights: np.ndarray,
    block: int,
    grad: np.ndarray,
    grad_entity: np.ndarray,
    grad_axis: np.ndarray,
    grad_half: np.ndarray,
    copies: np.ndarray,
) -> None:
    entity, cos_e, sin_e = entities
    axis, cos_a, sin_a, cos_h, sin_h = cones
    w_out, w_in, w_axis = weights[0], weights[1], weights[2]
    num_cones, width = grad.shape
    num_threads = len(copies) + 1
    for task in prange(num_threads):
        prefer_wide_vectors()
        thread = np.int64(task)
        grad_table = grad_entity if thread == 0 else copies[thread - 1]
        first = num_cones * thread // num_threads
        last = num_cones * (thread + 1) // num_threads
        for start in range(0, width, block):
            for q in range(first, last):
                for k in range(start, min(start + block, width)):
                    n, g = index[q, k] if index.size else k, grad[q, k]
                    g_out, g_in, g_axis = g * w_out, g * w_in, g * w_axis
                    for i in range(entity.shape[1]):
                        ce, se = cos_e[n, i], sin_e[n, i]
                        cos = ce * cos_a[q, i] + se * sin_a[q, i]
                        sin = se * cos_a[q, i] - ce * sin_a[q, i]
                        ch, sh = cos_h[q, i], sin_h[q, i]
                        side = _sign(sin * sh)
                        by_x = g_out * (sin * ch - side * cos * sh)
                        by_h = g_out * (cos * sh - side * sin * ch) + g_in * sh
                        by_x = g_in * sin if cos > ch else by_x
                        by_x += g_axis * _sign(entity[n, i] - axis[q, i])
                        grad_table[n, i] += by_x
                        grad_axis[q, i] -= by_x
                        grad_half[q, i] += _ZERO if cos > ch else by_h
