import math

import torch
from torch import Tensor
from torch.nn import Parameter

from ..functional import Cone, negation, widen
from ..nn import (
    ConeEmbedding,
    Perceptron,
    RelationMLP,
    Shrink,
    by_position,
    group_softmax,
)
from ._base import QueryEmbedding, check_positive, ignores_padding

# Angles compared at a time: on a CPU, as many as stay in its cache.
_ANGLES_ON_CPU, _ANGLES_ON_GPU = 2**18, 2**26


class ConE(QueryEmbedding):
    r"""The model from the `"ConE: Cone Embeddings for Multi-Hop Reasoning over
    Knowledge Graphs" <https://arxiv.org/abs/2110.13715>`_ paper, which SConE
    simplifies.

    Projection is an MLP. Conjunction is learned too: it attends over the axes
    as points of a circle, and shrinks the smallest aperture. With
    :math:`\sigma(a) = |\sin(a / 2)|`, an entity scores

    .. math::
        \gamma - s \sum \min(\sigma(e - l), \sigma(e - u))
        + \lambda \min(\sigma(e - \alpha), \sigma(\beta / 2)),

    where the first term is zero inside a sector, and :math:`s` is learned.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions.
            (default: :obj:`800`)
        margin (float, optional): :math:`\gamma`. (default: :obj:`30.0`)
        mlp_channels (int, optional): The width of the MLP's two hidden layers.
            (default: :obj:`1600`)
        inside_weight (float, optional): :math:`\lambda`.
            (default: :obj:`0.02`)
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 800,
        *,
        margin: float = 30.0,
        mlp_channels: int = 1600,
        inside_weight: float = 0.02,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(
            hidden_channels=hidden_channels,
            margin=margin,
            mlp_channels=mlp_channels,
        )
        self.hidden_channels = channels = hidden_channels
        self.margin = margin
        self.inside_weight = inside_weight

        self.node_emb = ConeEmbedding(
            num_nodes, channels, margin=margin, sparse=sparse
        )
        self.mlp = RelationMLP(
            channels, num_relations, mlp_channels, 2, margin
        )
        self.attention = Perceptron(2 * channels, channels, channels)
        self.shrink = Shrink(channels)
        self.scale = Parameter(torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        for module in (self.node_emb, self.mlp, self.attention, self.shrink):
            module.reset_parameters()
        # No layer is normalised, so larger outputs saturate in a short run.
        self.mlp.mlp.last.weight.data.mul_(0.1)
        torch.nn.init.constant_(self.scale, 2 * self.node_emb.range)

    def anchor(self, node_index: Tensor) -> Tensor:
        return self.node_emb(node_index).pack()

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        axis, aperture = Cone.unpack(x)
        out = widen(self.mlp(Cone(axis, aperture / 2).pack(), rel_type))
        axis, aperture = Cone.unpack(out)
        return math.pi * Cone(axis.tanh(), (2 * aperture).tanh() + 1).pack()

    def negate(self, x: Tensor) -> Tensor:
        return negation(Cone.unpack(x)).pack()

    @ignores_padding
    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        padded, filled = by_position(x, ptr, max_arity)
        cones = Cone.unpack(padded)
        bounds = torch.cat([cones.lower, cones.upper], dim=2)
        weight = group_softmax(self.attention(bounds), filled)
        mean = torch.polar(widen(weight), cones.axis).sum(dim=0)
        aperture = self.shrink(cones.aperture, bounds, filled)
        return Cone(mean.angle(), aperture).pack()

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        entities = self.node_emb.axis(candidates) / 2
        budget = _ANGLES_ON_CPU if x.is_cpu else _ANGLES_ON_GPU
        size = max(1, budget // entities.shape[-2:].numel())
        rows = (x / 2).unsqueeze(1).split(size)
        is_shared = entities.dim() == 2
        rivals = [entities] * len(rows) if is_shared else entities.split(size)
        distance = torch.cat(list(map(self._distance, rows, rivals)))
        return self.margin - self.scale * distance

    def _distance(self, halved: Tensor, halved_entities: Tensor) -> Tensor:
        axis, aperture = Cone.unpack(halved)
        apart = (halved_entities - axis).abs()
        apart = math.pi / 2 - (apart.remainder(math.pi) - math.pi / 2).abs()
        beyond = (apart - aperture / 2).relu()
        inside = (apart - beyond).sin().sum(dim=2)
        return beyond.sin().sum(dim=2) + self.inside_weight * inside
