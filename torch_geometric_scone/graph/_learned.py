r"""The facts that a model has learned."""

from typing import Any, NamedTuple

from torch.nn import Module

from ._graph import KnowledgeGraph

_KEY = '_learned'


class Learned(NamedTuple):
    r"""A graph's facts up to a split.

    A copy of a model refers to the same graph, and a pickle of it holds none,
    so that sharing a model does not share its data.
    """

    graph: KnowledgeGraph
    split: str = 'train'

    def __deepcopy__(self, memo: dict[int, Any]) -> 'Learned':
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


def note_learned(model: Module, learned: Learned) -> None:
    vars(model)[_KEY] = learned


def learned_by(model: object) -> list[Learned]:
    r"""Also looks into the modules that a reasoner or a wrapper holds."""
    modules = model.modules() if isinstance(model, Module) else ()
    return [vars(m)[_KEY] for m in modules if vars(m).get(_KEY)]
