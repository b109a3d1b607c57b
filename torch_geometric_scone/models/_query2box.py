import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from ..nn import (
    Perceptron,
    Shrink,
    by_position,
    embedding_range,
    group_softmax,
)
from ._base import QueryEmbedding, check_positive, ignores_padding
from ._candidates import l1_distances, look_up


class Query2Box(QueryEmbedding):
    r"""The model from the `"Query2box: Reasoning over Knowledge Graphs in
    Vector Space Using Box Embeddings" <https://arxiv.org/abs/2002.05969>`_
    paper. A query is a box, and there is no negation.

    A row holds a centre :math:`\mathbf{c}`, then offsets :math:`\mathbf{o}`. A
    relation adds its own box. Conjunction attends over the centres, and
    shrinks the smallest offsets. With :math:`x = |e - c|`, an entity scores

    .. math::
        \gamma - \sum \max(x - o, 0) + \alpha \min(x, o).

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions.
            (default: :obj:`400`)
        margin (float, optional): :math:`\gamma`. (default: :obj:`24.0`)
        inside_weight (float, optional): :math:`\alpha`. (default: :obj:`0.2`)
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 400,
        *,
        margin: float = 24.0,
        inside_weight: float = 0.2,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(hidden_channels=hidden_channels, margin=margin)
        self.hidden_channels = channels = hidden_channels
        self.margin = margin
        self.inside_weight = inside_weight

        self.node_emb = Embedding(num_nodes, channels, sparse=sparse)
        self.rel_emb = Embedding(num_relations, 2 * channels)
        self.attention = Perceptron(2 * channels, channels, channels)
        self.shrink = Shrink(channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        bound = embedding_range(self.margin, self.hidden_channels)
        for table in (self.node_emb, self.rel_emb):
            torch.nn.init.uniform_(table.weight, -bound, bound)
        self.attention.reset_parameters()
        self.shrink.reset_parameters()

    def anchor(self, node_index: Tensor) -> Tensor:
        return F.pad(self.node_emb(node_index), (0, self.hidden_channels))

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        centre, offset = self.rel_emb(rel_type).chunk(2, dim=1)
        return x + torch.cat([centre, offset.abs()], dim=1)

    @ignores_padding
    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        boxes, filled = by_position(x, ptr, max_arity)
        centre, offset = boxes.chunk(2, dim=2)
        weight = group_softmax(self.attention(boxes), filled)
        offset = self.shrink(offset, boxes, filled)
        return torch.cat([(weight * centre).sum(dim=0), offset], dim=1)

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        entities = look_up(self.node_emb, candidates)
        centre, offset = x.chunk(2, dim=1)
        to_centre, to_lower, to_upper = (
            l1_distances(point, entities)
            for point in (centre, centre - offset, centre + offset)
        )
        # Inside an interval, the distances to its ends add up to its length.
        outside = (to_lower + to_upper) / 2 - offset.sum(dim=1, keepdim=True)
        return self.margin - outside.lerp(to_centre, self.inside_weight)
