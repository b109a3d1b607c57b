r"""Walks a query's tree with fuzzy sets of entities."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ..query import Operator
from ..query._arrays import QueryArrays
from ..query._query import from_arrays
from ..query._tree import Tree
from ._scores import Scorer, check_scores


class FuzzySet(NamedTuple):
    r"""A node's degree for every entity, and whether the facts alone make it
    an answer. After a projection, ``source`` and ``chance`` give the best
    predicted fact that leads to each entity."""

    tree: Tree
    degree: Tensor
    known: Tensor
    operands: list['FuzzySet']
    source: Tensor | None = None
    chance: Tensor | None = None


class Walker:
    r"""A chain scores the product of its facts, and an entity scores its best
    chain. Without a scorer, only stated facts count."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        split: str,
        scorer: Scorer | None = None,
        beam: int = 0,
    ) -> None:
        self.graph, self.scorer, self.beam = graph, scorer, beam
        facts = graph._facts_up_to(split)
        order = np.argsort(facts[:, 1], kind='stable')
        counts = np.bincount(facts[:, 1] // 2, minlength=len(graph.relations))
        ends = torch.from_numpy(facts[order][:, ::2].T.copy())
        self._edges = ends.split(counts.tolist(), dim=1)

    def edges(self, relation: int) -> tuple[Tensor, Tensor]:
        r"""The sources and targets of a relation's stated facts."""
        head, tail = self._edges[relation // 2]
        return (tail, head) if relation % 2 else (head, tail)

    def walk(self, tree: Tree) -> FuzzySet:
        operands = [self.walk(operand) for operand in tree.operands]
        if tree.op == Operator.PROJECTION:
            return self._project(tree, operands[0])
        if not operands:
            is_anchor = tree.op == Operator.ANCHOR
            known = torch.zeros(self.graph.num_nodes, dtype=torch.bool)
            known[tree.arg if is_anchor else slice(None)] = True
            return FuzzySet(tree, known.float(), known, [])

        degree, known = operands[0].degree, operands[0].known
        if tree.op == Operator.NEGATION:
            degree, known = 1 - degree, ~known
        for other in operands[1:]:
            if tree.op == Operator.CONJUNCTION:
                degree, known = degree * other.degree, known & other.known
            else:
                degree = torch.maximum(degree, other.degree)
                known = known | other.known
        return FuzzySet(tree, degree, known, operands)

    def _project(self, tree: Tree, start: FuzzySet) -> FuzzySet:
        source, target = self.edges(tree.arg)
        known = torch.zeros_like(start.known)
        known[target[start.known[source]]] = True
        degree = torch.zeros_like(start.degree)
        degree.scatter_reduce_(0, target, start.degree[source], 'amax')
        if self.scorer is None or not start.degree.any():
            return FuzzySet(tree, degree, known, [start])

        counts = source.bincount(minlength=len(degree))
        beam = self._beam(start.degree, counts)
        chances = self._predict(beam, tree.arg, counts[beam])
        predicted, row = (start.degree[beam, None] * chances).max(dim=0)
        chance = chances.gather(0, row[None])[0]
        degree = torch.maximum(degree, predicted)
        return FuzzySet(tree, degree, known, [start], beam[row], chance)

    def _beam(self, degree: Tensor, counts: Tensor) -> Tensor:
        r"""The likeliest sources. Of equals, those with more facts of the
        relation go first, as the ones that it surely applies to."""
        cutoff = degree.topk(min(self.beam, len(degree))).values[-1]
        (ids,) = ((degree >= cutoff) & (degree > 0)).nonzero(as_tuple=True)
        order = np.lexsort((-counts[ids].numpy(), -degree[ids].numpy()))
        return ids[torch.from_numpy(order[: self.beam])]

    def _predict(self, beam: Tensor, relation: int, counts: Tensor) -> Tensor:
        r"""The chance, below 1, of a fact from each source to each entity."""
        assert self.scorer is not None
        op = np.array([Operator.ANCHOR, Operator.PROJECTION], np.int64)
        args = np.stack(np.broadcast_arrays(beam.numpy(), relation), axis=1)
        scores = self.scorer(from_arrays(QueryArrays.alike(op, args)))
        check_scores(scores, len(beam), self.graph.num_nodes)
        odds = scores.float().softmax(dim=1).cpu()
        odds *= counts.clamp(min=1)[:, None]
        return odds / (1 + odds)
