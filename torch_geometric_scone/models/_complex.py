from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import Embedding

from .._products import product
from ..batches import EpochLoader, FactBatch
from ..datasets import QueryDataset
from ..functional import complex_product, widen
from ..graph import KnowledgeGraph
from ..query import Operator, QueryArrays
from ._base import QueryEmbedding, check_positive
from ._candidates import inner_products, look_up

# The loss stays finite where a share of the softmax is rounded to zero.
_MIN_SHARE = 1e-37


class ComplEx(QueryEmbedding):
    r"""The one-hop predictor from the `"Complex Embeddings for Simple Link
    Prediction" <https://arxiv.org/abs/1606.06357>`_ paper. A fact scores

    .. math::
        \mathrm{Re} \langle \mathbf{h}, \mathbf{r}, \bar{\mathbf{t}} \rangle,

    and an inverse relation has a row of its own. It answers other queries
    inside a :class:`~torch_geometric_scone.reasoning.GraphReasoner`.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of complex dimensions. A
            row holds their real parts, then their imaginary parts.
            (default: :obj:`1000`)
        n3_weight (float, optional): The weight in :meth:`loss` of the cubed
            moduli (`Lacroix et al. <https://arxiv.org/abs/1806.07297>`_).
            (default: :obj:`0.05`)
        relation_weight (float, optional): That of predicting the relation
            (`Chen et al. <https://arxiv.org/abs/2110.02834>`_).
            (default: :obj:`0.0`)
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)

    Examples:
        >>> from torch_geometric_scone import Query
        >>> model = ComplEx(100, num_relations=8, hidden_channels=16)
        >>> model(Query.anchor(3).project(0)).shape
        torch.Size([1, 100])
    """

    limitation = 'answers one hop only'

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 1000,
        *,
        n3_weight: float = 0.05,
        relation_weight: float = 0.0,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(hidden_channels=hidden_channels)
        if min(n3_weight, relation_weight) < 0:
            raise ValueError("A weight of ComplEx's loss cannot be negative")
        self.hidden_channels = hidden_channels
        self.n3_weight = n3_weight
        self.relation_weight = relation_weight

        width = 2 * hidden_channels
        self.node_emb = Embedding(num_nodes, width, sparse=sparse)
        self.rel_emb = Embedding(num_relations, width)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        for weight in self.parameters():
            torch.nn.init.normal_(weight, std=1e-3)

    def anchor(self, node_index: Tensor) -> Tensor:
        return self.node_emb(node_index)

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        return complex_product(
            x, self.rel_emb.weight.index_select(0, rel_type)
        )

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        return inner_products(x, look_up(self.node_emb, candidates))

    def loader(
        self,
        data: KnowledgeGraph | QueryDataset,
        batch_size: int = 256,
        **kwargs: Any,
    ) -> EpochLoader:
        r"""Like :meth:`QueryEmbedding.loader`, with batches of facts."""
        return super().loader(data, batch_size, queries='facts', **kwargs)

    def loss(  # type: ignore[override]
        self,
        head_index: Tensor | FactBatch,
        rel_type: Tensor | None = None,
        tail_index: Tensor | None = None,
        candidates: Tensor | None = None,
        log_chance: Tensor | None = None,
    ) -> Tensor:
        r"""The mean, over facts and their inverses, of the cross-entropy of
        the tail, plus the two weighted terms.

        Args:
            head_index (torch.Tensor or FactBatch): The heads, of shape
                :math:`(B)`, or a batch of :meth:`loader` with all arguments.
            rel_type (torch.Tensor): The relations, :math:`(B)`.
            tail_index (torch.Tensor): The tails, :math:`(B)`.
            candidates (torch.Tensor, optional): The sorted entities of the
                softmax, with all heads and tails among them. (default: all)
            log_chance (torch.Tensor, optional): The log of the chance that
                each had to be a candidate. A rival then stands for those
                like it that were not drawn. (default: :obj:`None`)
        """
        if isinstance(head_index, FactBatch):
            if rel_type is not None:
                raise TypeError('ComplEx has its own loss, and takes no other')
            return self.loss(*head_index.to(self.node_emb.weight.device))
        if rel_type is None or tail_index is None:
            raise TypeError("The heads need 'rel_type' and 'tail_index'")
        source = torch.cat([head_index, tail_index])
        rel_type = torch.cat([rel_type, rel_type ^ 1])
        table: Tensor = self.node_emb.weight
        if candidates is None and self.node_emb.sparse:
            candidates = torch.arange(self.num_nodes, device=table.device)
        if candidates is not None:
            table = self.node_emb(candidates)
            source = torch.searchsorted(candidates, source)
        target = source.roll(len(head_index))

        x = table.index_select(0, source)
        loss = _CrossEntropy.apply(
            self.project(x, rel_type), table, log_chance, source, target
        )

        if self.relation_weight > 0:
            pairs = complex_product(
                x, x.roll(len(head_index), 0), conjugate=True
            )
            loss = loss + self.relation_weight * F.cross_entropy(
                F.linear(pairs, self.rel_emb.weight), rel_type
            )
        # Every source is also one row's target.
        cubes = 2 * _CubedModuli.apply(x).mean()
        cubes = (
            cubes + _CubedModuli.apply(self.rel_emb.weight)[rel_type].mean()
        )
        return loss + self.n3_weight * cubes

    def can_answer(self, queries: QueryArrays) -> np.ndarray:
        first, sizes = queries.ptr[:-1], np.diff(queries.ptr)
        last = queries.op[first + sizes - 1]
        is_anchored = queries.op[first] == Operator.ANCHOR
        return (sizes == 2) & is_anchored & (last == Operator.PROJECTION)


