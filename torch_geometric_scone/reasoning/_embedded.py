r"""Answers a query with numbers from a model's scores, without the facts."""

import numpy as np
import torch
from torch import Tensor

from ..query import (
    Attributes,
    Operator,
    Scorer,
    Tree,
    from_tree,
    fuzzy_best_of,
    has_numbers,
    one_hop,
)

_BEAM = 16


@torch.no_grad()
def embedded_degrees(model: Scorer, numbers: Attributes, tree: Tree) -> Tensor:
    r"""The model scores each largest part that has no numbers, and each hop
    from the likeliest members of a set that has."""
    if tree.op == Operator.ATTRIBUTE:
        return torch.tensor(numbers.keys(tree) > -np.inf).float()
    if tree.op in (Operator.ANCHOR, Operator.EVERYTHING):
        is_anchor = torch.arange(numbers.num_nodes) == tree.arg
        return (is_anchor | (tree.op == Operator.EVERYTHING)).float()
    if not has_numbers(tree):
        return _as_degrees(model(from_tree(tree)))[0]

    operands = [embedded_degrees(model, numbers, t) for t in tree.operands]
    first = operands[0]
    if tree.op == Operator.PROJECTION:
        degree, source = first.topk(min(_BEAM, len(first)))
        hops = model(one_hop(source, torch.full_like(source, tree.arg)))
        return (degree.unsqueeze(1) * _as_degrees(hops)).amax(dim=0)
    if tree.op == Operator.NEGATION:
        return 1 - first
    if tree.op == Operator.CONJUNCTION:
        return torch.stack(operands).prod(dim=0)
    if tree.op == Operator.DISJUNCTION:
        return torch.stack(operands).amax(dim=0)
    keys = numbers.keys(tree)
    return torch.from_numpy(fuzzy_best_of(first.numpy(), keys, tree.arg))


def _as_degrees(scores: Tensor) -> Tensor:
    r"""A softmax shares its mass among the answers, and its perplexity says
    how many they are."""
    chance = scores.float().cpu().softmax(dim=1)
    count = torch.special.entr(chance).sum(dim=1, keepdim=True).exp()
    return (chance * count).clamp(max=1)
