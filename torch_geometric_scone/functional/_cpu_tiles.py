r"""The distance from many cones to all entities, on CPUs.

Entities lie along the vector lanes, so a cone's numbers stay in registers and
nothing is summed across lanes. Each cosine in the distance is linear in an
entity's cosine and sine, with weights that are worked out once for a cone.
"""

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .._compiled import compiled, compiled_in_parallel
from ._lanes import (
    WIDTH,
    Lanes,
    if_less,
    inlined,
    load,
    plus_product,
    spread,
    store,
)

Tables = tuple[np.ndarray, ...]

# So many dimensions of so many entities stay in the nearest cache.
_DEPTH, _TILE = 32, 4 * WIDTH
# The cones that a thread compares with a tile once it has laid that out.
_CONES = 512


@compiled_in_parallel()
def tiled_forward(
    entities: Tables, cones: Tables, weights: np.ndarray, out: np.ndarray
) -> None:
    num_cones, channels = cones[0].shape
    layers = (channels + _DEPTH - 1) // _DEPTH
    factors = np.empty((layers, num_cones, _DEPTH, 8), np.float32)
    on_bound = np.empty(num_cones, np.float32)
    for q in prange(num_cones):
        on_bound[q] = _weigh(cones, np.int64(q), weights, factors)

    num_tiles = (out.shape[1] + _TILE - 1) // _TILE
    for task in prange((num_cones + _CONES - 1) // _CONES * num_tiles):
        first = np.int64(task) // num_tiles * _CONES
        last = min(first + _CONES, num_cones)
        start = np.int64(task) % num_tiles * _TILE
        outputs = on_bound[first:last], out[first:last]
        _fill_tile(entities, start, factors, first, weights, *outputs)


@compiled(allocates=False)
def _weigh(
    cones: Tables, q: int, weights: np.ndarray, factors: np.ndarray
) -> float:
    r"""Returns the inside term of an entity on a bound."""
    w_out, w_in, on_bound = weights[0], weights[1], 0.0
    for i in range(cones[0].shape[1]):
        cos_a, sin_a = cones[1][q, i], cones[2][q, i]
        cos_h, sin_h = cones[3][q, i], cones[4][q, i]
        terms = factors[i // _DEPTH, q, i % _DEPTH]
        terms[0], terms[1] = cones[0][q, i], w_in * cos_h
        terms[2], terms[3] = -w_in * cos_a, -w_in * sin_a
        terms[4] = -w_out * (cos_a * cos_h - sin_a * sin_h)
        terms[5] = -w_out * (sin_a * cos_h + cos_a * sin_h)
        terms[6] = -w_out * (cos_a * cos_h + sin_a * sin_h)
        terms[7] = -w_out * (sin_a * cos_h - cos_a * sin_h)
        on_bound += 1 - cos_h
    return w_in * on_bound


@compiled()
def _fill_tile(
    entities: Tables,
    start: int,
    factors: np.ndarray,
    first: int,
    weights: np.ndarray,
    on_bound: np.ndarray,
    out: np.ndarray,
) -> None:
    count, channels = min(_TILE, out.shape[1] - start), entities[0].shape[1]
    tile = _aligned_zeros(3 * _DEPTH * _TILE // WIDTH)
    sums = _aligned_zeros(len(out) * _TILE // WIDTH)
    cells = tile.reshape(_DEPTH, 3, _TILE)
    for layer in range(len(factors)):
        depth = min(_DEPTH, channels - layer * _DEPTH)
        for place in range(3):
            rows = entities[place][start:, layer * _DEPTH :]
            for n in range(count):
                for i in range(depth):
                    cells[i, place, n] = rows[n, i]
        terms = factors[layer, first : first + len(out)]
        _add_terms(tile, terms, depth, weights, sums)
    by_cone = sums.reshape(len(out), _TILE)
    for q in range(len(out)):
        for n in range(count):
            out[q, start + n] = by_cone[q, n] + on_bound[q]


@register_jitable
def _aligned_zeros(num_rows: int) -> np.ndarray:
    r"""No row straddles two cache lines."""
    memory = np.zeros((num_rows + 1) * WIDTH, np.float32)
    skip = -(np.int64(memory.ctypes.data) // 4) % WIDTH
    return memory[skip : skip + num_rows * WIDTH].reshape(num_rows, WIDTH)


@compiled(allocates=False)
def _add_terms(
    tile: np.ndarray,
    factors: np.ndarray,
    depth: int,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    r"""A cone has four rows of ``sums``. A dimension has twelve of ``tile``:
    four of angles, four of cosines and four of sines."""
    w = spread(weights[0]), spread(weights[2])
    for q in range(len(factors)):
        a, b = load(sums, 4 * q), load(sums, 4 * q + 1)
        c, d = load(sums, 4 * q + 2), load(sums, 4 * q + 3)
        for i in range(depth):
            cone = factors[q, i]
            a = a + _term(tile, 12 * i, cone, w)
            b = b + _term(tile, 12 * i + 1, cone, w)
            c = c + _term(tile, 12 * i + 2, cone, w)
            d = d + _term(tile, 12 * i + 3, cone, w)
        for place, lanes in enumerate((a, b, c, d)):
            store(sums, 4 * q + place, lanes)


@inlined
def _term(
    tile: np.ndarray, row: int, cone: np.ndarray, weights: tuple[Lanes, Lanes]
) -> Lanes:
    w_out, w_axis = weights
    cos, sin = load(tile, row + 4), load(tile, row + 8)
    inside = _linear(spread(cone[1]), cos, cone[2], sin, cone[3])
    upper = _linear(w_out, cos, cone[4], sin, cone[5])
    lower = _linear(w_out, cos, cone[6], sin, cone[7])
    outside = if_less(upper, lower, upper, lower)
    term = if_less(inside, spread(0), inside, outside)
    return plus_product(term, w_axis, abs(load(tile, row) - spread(cone[0])))


@inlined
def _linear(start: Lanes, x: Lanes, a: float, y: Lanes, b: float) -> Lanes:
    return plus_product(plus_product(start, x, spread(a)), y, spread(b))
