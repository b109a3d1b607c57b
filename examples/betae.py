"""BetaE (Ren and Leskovec, 2020), as a model of your own.

An entity or a query is a Beta distribution in each dimension. Its row holds
all the alphas and then all the betas. To train it:

    scone train geography --out run --import examples/betae.py --model BetaE
"""

import torch
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.nn import MLP
from torch_geometric.utils import segment, softmax

from torch_geometric_scone.models import QueryEmbedding, register_model


def positive(x: Tensor) -> Tensor:
    return (x.float() + 1).clamp(0.05, 1e9)


@register_model
class BetaE(QueryEmbedding):
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 64,
        mlp_channels: int = 256,
        margin: float = 12.0,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        self.hidden_channels, self.margin = hidden_channels, margin
        d, width = hidden_channels, mlp_channels
        self.node_emb = Embedding(num_nodes, 2 * d)
        self.rel_emb = Embedding(num_relations, d)
        self.projection = MLP([3 * d, width, width, 2 * d], norm=None)
        self.attention = MLP([2 * d, 2 * d, d], norm=None)
        torch.nn.init.uniform_(self.node_emb.weight, -0.2, 0.2)

    def anchor(self, node_index: Tensor) -> Tensor:
        return positive(self.node_emb(node_index))

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        both = torch.cat([x, self.rel_emb(rel_type)], dim=1)
        return positive(self.projection(both))

    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        weight = softmax(self.attention(x).float(), ptr=ptr)
        return segment(weight.repeat(1, 2) * x, ptr)

    def negate(self, x: Tensor) -> Tensor:
        return 1 / x

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        """The margin, less the divergence KL(entity || query)."""
        if candidates is None:
            candidates = torch.arange(self.num_nodes, device=x.device)
        entity = self.anchor(candidates)
        total = sum(entity.chunk(2, dim=-1)).digamma()
        # The expected logs of v and 1 - v. With them, the divergence has only
        # one term that depends on both sides, and that is a dot product.
        logs = entity.digamma() - torch.cat([total, total], dim=-1)
        own = (entity * logs).sum(dim=-1) - log_beta(entity)
        with torch.autocast(x.device.type, enabled=False):
            shared = (x.unsqueeze(1) @ logs.mT).squeeze(1)
        return self.margin - (own - shared + log_beta(x).unsqueeze(1))


def log_beta(x: Tensor) -> Tensor:
    alpha, beta = x.chunk(2, dim=-1)
    return (alpha.lgamma() + beta.lgamma() - (alpha + beta).lgamma()).sum(-1)
