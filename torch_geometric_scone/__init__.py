r"""Logical queries over incomplete knowledge graphs, with cone embeddings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .functional import Cone
    from .graph import KnowledgeGraph
    from .models import SConE
    from .query import Query

__version__ = '0.2.0'

__all__ = ['Cone', 'KnowledgeGraph', 'Query', 'SConE']

_HOMES = {
    'Cone': '.functional',
    'KnowledgeGraph': '.graph',
    'Query': '.query',
    'SConE': '.models',
}


def __getattr__(name: str) -> Any:
    # Late, so that `scone --help` needs no torch and the cone ops no PyG.
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
