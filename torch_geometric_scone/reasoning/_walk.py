r"""Walks queries of one shape together, with fuzzy sets of entities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..graph import KnowledgeGraph
from ..query import (
    Operator,
    QueryArrays,
    Tree,
    best_of,
    by_shape,
    fuzzy_best_of,
)
from ._facts import StatedFacts, count_cells
from ._predict import FactScorer, Hop

# How much a source's stated facts of a relation raise its rank in the beam.
_EXPERIENCE = 0.3
# Chances held at once: enough rows for a fast matrix product.
_CHANCES_ON_CPU, _CHANCES_ON_GPU = 2**22, 2**27


class Guess(NamedTuple):
    r"""The best predicted fact that leads to each entity."""

    source: Tensor
    chance: Tensor


class FuzzySet(NamedTuple):
    r"""A node's degrees, of shape :math:`(B, N)`, and whether the facts alone
    make each entity an answer."""

    tree: Tree
    degree: Tensor
    known: Tensor
    operands: list['FuzzySet']
    guess: Guess | None = None


class Walker(torch.nn.Module):
    r"""Holds the stated facts on a device."""

    def __init__(self, graph: KnowledgeGraph, split: str) -> None:
        super().__init__()
        self.graph = graph
        self.facts = StatedFacts(graph.adjacency(split), graph.num_relations)

    @property
    def device(self) -> torch.device:
        return self.facts.tail.device

    def forward(
        self,
        tree: Tree,
        args: np.ndarray,
        scorer: FactScorer | None,
        beam: int,
        trace: bool = False,
    ) -> FuzzySet:
        r"""``tree`` gives the shape, and each row of ``args`` a query's ids.
        A tree with numbers must be the one query itself. With ``trace``, which
        is for one query too, the result keeps what an explanation needs.
        Without a ``scorer``, only stated facts count."""
        if tree.op == Operator.ATTRIBUTE:
            is_met = self.graph.value_index.keys(tree) > -np.inf
            known = torch.tensor(is_met[None], device=self.device)
            return FuzzySet(tree, known.float(), known, [])
        if tree.op == Operator.DISJUNCTION and _are_anchors(tree.operands):
            # As in VALUES. A set for each would take memory by the thousand.
            ids = torch.tensor(args[:, :-1], device=self.device)
            known = ids.new_zeros(
                (len(ids), self.graph.num_nodes), dtype=torch.bool
            )
            known.scatter_(1, ids, True)
            return FuzzySet(tree, known.float(), known, [])
        ends = np.cumsum(
            [operand.size for operand in tree.operands], dtype=int
        )
        *columns, last = np.split(args, ends, axis=1)
        arg = torch.tensor(last, device=self.device)
        operands = [
            self(operand, ids, scorer, beam, trace)
            for operand, ids in zip(tree.operands, columns, strict=True)
        ]
        guess = None
        if tree.op == Operator.PROJECTION:
            degree, known, guess = self._project(
                operands[0], arg.flatten(), scorer, beam, trace
            )
        elif tree.op in (Operator.LOWEST, Operator.HIGHEST):
            keys = self.graph.value_index.keys(tree)
            degree, known = _extreme(operands[0], keys, tree.arg)
        elif operands:
            degree, known = _connect(tree.op, operands, scorer)
        else:
            shape, is_all = (
                (len(arg), self.graph.num_nodes),
                tree.op == Operator.EVERYTHING,
            )
            known = arg.new_full(shape, is_all, dtype=torch.bool)
            degree = known.scatter_(1, arg, True).float()
        return FuzzySet(tree, degree, known, operands if trace else [], guess)

    def degrees(
        self, queries: QueryArrays, scorer: FactScorer, beam: int
    ) -> Tensor:
        r"""Walks queries of any shapes, without numbers."""
        num_nodes = self.graph.num_nodes
        degrees = torch.empty(queries.size, num_nodes, device=self.device)
        budget = _CHANCES_ON_CPU if degrees.is_cpu else _CHANCES_ON_GPU
        for tree, rows in by_shape(queries):
            size = max(1, budget // (num_nodes * _widest_hop(tree, beam)))
            for chunk in np.split(rows, range(size, len(rows), size)):
                args = queries.take(chunk).arg.reshape(len(chunk), -1)
                degrees[chunk] = self(tree, args, scorer, beam).degree
        return degrees

    def _project(
        self,
        start: FuzzySet,
        relation: Tensor,
        scorer: FactScorer | None,
        beam: int,
        trace: bool,
    ) -> tuple[Tensor, Tensor, Guess | None]:
        x, active = start.degree, None
        if scorer is not None and scorer.is_sparse:
            # Most degrees are zero, so only the others are looked at.
            cells = start.known.logical_or(x).flatten().nonzero().squeeze(1)
            edges = self.facts.edges_from(cells, relation)
            active = F.pad(cells % x.size(1), (1, 0)).unique()
        else:
            edges = self.facts.edges(relation)
        known = torch.zeros_like(start.known)
        known.view(-1)[edges.target[start.known.view(-1)[edges.source]]] = True
        if scorer is None:
            return known.float(), known, None

        stated = x.flatten().index_select(0, edges.source)
        # The log of the chance that every chain to an entity fails.
        fails = x.new_zeros(x.numel())
        fails = fails.index_add_(0, edges.target, _log_not(stated)).view_as(x)

        source, count = _beam(x.detach(), edges.source, active, beam)
        degree = x.gather(1, source)
        hop = Hop(source, degree, count, relation, edges.target)
        row, column, chances, targets = scorer(hop)
        false = self.graph.rejected_cells(source[row, column], relation[row])
        # Only a predictor has targets, and it has zeroed the rejected facts.
        if len(false) > 0 and targets is None:
            chances = (
                chances.flatten().index_fill(0, false, 0).view_as(chances)
            )
        chains = chances * -degree[row, column].unsqueeze(1)
        guess = None
        if trace and len(row) > 0:
            best = chains.min(dim=0, keepdim=True).indices
            parts = source[0, column[best]].int(), chances.gather(0, best)
            guess = Guess(*(_widened(p, targets, x.size(1)) for p in parts))
        if targets is None:
            fails = fails.index_add(0, row, chains.log1p_())
            return fails.expm1().abs(), known, guess
        fails.index_put_((row[:, None], targets), chains.log1p_(), True)
        return fails.expm1_().abs_(), known, guess


def _widened(values: Tensor, columns: Tensor | None, size: int) -> Tensor:
    if columns is None:
        return values
    return values.new_zeros(len(values), size).index_copy_(1, columns, values)


def _beam(
    degree: Tensor, leaving: Tensor, active: Tensor | None, beam: int
) -> tuple[Tensor, Tensor]:
    r"""Returns the sources to predict from, and their numbers of facts. Those
    facts are ``leaving`` some cells, all in the ``active`` columns."""
    if active is not None:
        row, column = leaving // degree.size(1), leaving % degree.size(1)
        leaving = row * len(active) + torch.searchsorted(active, column)
        degree = degree.index_select(1, active)
    counts = count_cells(leaving, *degree.shape)
    chosen = _likeliest(degree, counts, beam)
    source = chosen if active is None else active[chosen]
    return source, counts.gather(1, chosen)


def _widest_hop(tree: Tree, beam: int) -> int:
    r"""The most sources that one hop of a query predicts from."""
    if tree.op == Operator.PROJECTION:
        return 1 if tree.operands[0].op == Operator.ANCHOR else beam
    return max((_widest_hop(t, beam) for t in tree.operands), default=1)


def _are_anchors(trees: Sequence[Tree]) -> bool:
    return all(tree.op == Operator.ANCHOR for tree in trees)


def _likeliest(degree: Tensor, count: Tensor, beam: int) -> Tensor:
    r"""Gives a bonus to sources that the relation is known to apply to."""
    width = int(degree.count_nonzero(dim=1).max().clamp(1, beam))
    counts = torch.arange(int(count.max()) + 1, device=count.device)
    bonus = ((1 + counts) ** _EXPERIENCE).index_select(0, count.view(-1))
    return (degree * bonus.view_as(degree)).topk(width).indices


def _connect(
    op: Operator, operands: list[FuzzySet], scorer: FactScorer | None
) -> tuple[Tensor, Tensor]:
    degree, known = operands[0].degree, operands[0].known
    if op == Operator.NEGATION:
        factor = torch.as_tensor(scorer.negation if scorer else 0.0).exp()
        rest = 1 - degree
        return rest / (rest + factor * degree), ~known
    for other in operands[1:]:
        if op == Operator.CONJUNCTION:
            degree, known = degree * other.degree, known & other.known
        else:
            degree = degree.lerp(degree.new_ones(()), other.degree)
            known = known | other.known
    return degree, known


def _extreme(
    among: FuzzySet, keys: np.ndarray, count: int
) -> tuple[Tensor, Tensor]:
    degree = fuzzy_best_of(among.degree[0].cpu().numpy(), keys, count)
    known = best_of(among.known[0].cpu().numpy(), keys, count)
    device = among.degree.device
    return (
        torch.tensor(degree[None], device=device),
        torch.tensor(known[None], device=device),
    )


def _log_not(chance: Tensor) -> Tensor:
    is_sure = chance >= 1  # Left out of the logarithm for its gradient.
    logs = (-chance.masked_fill(is_sure, 0)).log1p()
    return logs.masked_fill(is_sure, -math.inf)
