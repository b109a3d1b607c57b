r"""The distance from many cones to all entities, on CPUs.

Entities lie along the vector lanes, so a cone's numbers stay in registers and
nothing is summed across lanes. Each cosine in the distance is linear in an
entity's cosine and sine, with weights that are worked out once for a cone.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .._compiled import compiled, compiled_in_parallel, prefer_wide_vectors

# So many entities, and the sums of so many cones, stay in the nearest cache.
_TILE, _CONES = 256, 16
# Fewer cones do not pay for laying out the entities.
_MIN_CONES = 32
_ZERO = np.float32(0)


def suits_tiles(
    num_cones: int, num_entities: int, weights: list[float]
) -> bool:
    r"""The kernel compares weighted terms, so those must keep their order."""
    is_large = num_cones >= _MIN_CONES and num_entities >= _TILE
    return is_large and min(weights[:2]) > 0


def tiled_forward(
    entity: Tensor,
    axis: Tensor,
    trig: list[Tensor],
    weights: list[float],
    out: Tensor,
) -> None:
    cos_e, sin_e, cos_a, sin_a, cos_h, sin_h = trig
    w_out, w_in, w_axis = weights
    count = -(-len(entity) // _TILE)
    tiles = entity.new_empty(count, entity.size(1), 3, _TILE)
    for place, table in enumerate((entity, cos_e, sin_e)):
        rows = F.pad(table.detach(), (0, 0, 0, -len(table) % _TILE))
        tiles[:, :, place] = rows.view(count, _TILE, -1).transpose(1, 2)

    columns = [axis.detach(), cos_a, sin_a, cos_h]
    for side in (sin_h, -sin_h):  # The cosine and sine of each bound.
        columns.append(-w_out * (cos_a * cos_h - sin_a * side))
        columns.append(-w_out * (sin_a * cos_h + cos_a * side))
    columns[1:4] = [w_in * column for column in columns[1:4]]
    cones = torch.stack(columns, dim=2)
    sums = entity.new_empty(count, len(axis), _TILE)
    sums[:] = w_in * (1 - cos_h).sum(dim=1, keepdim=True)
    scalars = np.float32(w_out), np.float32(w_axis)
    _add_terms(tiles.numpy(), cones.numpy(), *scalars, sums.numpy())
    out.copy_(sums.transpose(0, 1).flatten(1)[:, : len(entity)])


@compiled_in_parallel(fastmath={'contract', 'nsz'})
def _add_terms(
    tiles: np.ndarray,
    cones: np.ndarray,
    w_out: np.float32,
    w_axis: np.float32,
    sums: np.ndarray,
) -> None:
    groups = (len(cones) + _CONES - 1) // _CONES
    for task in prange(len(tiles) * groups):
        tile, first = task // groups, task % groups * _CONES
        last = min(np.int64(first) + _CONES, len(cones))
        own = slice(np.int64(first), last)
        _add_tile(tiles[tile], cones[own], w_out, w_axis, sums[tile, own])


@compiled(fastmath={'contract', 'nsz'}, allocates=False)
def _add_tile(
    tile: np.ndarray,
    cones: np.ndarray,
    w_out: np.float32,
    w_axis: np.float32,
    sums: np.ndarray,
) -> None:
    r"""``sums`` start with the inside term of an entity on a bound."""
    prefer_wide_vectors()
    for i in range(len(tile)):
        for q in range(len(cones)):
            axis, cos_a = cones[q, i, 0], cones[q, i, 1]
            sin_a, cos_h = cones[q, i, 2], cones[q, i, 3]
            cos_u, sin_u = cones[q, i, 4], cones[q, i, 5]
            cos_l, sin_l = cones[q, i, 6], cones[q, i, 7]
            for n in range(_TILE):
                angle, cos, sin = tile[i, 0, n], tile[i, 1, n], tile[i, 2, n]
                inside = cos_h - cos * cos_a - sin * sin_a
                upper = w_out + cos * cos_u + sin * sin_u
                lower = w_out + cos * cos_l + sin * sin_l
                outside = upper if upper < lower else lower
                term = inside if inside < _ZERO else outside
                sums[q, n] += term + w_axis * abs(angle - axis)
