r"""Serves a run to people, to SPARQL clients and to agents. It needs the extra
:obj:`serve`."""

from importlib.util import find_spec

if not (find_spec('fastapi') and find_spec('uvicorn')):
    raise ModuleNotFoundError(
        "Serving needs FastAPI and uvicorn: pip install '.[serve]' in a clone "
        'of torch_geometric_scone'
    )

from ._app import create_app
from ._serve import serve as serve, serve_stdio as serve_stdio

__all__ = ['create_app']
