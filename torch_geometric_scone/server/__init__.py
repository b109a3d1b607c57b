r"""Serves a run to people, to SPARQL clients and to agents. It needs the extra
:obj:`serve`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if not (find_spec('fastapi') and find_spec('uvicorn')):
    raise ModuleNotFoundError(
        "Serving needs FastAPI and uvicorn: pip install '.[serve]' in a clone "
        'of torch_geometric_scone'
    )

if TYPE_CHECKING:
    from ._agents import serve_stdio as serve_stdio
    from ._app import create_app
    from ._serve import serve as serve

__all__ = ['create_app']

_HOMES = {'create_app': '._app', 'serve': '._serve', 'serve_stdio': '._agents'}


def __getattr__(name: str) -> Any:
    # Late, so that an agent is greeted before torch is imported.
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(_HOMES[name], __name__), name)
