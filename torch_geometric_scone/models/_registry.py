r"""The models that can be trained and loaded by name."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

from torch.nn import Module

from ._arcone import ArConE
from ._complex import ComplEx
from ._cone import ConE
from ._gnn_qe import GNNQE
from ._gqe import GQE
from ._query2box import Query2Box
from ._query2particles import Query2Particles
from ._scone import SConE

Builder = Callable[..., Module]
B = TypeVar('B', bound=Builder)

BUILT_IN: dict[str, type[Module]] = {
    'scone': SConE,
    'arcone': ArConE,
    'complex': ComplEx,
    'gqe': GQE,
    'query2box': Query2Box,
    'cone': ConE,
    'query2particles': Query2Particles,
    'gnnqe': GNNQE,
}
_registered: dict[str, Builder] = dict(BUILT_IN)
_stand_ins: dict[str, Builder] = {}


class UnknownModelError(ValueError):
    pass


def register_model(model: B, name: str | None = None) -> B:
    r"""Makes a model of your own known by name, and returns it, so that this
    also works as a decorator. A run stores only the name and the arguments.

    Args:
        model (callable): A class or a function that makes a module from
            :obj:`num_nodes`, :obj:`num_relations` and keyword arguments. If it
            requires :obj:`in_channels`, that is the number of node features.
        name (str, optional): The name. (default: that of :obj:`model`)
    """
    if isinstance(model, Module) or not callable(model):
        raise TypeError(
            f'Expected a class or a function that makes the model, since '
            f'loading a run makes it anew (got {type(model).__name__})'
        )
    name = name or getattr(model, '__name__', '')
    if not re.fullmatch(r'\w[\w.+-]*', name):
        raise ValueError(
            f'A model cannot be named {name!r}: call register_model(model, '
            f'name) with letters, digits and hyphens'
        )
    if BUILT_IN.get(name.lower(), model) is not model:
        raise ValueError(
            f'The name {name!r} belongs to a built-in model: call '
            f'register_model(model, name) with another'
        )
    _registered[name] = model
    return model


def model_name(model: str | Builder) -> str:
    r"""Registers a model that has no name yet."""
    if isinstance(model, str):
        model_builder(model)
        return model
    if model not in _registered.values():
        register_model(model)
    return next(name for name, known in _registered.items() if known is model)


def model_builder(name: str) -> Builder:
    known = _stand_ins | _registered
    if name not in known:
        raise UnknownModelError(
            f'The models are {", ".join(_registered)} (got {name!r}). For a '
            f'model of your own, pass its class as model=, or call '
            f'register_model in a file that --import names'
        )
    return known[name]


def model_parameters(name: str) -> dict[str, inspect.Parameter] | None:
    r"""A model's arguments after the graph's two sizes, or none if it takes
    any keyword."""
    listed = list(inspect.signature(model_builder(name)).parameters.values())
    if any(item.kind is item.VAR_KEYWORD for item in listed):
        return None
    return {item.name: item for item in listed[2:]}


def stand_in(model: Builder, name: str) -> None:
    r"""Lets a model open the runs that were stored under a name."""
    known = _registered.get(name, model)
    if known is not model:
        if name in BUILT_IN:
            raise ValueError(f"The run's model is the built-in {name!r}")
        if getattr(model, '__name__', None) != name:
            raise ValueError(
                f"The run's model {name!r} is registered, and is not the one "
                f'given. To replace it, call register_model(model, {name!r})'
            )
        register_model(model)  # It was defined again, as in a notebook.
    _stand_ins[name] = model


def inherited_arguments(name: str) -> set[str]:
    r"""The arguments of a built-in constructor, which a preset may set. A
    user's own constructor has none."""
    constructor = getattr(model_builder(name), '__init__', None)
    for model in BUILT_IN.values():
        if constructor is model.__init__:
            return set(inspect.signature(model).parameters)
    return set()
