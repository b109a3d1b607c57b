from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import torch
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from .. import __version__
from .._files import PathLike
from ._agents import agent_server
from ._api import api_routes
from ._guard import PAGE_PATHS, Guard
from ._protocol import protocol_routes
from ._service import Busy, Service

SECONDS, MAX_ROWS, WORKERS = 10.0, 100_000, 4

_PAGE = Path(__file__).with_name('page')
_MEDIA_TYPES = {
    '.html': 'text/html',
    '.css': 'text/css',
    '.js': 'text/javascript',
    '.svg': 'image/svg+xml',
}
_STATUSES = {
    ValueError: 400,
    FileNotFoundError: 404,
    ModuleNotFoundError: 501,
    Busy: 503,
    TimeoutError: 504,
}


def create_app(
    run: PathLike,
    *,
    token: str | None = None,
    hosts: Collection[str] = (),
    mcp: bool = False,
    timeout: float = SECONDS,
    max_rows: int = MAX_ROWS,
    workers: int = WORKERS,
    device: torch.device | str = 'cpu',
) -> FastAPI:
    r"""Returns the ASGI application that :obj:`scone serve` runs.

    Args:
        run (str): A run's folder. Its updates are picked up.
        token (str, optional): What every request for data must carry.
        hosts ([str], optional): The host names to answer under, beside
            :obj:`localhost` and addresses.
        mcp (bool, optional): Whether to offer tools to agents at :obj:`/mcp`.
            (default: :obj:`False`)
        timeout (float, optional): A request's seconds. (default: :obj:`10`)
        max_rows (int, optional): The most rows of a result.
            (default: :obj:`100_000`)
        workers (int, optional): How many requests are worked on at once.
            (default: :obj:`4`)
        device (torch.device or str, optional): Where the model runs.
            (default: :obj:`"cpu"`)
    """
    if token is not None and not token.strip():
        raise ValueError('The token is empty')
    service = Service(Path(run), device, timeout, max_rows, workers)
    agents = agent_server(service) if mcp else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.callback(service.close)
            if agents is not None:
                await stack.enter_async_context(agents.session_manager.run())
            yield

    # FastAPI's own documentation pages would load scripts from another host.
    app = FastAPI(
        title='scone',
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(Guard, hosts=hosts, token=token)
    app.include_router(protocol_routes(service))
    app.include_router(api_routes(service))
    for path in PAGE_PATHS:
        app.add_route(path, _page_file, include_in_schema=False)
    for kind in _STATUSES:
        app.add_exception_handler(kind, _refusal)
    if agents is not None:
        from mcp.server.transport_security import TransportSecuritySettings

        # The guard has checked the host and the origin already.
        security = TransportSecuritySettings(
            enable_dns_rebinding_protection=False
        )
        inner = agents.streamable_http_app(
            json_response=True,
            stateless_http=True,
            transport_security=security,
        )
        app.router.routes.extend(inner.routes)
    return app


async def _page_file(request: Request) -> Response:
    file = _PAGE / (request.scope['path'].rpartition('/')[2] or 'index.html')
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix])


async def _refusal(_: Request, error: Exception) -> Response:
    status = next(
        s for kind, s in _STATUSES.items() if isinstance(error, kind)
    )
    text = str(error).encode(errors='replace').decode()
    return JSONResponse(
        {'detail': text},
        status,
        {'Retry-After': '1'} if status == 503 else None,
    )
