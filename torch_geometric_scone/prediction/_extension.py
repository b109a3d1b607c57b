r"""Carries a predictor over to a graph that has grown."""

import numpy as np
import torch

from ..graph import KnowledgeGraph
from ..models import ComplEx
from ._mining import functional_directions, mine_rules
from ._predictor import Predictor
from ._rules import Rules
from ._shared_values import SharedValues
from ._text_model import TextModel

_EFFORT = 0.25


def extended_predictor(
    old: Predictor, model: ComplEx, graph: KnowledgeGraph, seed: int
) -> Predictor:
    r"""Returns ``old`` over another ComplEx and graph. A new relation gets
    newly mined rules, and the mean weights of the other relations. No held-out
    fact has checked it, so its probabilities stay low."""
    tensors, notes = old.state()
    count = len(old._narrow)
    if len(graph.relations) > count:
        index = graph.adjacency('train')
        directions = functional_directions(index, graph.num_relations)[count:]
        values = SharedValues(graph, old._attributes)
        paths = values.paths(index, graph.facts['train'])
        mined = mine_rules(paths, directions, seed, _EFFORT, old._use_links)
        rules = _joined(old._rules, mined)
        directions = np.concatenate([old.functional_direction, directions])
        with torch.random.fork_rng(devices=[]):
            text = old.text and TextModel(
                old.text.encoder,
                len(old.text.centre),
                len(old.text.table),
                graph.num_relations,
            )
            larger, _ = Predictor(model, rules, directions, text=text).state()
        weights = dict(old.named_parameters())
        for name, tensor in larger.items():
            if not name.startswith('rules.'):
                if name in weights:
                    tensor[:] = tensors[name].mean(dim=0).cpu()
                tensor[: len(tensors[name])] = tensors[name].cpu()
        tensors |= larger
    tensors = {name: value.cpu() for name, value in tensors.items()}
    predictor = Predictor.from_state(model, tensors, notes)
    predictor.to(model.node_emb.weight.device)
    if predictor.text is not None:
        predictor.text.read(graph)
    return predictor


def _joined(first: Rules, second: Rules) -> Rules:
    r"""The rules of the old relations, and then those of the new ones."""
    # Attributes are numbered after the relations, so their ids move up.
    old_ids, new_ids = (2 * (len(rules.ptr) - 1) for rules in (first, second))
    bodies = first.bodies + np.where(first.bodies >= old_ids, new_ids, 0)
    return Rules(
        ptr=np.concatenate([first.ptr, second.ptr[1:] + first.ptr[-1]]),
        bodies=np.concatenate([bodies, second.bodies]),
        hits=np.concatenate([first.hits, second.hits]),
        cases=np.concatenate([first.cases, second.cases]),
    )
