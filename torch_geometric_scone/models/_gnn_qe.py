import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, LayerNorm, Linear, Module, ModuleList

from ..graph import GraphInput
from ..nn import by_position, relational_sum
from ..query import QueryArrays
from ._base import QueryEmbedding, check_positive

# The log-odds of a sure member of a set.
_SURE = 30.0
# Sets start nearly empty, as the answers to a query are.
_INITIAL_LOG_ODDS = -6.0
# Node states held at once by a layer. So many stay in the cache of a CPU.
_STATES_ON_CPU, _STATES_ON_GPU = 2**19, 2**25


class GNNQE(QueryEmbedding):
    r"""The model from the `"Neural-Symbolic Models for Logical Queries on
    Knowledge Graphs" <https://arxiv.org/abs/2205.10128>`_ paper.

    A query is a fuzzy set :math:`\mathbf{x} \in [0, 1]^N`. Conjunction is
    :math:`\mathbf{x} \odot \mathbf{y}`, negation :math:`1 - \mathbf{x}`, and
    union :math:`\mathbf{x} + \mathbf{y} - \mathbf{x} \odot \mathbf{y}`. An
    NBFNet follows a relation with the embedding :math:`\mathbf{q}`:

    .. math::
        \mathbf{h}_v^0 &= x_v \, \mathbf{q} \\
        \mathbf{m}_v^t &= \mathbf{h}_v^0 + \sum_{(u, r, v)}
            \mathbf{h}_u^{t-1} \odot (\mathbf{W}_r^t \mathbf{q}
            + \mathbf{b}_r^t) \\
        \mathbf{h}_v^t &= \mathbf{h}_v^{t-1} + \mathrm{ReLU}(\mathrm{LayerNorm}
            (\mathbf{U}^t [\mathbf{h}_v^{t-1}, \mathbf{m}_v^t]
            + \mathbf{c}^t)) \\
        x'_v &= \sigma(\mathrm{MLP}([\mathbf{h}_v^T, \mathbf{q}]))

    Messages are summed, where the paper uses PNA, which costs several times as
    much. Rows and scores are the log-odds of :math:`\mathbf{x}`. No weight
    belongs to an entity, so the model also answers on another graph with the
    same relations. It reads the graph that :func:`set_graph` gives it.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The size of a node's state.
            (default: :obj:`32`)
        num_layers (int, optional): :math:`T`, the longest path that one hop
            can rest on. (default: :obj:`4`)
        hidden_share (float, optional): As in :class:`GraphInput`.
            (default: :obj:`0.8`)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 32,
        *,
        num_layers: int = 4,
        hidden_share: float = 0.8,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(hidden_channels=hidden_channels, num_layers=num_layers)
        self.hidden_channels = channels = hidden_channels

        self.graph = GraphInput(hidden_share)
        self.rel_emb = Embedding(num_relations, channels)
        self.layers = ModuleList(
            _BellmanFordLayer(channels, num_relations)
            for _ in range(num_layers)
        )
        self.lin_state = Linear(channels, 2 * channels, bias=False)
        self.lin_relation = Linear(channels, 2 * channels)
        self.lin_out = Linear(2 * channels, 1)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        for module in self.modules():
            if isinstance(module, Embedding | LayerNorm | Linear):
                module.reset_parameters()
        torch.nn.init.constant_(self.lin_out.bias, _INITIAL_LOG_ODDS)

    def anchor(self, node_index: Tensor) -> Tensor:
        x = -self.everything(len(node_index))
        return x.scatter_(1, node_index.unsqueeze(1), _SURE)

    def everything(self, count: int) -> Tensor:
        return self.rel_emb.weight.new_full((count, self.num_nodes), _SURE)

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        budget = _STATES_ON_CPU if x.is_cpu else _STATES_ON_GPU
        size = max(1, budget // (self.num_nodes * self.hidden_channels))
        parts = map(self._project, x.split(size), rel_type.split(size))
        return torch.cat(list(parts))

    def _project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        query, edges = self.rel_emb(rel_type), self.graph()
        # The clamp keeps products above the denormal numbers, which are slow.
        degree = x.clamp(min=-_SURE).sigmoid()
        state = start = degree.t().contiguous().unsqueeze(2) * query
        for layer in self.layers:
            state = layer(state, start, query, *edges)
        hidden = self.lin_state(state).add_(self.lin_relation(query)).relu_()
        return self.lin_out(hidden).squeeze(2).t().to(x.dtype)

    def negate(self, x: Tensor) -> Tensor:
        return -x

    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        logs, _ = by_position(F.logsigmoid(x), ptr, max_arity)
        total = logs.sum(dim=0).clamp(max=-1e-15)
        return total - total.expm1().neg().log()

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        if candidates is None:
            return x
        return x.gather(1, candidates.expand(len(x), -1))

    def _rewritten(self, queries: QueryArrays) -> QueryArrays:
        return queries.de_morgan()  # In product logic, that is the union.


class _BellmanFordLayer(Module):
    r"""States have the shape :math:`(N, B, d)`."""

    def __init__(self, channels: int, num_relations: int) -> None:
        super().__init__()
        self.lin_factors = Linear(channels, num_relations * channels)
        self.lin_state = Linear(channels, channels)
        self.lin_message = Linear(channels, channels, bias=False)
        self.norm = LayerNorm(channels)

    def forward(
        self, state: Tensor, start: Tensor, query: Tensor, *edges: Tensor
    ) -> Tensor:
        factors = self.lin_factors(query).view(len(query), -1, query.size(1))
        factors = factors.transpose(0, 1).flatten(1)
        message = relational_sum(state.flatten(1), factors, *edges)
        update = self.lin_message(message.view_as(state) + start)
        return state + self.norm(update + self.lin_state(state)).relu_()
