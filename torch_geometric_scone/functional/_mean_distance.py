import math
from functools import partial

import torch
from torch import Tensor

from .._products import linear
from ._cone import Cone
from ._distance import widen


def mean_distance(entity_axis: Tensor, cone: Cone) -> Tensor:
    r"""The mean of :math:`1 - \cos` from entities to the points of each cone's
    sectors, summed over dimensions:

    .. math::
        \sum 1 - \frac{\sin(\beta / 2)}{\beta / 2} \cos(e - \alpha)

    A wider sector tells entities apart less, and a full one not at all. Unlike
    the paper's :func:`distance`, this is a matrix product.

    Args:
        entity_axis (torch.Tensor): The entities.
        cone (Cone): The cones.

    Shapes:
        - **input:** entities :math:`(K, d)` or, for each cone its own,
          :math:`(B, K, d)`; cones :math:`(B, d)`
        - **output:** :math:`(B, K)`

    Examples:
        >>> cone = Cone(torch.zeros(2, 1), torch.tensor([[0], [2 * math.pi]]))
        >>> mean_distance(torch.tensor([[0.0], [math.pi]]), cone)
        tensor([[0., 2.],
                [1., 1.]])
    """
    entity_axis = widen(entity_axis)
    return distance_from_trig(entity_axis.cos(), entity_axis.sin(), cone)


def distance_from_trig(cos: Tensor, sin: Tensor, cone: Cone) -> Tensor:
    axis, focus = widen(cone.axis), (widen(cone.aperture) / math.tau).sinc()
    product = linear if cos.dim() == 2 else partial(torch.einsum, 'bd,bkd->bk')
    # Near angles differ in the digits that half precision drops.
    with torch.autocast(axis.device.type, enabled=False):
        return (
            axis.size(-1)
            - product(focus * axis.cos(), cos)
            - product(focus * axis.sin(), sin)
        )
