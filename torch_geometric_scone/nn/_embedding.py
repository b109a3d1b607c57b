import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter

from ..functional import Cone


def embedding_range(margin: float, channels: int) -> float:
    r"""The range :math:`\rho = (\gamma + 2) / d` of learned rows."""
    return (margin + 2) / channels


class ConeEmbedding(torch.nn.Module):
    r"""A table of learned cones.

    .. math::
        \alpha = \pi \tanh(\mathbf{w} / \rho), \qquad
        \beta = \pi \tanh(2 \mathbf{q} / \rho) + \pi \text{, or } 0

    Rows start uniform in :math:`[-\rho, \rho]`, with
    :math:`\rho = (\gamma + 2) / d`. An optimiser moves :math:`\mathbf{w}`, so
    a smaller :math:`\rho` acts as a larger learning rate.

    Args:
        num_embeddings (int): The number of cones.
        channels (int): The number of dimensions :math:`d`.
        margin (float, optional): The margin :math:`\gamma`.
            (default: :obj:`20.0`)
        learn_aperture (bool, optional): Whether apertures are learned, as for
            relations, rather than zero, as for entities.
            (default: :obj:`False`)
        sparse (bool, optional): Whether gradients are sparse.
            (default: :obj:`False`)

    Shapes:
        - **input:** indices :math:`(*)`, or none for the whole table
        - **output:** cones :math:`(*, d)`
    """

    def __init__(
        self,
        num_embeddings: int,
        channels: int,
        *,
        margin: float = 20.0,
        learn_aperture: bool = False,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        self.num_embeddings = num_embeddings
        self.channels = channels
        self.range = embedding_range(margin, channels)
        self.sparse = sparse

        self.weight = Parameter(torch.empty(num_embeddings, channels))
        self.aperture_weight = (
            Parameter(torch.empty_like(self.weight))
            if learn_aperture
            else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        for weight in self.parameters():
            torch.nn.init.uniform_(weight, -self.range, self.range)

    def forward(self, index: Tensor | None = None) -> Cone:
        r"""Returns the cones at :obj:`index`."""
        axis = self.axis(index)
        if self.aperture_weight is None:
            return Cone(axis, torch.zeros_like(axis))
        rows = self._rows(self.aperture_weight, index)
        return Cone(axis, math.pi * (rows * (2 / self.range)).tanh() + math.pi)

    def axis(self, index: Tensor | None = None) -> Tensor:
        r"""Returns the axes at :obj:`index` alone."""
        return math.pi * (self._rows(self.weight, index) / self.range).tanh_()

    def _rows(self, weight: Tensor, index: Tensor | None) -> Tensor:
        if index is None:
            return weight
        if self.sparse:
            return F.embedding(index, weight, sparse=True)
        # Unlike `F.embedding`, this does not sort in its backward pass.
        rows = weight.index_select(0, index.flatten())
        return rows.view(*index.shape, self.channels)

    def __repr__(self) -> str:
        name = self.__class__.__name__
        return f'{name}({self.num_embeddings}, {self.channels})'
