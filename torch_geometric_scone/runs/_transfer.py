r"""Gives a trained model other facts to read than those it was trained on."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from ..graph import KnowledgeGraph, learned_by, note_learned
from ..learning import Settings
from ..models import graph_inputs, set_graph


class _SharedTensors(TorchFunctionMode):
    r"""Makes a deep copy share its tensors. A model may keep one from its last
    forward pass, which torch refuses to copy while it has a gradient."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.Tensor.__deepcopy__:
            return args[0].detach()
        return func(*args, **(kwargs or {}))


def reading_split(model: Module, graph: KnowledgeGraph, split: str) -> Module:
    r"""The model, or a twin that shares its weights, reading ``split``."""
    if all(edges.split == split for edges in graph_inputs(model)):
        return model
    with _SharedTensors():
        twin = copy.deepcopy(model, {id(p): p for p in model.parameters()})
    set_graph(twin, graph, split)
    return twin


def aligned_graph(
    graph: KnowledgeGraph, trained: KnowledgeGraph
) -> KnowledgeGraph:
    r"""Returns ``graph`` with the relation ids of ``trained``."""
    ids = {name: 2 * i for i, name in enumerate(trained.relations)}
    if unknown := [name for name in graph.relations if name not in ids]:
        raise ValueError(
            f'The model was not trained on {len(unknown):,} of the relations: '
            f'{", ".join(map(repr, unknown[:5]))}'
        )
    new_id = np.array([ids[name] for name in graph.relations])
    facts = {split: rows.copy() for split, rows in graph.facts.items()}
    for rows in facts.values():
        rows[:, 1] = new_id[rows[:, 1] // 2]
    return graph.with_facts(facts, relations=trained.relations)


def transferred(
    model: Module, settings: Settings, graph: KnowledgeGraph
) -> Module:
    weights = model.state_dict()

    def fits(other: Module) -> bool:
        state = other.state_dict(keep_vars=True)
        return state.keys() == weights.keys() and all(
            is_lazy(state[k]) or state[k].shape == weights[k].shape
            for k in state
        )

    if graph_inputs(model):
        new = settings.seeded_model(graph)
        # The two graphs may have the same number of entities by chance.
        with torch.random.fork_rng(devices=[]):
            larger = settings.bare_model(graph, graph.num_nodes + 1)
        if fits(new) and fits(larger):
            new.load_state_dict(weights)
            for learned in learned_by(model):
                note_learned(new, learned)
            return new.to(next(model.parameters()).device).eval()
    raise ValueError(
        f'The model {settings.model!r} has weights for the entities or '
        f'features of its own graph, so it cannot answer on another'
    )
