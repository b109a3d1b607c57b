import math
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Cone(NamedTuple):
    r"""A sector of the circle in each of :math:`d` dimensions.

    Args:
        axis (torch.Tensor): The centres :math:`\alpha`, of shape
            :math:`(*, d)`. An angle outside :math:`[-\pi, \pi]` stands for
            the same direction within it.
        aperture (torch.Tensor): The full opening angles
            :math:`\beta \in [0, 2\pi]`, of shape :math:`(*, d)`.
    """

    axis: Tensor
    aperture: Tensor

    @property
    def lower(self) -> Tensor:
        r"""The lower bounds :math:`\alpha - \beta / 2`, not wrapped."""
        return self.axis - self.aperture / 2

    @property
    def upper(self) -> Tensor:
        r"""The upper bounds :math:`\alpha + \beta / 2`, not wrapped."""
        return self.axis + self.aperture / 2

    def to(self, *args: Any, **kwargs: Any) -> 'Cone':
        r"""Moves or casts both tensors, as :meth:`torch.Tensor.to` does."""
        return Cone(*(part.to(*args, **kwargs) for part in self))

    def wrapped(self) -> 'Cone':
        r"""The same cone, with its axes in :math:`[-\pi, \pi]`."""
        return Cone(wrap(self.axis), self.aperture)

    def pack(self) -> Tensor:
        r"""Returns :math:`[\alpha; \beta]`, of shape :math:`(*, 2d)`, the form
        in which cones pass through :pyg:`PyG` layers."""
        axis, aperture = torch.broadcast_tensors(self.axis, self.aperture)
        return torch.cat([axis, aperture], dim=-1)

    @staticmethod
    def unpack(x: Tensor) -> 'Cone':
        r"""The inverse of :meth:`pack`."""
        if x.size(-1) % 2 != 0:
            raise ValueError(
                f'Packed cones have an even number of channels '
                f'(got shape {list(x.shape)})'
            )
        return Cone(*x.chunk(2, dim=-1))


def wrap(angle: Tensor) -> Tensor:
    r"""Takes whole turns off the angles outside :math:`[-\pi, \pi]`."""
    return angle - math.tau * (angle.detach() / math.tau).round()
