from typing import NamedTuple

import torch
from torch import Tensor

from ._cone import Cone, wrap


class DistanceParts(NamedTuple):
    r"""The three terms of :func:`distance`, each summed over dimensions."""

    outside: Tensor
    inside: Tensor
    axis: Tensor


def distance_parts(entity_axis: Tensor, cone: Cone) -> DistanceParts:
    r"""Returns the terms of the distance from entities to cones.

    Per dimension, for an entity's axis :math:`e` and a cone with axis
    :math:`\alpha`, aperture :math:`\beta` and bounds :math:`l, u`:

    .. math::
        d_\text{out} &= \min(1 - \cos(e - l), 1 - \cos(e - u))
            \text{, or } 0 \text{ within the sector} \\
        d_\text{in} &= \min(1 - \cos(e - \alpha), 1 - \cos(\beta / 2)) \\
        d_\text{axis} &= |e - \alpha|

    Args:
        entity_axis (torch.Tensor): The entities, of shape :math:`(*, d)`.
        cone (Cone): The cones, broadcast against the entities.
    """
    cone = Cone(widen(cone.axis), cone.aperture).wrapped()
    return literal_parts(wrap(widen(entity_axis)), cone)


def literal_parts(entity_axis: Tensor, cone: Cone) -> DistanceParts:
    r"""Takes the axes as they are, also outside :math:`[-\pi, \pi]`."""
    entity, axis, _ = torch.broadcast_tensors(entity_axis, *cone)
    cos_e, sin_e = _cos_sin(entity_axis)
    cos_a, sin_a = _cos_sin(cone.axis)
    cos_h, sin_h = _cos_sin(cone.aperture / 2)

    cos = (cos_e * cos_a + sin_e * sin_a).clamp(max=1)
    sin = sin_e * cos_a - cos_e * sin_a
    within = cos > cos_h
    outside = (1 - cos * cos_h - (sin * sin_h).abs()).clamp(min=0)
    return DistanceParts(
        outside=outside.masked_fill(within, 0).sum(dim=-1),
        inside=(1 - torch.where(within, cos, cos_h)).sum(dim=-1),
        axis=(widen(entity) - widen(axis)).abs().sum(dim=-1),
    )


def distance(
    entity_axis: Tensor,
    cone: Cone,
    *,
    psi: float = 0.9,
    inside_weight: float = 0.02,
) -> Tensor:
    r"""The distance from entities to cones, summed over the last dimension.

    .. math::
        (1 - \psi) (d_\text{out} + \lambda d_\text{in}) + \psi d_\text{axis}

    See :func:`distance_parts` for the terms. To compare many cones with many
    entities, :func:`pairwise_distance` is faster and needs less memory.

    Args:
        entity_axis (torch.Tensor): The entities, of shape :math:`(*, d)`.
        cone (Cone): The cones, broadcast against the entities.
        psi (float, optional): The weight :math:`\psi`. (default: :obj:`0.9`)
        inside_weight (float, optional): The weight :math:`\lambda`.
            (default: :obj:`0.02`)

    Examples:
        >>> cone = Cone(torch.tensor([0.0]), torch.tensor([1.0]))
        >>> distance(torch.tensor([[0.0], [2.0]]), cone)
        tensor([0.0000, 1.8932])
    """
    return weighed(distance_parts(entity_axis, cone), psi, inside_weight)


def weighed(parts: DistanceParts, psi: float, inside_weight: float) -> Tensor:
    to_sector = parts.outside + inside_weight * parts.inside
    return (1 - psi) * to_sector + psi * parts.axis


def widen(angle: Tensor) -> Tensor:
    r"""Half precision cannot tell small angles' cosines from 1."""
    return angle.to(torch.promote_types(angle.dtype, torch.float32))


def _cos_sin(angle: Tensor) -> tuple[Tensor, Tensor]:
    angle = widen(angle)
    return angle.cos(), angle.sin()
