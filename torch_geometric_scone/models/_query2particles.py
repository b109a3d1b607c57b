import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, LayerNorm, Linear, Parameter

from ..nn import Perceptron, by_position
from ._base import QueryEmbedding, check_positive, ignores_padding
from ._candidates import inner_products, look_up


class Query2Particles(QueryEmbedding):
    r"""The model from the `"Query2Particles: Knowledge Graph Reasoning with
    Particle Embeddings" <https://arxiv.org/abs/2204.12847>`_ paper.

    A query is several points, and an entity scores its largest inner product
    with one. Projection moves each point through gates, then lets them attend
    to each other. Negation is self-attention and an MLP. So is conjunction,
    over all its operands' points, of which evenly spaced ones are kept. As in
    the authors' program, layers are normalised and the MLPs are residual.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions.
            (default: :obj:`400`)
        num_particles (int, optional): The points per query.
            (default: :obj:`2`)
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 400,
        *,
        num_particles: int = 2,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(
            hidden_channels=hidden_channels, num_particles=num_particles
        )
        self.hidden_channels = channels = hidden_channels
        self.num_particles = num_particles

        self.node_emb = Embedding(num_nodes, channels, sparse=sparse)
        self.rel_emb = Embedding(num_relations, channels)
        self.offset = Parameter(torch.empty(num_particles, channels))
        self.lin_relation = Linear(channels, 3 * channels)
        self.lin_gates = Linear(channels, 2 * channels, bias=False)
        self.lin_target = Linear(channels, channels, bias=False)
        self.projection = _Attention(channels, with_mlp=False)
        self.negation = _Attention(channels)
        self.intersection = _Attention(channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        for module in self.modules():
            if isinstance(module, (Linear, LayerNorm)):
                module.reset_parameters()
        spread = self.hidden_channels**-0.5
        for weight in (self.node_emb.weight, self.rel_emb.weight, self.offset):
            torch.nn.init.normal_(weight, std=spread)

    def anchor(self, node_index: Tensor) -> Tensor:
        return self.node_emb(node_index).unsqueeze(1) + self.offset

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        relation = self.lin_relation(self.rel_emb(rel_type)).unsqueeze(1)
        gates, target = relation.split(2 * self.hidden_channels, dim=2)
        update, reset = (gates + self.lin_gates(x)).sigmoid().chunk(2, dim=2)
        target = (target + self.lin_target(reset * x)).tanh()
        moved = x + update * (target - x)
        return self.projection(F.layer_norm(moved, moved.shape[2:]))

    def negate(self, x: Tensor) -> Tensor:
        return self.negation(x)

    @ignores_padding
    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        padded, _ = by_position(x, ptr, max_arity)
        merged = padded.transpose(0, 1).flatten(1, 2)
        place = torch.arange(merged.size(1), device=x.device)
        arity = ptr.diff().clamp(min=1).view(-1, 1, 1)
        kept = arity * place[: self.num_particles].unsqueeze(1)
        return self.intersection(
            merged.take_along_dim(kept, dim=1),
            merged,
            mask=place < arity * self.num_particles,
        )

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        entities = look_up(self.node_emb, candidates)
        return inner_products(x, entities).amax(dim=1).to(x.dtype)


class _Attention(torch.nn.Module):
    def __init__(self, channels: int, with_mlp: bool = True) -> None:
        super().__init__()
        self.lin_query = Linear(channels, channels, bias=False)
        self.lin_key_value = Linear(channels, 2 * channels, bias=False)
        self.mlp = Perceptron(*[channels] * 3) if with_mlp else None
        self.norm = LayerNorm(channels)

    def forward(
        self,
        x: Tensor,
        others: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        both = self.lin_key_value(x if others is None else others)
        key, value = both.chunk(2, dim=2)
        x = F.scaled_dot_product_attention(self.lin_query(x), key, value, mask)
        if self.mlp is not None:
            x = F.layer_norm(x, x.shape[2:])
            x = x + self.mlp(x)
        return self.norm(x.to(self.norm.weight.dtype))
