r"""What a table of ranks can say about each answer beside its rank.

Each function here returns a :obj:`Columns`, which gives a batch's columns from
its queries and scores.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..graph import (
    Adjacency,
    KnowledgeGraph,
    MissingFacts,
    are_among,
    exact_answers,
)
from ..query import AnsweredQueries, notation

Columns = Callable[[AnsweredQueries, Tensor], dict[str, np.ndarray]]


def notations(answered: AnsweredQueries, _: Tensor) -> dict[str, np.ndarray]:
    op, arg, ptr = answered.queries
    texts = [
        notation(op[start:end], arg[start:end], with_ids=True)
        for start, end in pairwise(ptr)
    ]
    return {
        'notation': np.array(texts, object).repeat(answered.answers.counts)
    }


def missing_facts(graph: KnowledgeGraph, split: str) -> Columns:
    missing = MissingFacts(graph, split)

    def columns(answered: AnsweredQueries, _: Tensor) -> dict[str, np.ndarray]:
        queries, answers = answered.queries, answered.answers
        queries.check(graph.num_nodes, graph.num_relations)
        counts = missing.counts(queries, answers)
        return {
            'missing_facts': np.where(counts < 0, np.nan, counts),
            'reduced_shape': missing.reduced_shapes(queries, answers),
        }

    return columns


def reverses(graph: KnowledgeGraph, split: str) -> Columns | None:
    r"""Marks the answers that need only held-out facts whose reverse is a
    train fact, of any relation. Returns none if the split has no such fact."""
    size, train, held_out = (
        graph.num_nodes,
        graph.facts['train'],
        graph.facts[split],
    )
    has_reverse = np.isin(
        held_out[:, 2] * size + held_out[:, 0],
        train[:, 0] * size + train[:, 2],
    )
    if split == 'train' or not has_reverse.any():
        return None
    earlier = graph.facts_up_to(split)[: -len(held_out)]
    facts = np.concatenate([earlier, held_out[has_reverse]])
    index = Adjacency.of(facts, size, graph.num_relations)

    def columns(answered: AnsweredQueries, _: Tensor) -> dict[str, np.ndarray]:
        queries, answers = answered.queries, answered.answers
        if queries.has_numbers.any():  # The facts alone do not answer those.
            return {'has_reverse': np.zeros(len(answers.values), bool)}
        proven = exact_answers(index, queries)
        return {'has_reverse': are_among(answers, proven, size)}

    return columns


def answer_sizes(
    graph: KnowledgeGraph, split: str, scores_are_degrees: bool
) -> Columns:
    r"""Degrees add up to the expected number of answers. A softmax of any
    other scores shares its mass among the answers, and its perplexity counts
    them."""

    def columns(
        answered: AnsweredQueries, scores: Tensor
    ) -> dict[str, np.ndarray]:
        if scores_are_degrees:
            predicted = scores.float().sum(dim=1)
        else:
            chances = scores.float().softmax(dim=1)
            predicted = torch.special.entr(chances).sum(dim=1).exp()
        queries, counts = answered.queries, answered.answers.counts
        queries.check(graph.num_nodes, graph.num_relations)
        true = exact_answers(graph.adjacency(split), queries).counts
        return {
            'size': np.maximum(true, counts).repeat(counts),
            'predicted_size': predicted.cpu().numpy().repeat(counts),
        }

    return columns
