r"""The graph whose train facts a model has learned."""

from typing import Any

from torch.nn import Module

from ._graph import KnowledgeGraph

_KEY = '_trained_on'


class _Reference:
    r"""A copy of a model refers to the same graph, and a pickle of it holds
    none, so that sharing a model does not share its data."""

    def __init__(self, graph: KnowledgeGraph | None = None) -> None:
        self.graph = graph

    def __deepcopy__(self, memo: dict[int, Any]) -> '_Reference':
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reference, ()


def note_training(model: Module, graph: KnowledgeGraph | None) -> None:
    vars(model)[_KEY] = _Reference(graph)


def trained_on(model: object) -> KnowledgeGraph | None:
    r"""Also looks into the modules that a reasoner or a wrapper holds."""
    for module in model.modules() if isinstance(model, Module) else ():
        if (graph := vars(module).get(_KEY, _Reference()).graph) is not None:
            return graph
    return None
