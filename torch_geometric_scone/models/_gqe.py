import torch
from torch import Tensor
from torch.nn import Embedding, Linear

from ..nn import by_position, embedding_range, group_mean
from ._base import QueryEmbedding, check_positive, ignores_padding
from ._candidates import l1_distances, look_up


class GQE(QueryEmbedding):
    r"""The model from the `"Embedding Logical Queries on Knowledge Graphs"
    <https://arxiv.org/abs/1806.01445>`_ paper, in the form that later papers
    compare with. A query is a point, and there is no negation:

    .. math::
        \mathrm{project}(\mathbf{q}, r) &= \mathbf{q} + \mathbf{r} \\
        \mathrm{intersect}(\{\mathbf{q}_i\}) &= \mathbf{W} \,
            \mathrm{mean}_i \, \mathrm{ReLU}(\mathbf{V} \mathbf{q}_i
            + \mathbf{b}) \\
        \mathrm{score}(\mathbf{q}, e) &= \gamma
            - \| \mathbf{e} - \mathbf{q} \|_1

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions.
            (default: :obj:`800`)
        margin (float, optional): :math:`\gamma`. (default: :obj:`24.0`)
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 800,
        *,
        margin: float = 24.0,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(hidden_channels=hidden_channels, margin=margin)
        self.hidden_channels = hidden_channels
        self.margin = margin

        self.node_emb = Embedding(num_nodes, hidden_channels, sparse=sparse)
        self.rel_emb = Embedding(num_relations, hidden_channels)
        self.lin_each = Linear(hidden_channels, hidden_channels)
        self.lin_all = Linear(hidden_channels, hidden_channels, bias=False)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        bound = embedding_range(self.margin, self.hidden_channels)
        for table in (self.node_emb, self.rel_emb):
            torch.nn.init.uniform_(table.weight, -bound, bound)
        self.lin_each.reset_parameters()
        self.lin_all.reset_parameters()

    def anchor(self, node_index: Tensor) -> Tensor:
        return self.node_emb(node_index)

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        return x + self.rel_emb(rel_type)

    @ignores_padding
    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        groups = by_position(self.lin_each(x).relu(), ptr, max_arity)
        return self.lin_all(group_mean(*groups))

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        entities = look_up(self.node_emb, candidates)
        return self.margin - l1_distances(x, entities)