class _CrossEntropy(torch.autograd.Function):
    r"""The mean cross-entropy of each query's ``target`` among the rows of a
    table. The softmax becomes the scores' gradient in place, which saves most
    passes over them."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        table: Tensor,
        log_chance: Tensor | None,
        source: Tensor,
        target: Tensor,
    ) -> Tensor:
        ctx.dtype, device = queries.dtype, queries.device.type
        if torch.is_autocast_enabled(device):
            dtype = torch.get_autocast_dtype(device)
            queries, table = queries.to(dtype), table.to(dtype)
        with torch.autocast(device, enabled=False):
            scores = product(queries, table.T)
            if log_chance is not None:
                # A fact's own ends are always candidates, and need no help.
                ends = torch.stack([source, target], dim=1)
                uncorrected = scores.gather(1, ends)
                scores -= log_chance.to(scores.dtype)
                scores.scatter_(1, ends, uncorrected)
            shares = scores.softmax(dim=1)
            own = shares.gather(1, target.unsqueeze(1))
            # In half precision, one minus a share near 1 is too coarse.
            others = shares.scatter_(1, target.unsqueeze(1), 0).sum(
                1, keepdim=True
            )
            shares.scatter_(1, target.unsqueeze(1), -others)
        ctx.save_for_backward(queries, table, shares)
        return -widen(own).clamp(min=_MIN_SHARE).log().mean()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        queries, table, of_scores = ctx.saved_tensors
        parts = product(of_scores, table), product(of_scores.T, queries)
        grads = (x.to(ctx.dtype).mul_(grad / len(queries)) for x in parts)
        return *grads, None, None, None


class _CubedModuli(torch.autograd.Function):
    r"""Each row's sum of cubed moduli, with a gradient of one product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        real, imaginary = x.chunk(2, dim=1)
        squares = torch.addcmul(real.square(), imaginary, imaginary)
        moduli = squares.sqrt()
        ctx.save_for_backward(x, moduli)
        return (squares * moduli).sum(dim=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, moduli = ctx.saved_tensors
        factor = moduli * (3 * grad).unsqueeze(1)
        return (x.unflatten(1, (2, -1)) * factor.unsqueeze(1)).flatten(1)
