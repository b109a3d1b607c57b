import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter
from torch_geometric.utils import scatter

from .._internals import is_intercepted
from ..functional import (
    Cone,
    distance_from_trig,
    fused_distance,
    negation,
    widen,
)
from ..nn import (
    ConeEmbedding,
    ConeIntersection,
    RelationProjection,
    embedding_range,
)
from ..query import Plan
from ._base import QueryEmbedding, check_positive, ignores_padding
from ._encoded import EncodedEntities

# Ranking turns this many entity coordinates into angles at a time.
_RANKING_CHUNK = 2**21
_RANKED_SCORES = 2**24
# For so few queries the angles cost more than the distances, so those of up
# to so many coordinates are kept between calls.
_FEW_QUERIES, _MAX_KEPT = 32, 2**23


class SConE(QueryEmbedding):
    r"""The model from the `"SConE: Simplified Cone Embeddings with Symbolic
    Operators for Complex Logical Queries"
    <https://aclanthology.org/2023.findings-acl.755>`_ paper.

    Entities are cones of zero aperture. Projection is learned; conjunction and
    negation are geometry. An entity :math:`e` answers a query with cone
    :math:`q` to the degree

    .. math::
        \gamma - s \cdot \mathrm{distance}(e, q),

    where :math:`s` is one learned number. The defaults are the paper's. Rows,
    as :meth:`embed` returns them, are packed cones (:meth:`Cone.unpack`).

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
        hidden_channels (int, optional): The number of dimensions.
            (default: :obj:`400`)
        margin (float, optional): The margin :math:`\gamma`.
            (default: :obj:`20.0`)
        branches, num_bases, mlp_channels, num_layers, axis_scale (optional):
            As in :class:`~torch_geometric_scone.nn.RelationProjection`.
        delta, rule (optional): As in
            :func:`~torch_geometric_scone.functional.intersection`.
        distance (str, optional): :obj:`"paper"`, or :obj:`"mean"` for
            :func:`~torch_geometric_scone.functional.mean_distance`.
            (default: :obj:`"paper"`)
        union (str, optional): :obj:`"max"` gives an entity its best score
            among a query's disjuncts. :obj:`"softmax"` adds up its shares of
            their softmaxes, for a loss that leaves each on a scale of its own.
            That scores all entities, whatever the candidates.
            (default: :obj:`"max"`)
        psi, inside_weight (optional): As in
            :func:`~torch_geometric_scone.functional.distance`.
        sparse (bool, optional): Whether the entity table's gradient is sparse.
            (default: :obj:`False`)
        encoder (torch.nn.Module, optional): Computes the entities in place of
            the table, such as a :pyg:`PyG` GNN. It is called with the node
            features, or :obj:`None` if there are none, and with
            :obj:`edge_index` and :obj:`edge_type` if it has arguments of those
            names. Its rows :math:`\mathbf{z}` of :obj:`hidden_channels` give
            the axes :math:`\pi \tanh \mathbf{z}`. The model then reads a
            graph, through a :class:`GraphInput`. (default: :obj:`None`)

    Examples:
        >>> from torch_geometric_scone import Query
        >>> model = SConE(100, num_relations=8, hidden_channels=16)
        >>> model(Query.anchor(3).project(0)).shape
        torch.Size([1, 100])
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int = 400,
        *,
        margin: float = 20.0,
        branches: Sequence[str | Module] = ('transform', 'mlp'),
        num_bases: int = 30,
        mlp_channels: int = 1600,
        num_layers: int = 2,
        axis_scale: float = 1.0,
        delta: float = 0.5,
        rule: str = 'all',
        distance: str = 'paper',
        psi: float = 0.9,
        inside_weight: float = 0.02,
        sparse: bool = False,
        encoder: Module | None = None,
        union: str = 'max',
    ) -> None:
        super().__init__(num_nodes, num_relations)
        check_positive(
            hidden_channels=hidden_channels,
            num_bases=num_bases,
            mlp_channels=mlp_channels,
            num_layers=num_layers,
            margin=margin,
            axis_scale=axis_scale,
        )
        if distance not in ('paper', 'mean'):
            raise ValueError(
                f"'distance' must be 'paper' or 'mean' (got {distance!r})"
            )
        if union not in ('max', 'softmax'):
            raise ValueError(
                f"'union' must be 'max' or 'softmax' (got {union!r})"
            )
        self.hidden_channels = hidden_channels
        self.union = union
        self.distance = distance
        self.margin = margin
        self.psi = psi
        self.inside_weight = inside_weight

        self.node_emb: Any = (
            ConeEmbedding(
                num_nodes, hidden_channels, margin=margin, sparse=sparse
            )
            if encoder is None
            else EncodedEntities(torch.nn.Identity(), hidden_channels)
        )
        self.projection = RelationProjection(
            hidden_channels,
            num_relations,
            branches=branches,
            num_bases=num_bases,
            mlp_channels=mlp_channels,
            num_layers=num_layers,
            margin=margin,
            axis_scale=axis_scale,
        )
        self.intersection = ConeIntersection(delta, rule)
        self.scale = Parameter(torch.empty(1))
        self._kept: list[Tensor] = []
        self.reset_parameters()
        if encoder is not None:  # Only now, since it may be pretrained.
            self.node_emb.encoder = encoder

    def reset_parameters(self) -> None:
        r"""Resets all learnable parameters of the module."""
        self.node_emb.reset_parameters()
        self.projection.reset_parameters()
        spread = embedding_range(self.margin, self.hidden_channels)
        torch.nn.init.constant_(self.scale, spread / 2)

    def anchor(self, node_index: Tensor) -> Tensor:
        return self.node_emb(node_index).pack()

    def everything(self, count: int) -> Tensor:
        axis = self.scale.new_zeros(count, self.hidden_channels)
        return Cone(axis, axis + 2 * math.pi).pack()

    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        return self.projection(Cone.unpack(x), rel_type).pack()

    def project_anchors(self, x: Tensor, rel_type: Tensor) -> Tensor:
        return self.projection(Cone.unpack(x).axis, rel_type).pack()

    def negate(self, x: Tensor) -> Tensor:
        return negation(Cone.unpack(x)).pack()

    @ignores_padding
    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        if isinstance(self.intersection, ConeIntersection):
            return self.intersection(x, ptr=ptr, max_num_elements=max_arity)
        index = torch.repeat_interleave(ptr.diff(), output_size=len(x))
        return self.intersection(x, index, ptr, len(ptr) - 1)

    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        axis, trig, index = self.entity_axis, None, None
        if candidates is None and self._may_keep_angles(x):
            entity_axis, *trig = self._kept_angles()
        elif candidates is None:
            return self._score_in_chunks(x)
        elif candidates.dim() == 1 or self.distance == 'mean':
            entity_axis = axis(candidates)
        elif candidates.numel() > self.num_nodes and not self.node_emb.sparse:
            entity_axis, index = axis(), candidates
        else:
            entity_axis = axis(candidates.flatten())
            index = torch.arange(candidates.numel(), device=x.device)
            index = index.view(candidates.shape)
        cone, weights = Cone.unpack(x), (self.psi, self.inside_weight)
        if self.distance == 'paper':
            distance = fused_distance(entity_axis, trig, cone, index, *weights)
        else:
            cos, sin = trig or [entity_axis.cos(), entity_axis.sin()]
            distance = distance_from_trig(cos, sin, cone)
        if torch.is_grad_enabled():
            return self.margin - self.scale * distance
        return distance.mul_(-self.scale).add_(self.margin)

    def _score_in_chunks(self, x: Tensor) -> Tensor:
        entities = torch.arange(self.num_nodes, device=x.device)
        chunks = entities.split(_RANKING_CHUNK // self.hidden_channels)
        if torch.is_grad_enabled() or len(chunks) == 1:
            return torch.cat([self.score(x, chunk) for chunk in chunks], dim=1)
        # Joining them at the end would hold every score twice.
        scores = x.new_empty(len(x), self.num_nodes, dtype=widen(x).dtype)
        parts = scores.split(len(chunks[0]), dim=1)
        for part, chunk in zip(parts, chunks, strict=True):
            part.copy_(self.score(x, chunk))
        return scores

    def score_queries(
        self, plan: Plan, x: Tensor, candidates: Tensor | None
    ) -> Tensor:
        if self.union == 'max' or plan.num_disjuncts == plan.num_queries:
            return super().score_queries(plan, x, candidates)
        scores = self.score(x, None)
        scores = mixed_softmaxes(plan, scores, scores.logsumexp(1, True))
        if candidates is None:
            return scores
        return scores.gather(1, candidates.expand(len(scores), -1))

    @property
    def min_ranking_batch(self) -> int:
        r"""Ranking works out every entity's angles for each batch, and the
        queries of one relation share its matrix, so batches are large."""
        return int(np.clip(_RANKED_SCORES // self.num_nodes, 80, 2048))

    @property
    def _has_plain_table(self) -> bool:
        r"""Whether the axes are known to follow from the table's weight."""
        table = self.node_emb
        return type(table) is ConeEmbedding and not (
            is_intercepted(table) or vars(table).keys() & {'axis', 'forward'}
        )

    @property
    def takes_padding(self) -> bool:
        is_built_in = type(self.intersection) is ConeIntersection
        return is_built_in and super().takes_padding

    def _one_call(self) -> AbstractContextManager[None]:
        if isinstance(self.node_emb, EncodedEntities):
            return self.node_emb.encoded_once()
        return super()._one_call()

    def entity_axis(self, index: Tensor | None = None) -> Tensor:
        if self._has_plain_table:  # This spares the zero apertures.
            return self.node_emb.axis(index)
        return self.node_emb(index).axis

    def _may_keep_angles(self, x: Tensor) -> bool:
        return (
            not (torch.is_grad_enabled() or torch.compiler.is_compiling())
            and self._has_plain_table
            and x.is_cpu
            and self.node_emb.weight.dtype == torch.float32
            and self.node_emb.weight.numel() <= _MAX_KEPT
            and len(x) <= _FEW_QUERIES
        )

    def _kept_angles(self) -> list[Tensor]:
        r"""Every entity's axis, with its cosine and sine."""
        weight = self.node_emb.weight.detach()
        # By value: not every way to change a tensor leaves a trace on it.
        if not (self._kept and np.array_equal(self._kept[0], weight)):
            axis = self.node_emb.axis()
            self._kept = [weight.clone(), axis, axis.cos(), axis.sin()]
        return self._kept[1:]


def mixed_softmaxes(plan: Plan, scores: Tensor, log_total: Tensor) -> Tensor:
    r"""Joins the disjuncts' scores, given the log of each one's softmax sum.
    A query with one disjunct keeps its scores."""
    owner, size = plan.disjuncts[1], plan.num_queries
    shares = scores - log_total
    best = scatter(shares.detach(), owner, 0, size, reduce='max')
    total = scatter((shares - best[owner]).exp(), owner, 0, size)
    return best + total.log() + scatter(log_total, owner, 0, size, 'mean')
