from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import torch
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

from .. import __version__
from .._files import PathLike
from ._agents import agent_server
from ._api import api_routes
from ._guard import Guard, checked_origin
from ._page import PAGE_FILES, page_file
from ._protocol import REPLY_HEADERS, protocol_routes
from ._service import MAX_ROWS, SECONDS, WORKERS, Service, Unavailable
from ._types import Json

_STATUSES = {
    ValueError: 400,
    FileNotFoundError: 404,
    ChildProcessError: 500,
    ModuleNotFoundError: 501,
    Unavailable: 503,
    TimeoutError: 504,
}


def create_app(
    run: PathLike,
    *,
    token: str | None = None,
    hosts: Collection[str] = (),
    origins: Collection[str] = (),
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
        origins ([str], optional): The other sites whose pages may ask it, such
            as :obj:`"https://example.org"`. (default: none)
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
    origins = [checked_origin(origin) for origin in origins]
    service = Service(Path(run), device, timeout, max_rows, workers)
    service.latest()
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
    app.add_middleware(Guard, hosts=hosts, origins=origins, token=token)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=['GET', 'HEAD', 'POST'],
            allow_headers=['*'],
            allow_credentials=True,
            allow_private_network=True,
            expose_headers=REPLY_HEADERS,
        )
    app.include_router(protocol_routes(service))
    app.include_router(api_routes(service))
    for path in PAGE_FILES:
        app.add_route(path, page_file, include_in_schema=False)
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


async def _refusal(_: Request, error: Exception) -> Response:
    status = next(
        s for kind, s in _STATUSES.items() if isinstance(error, kind)
    )
    content: Json = {'detail': str(error).encode(errors='replace').decode()}
    if hasattr(error, 'place'):
        content['place'] = error.place
    return JSONResponse(
        content,
        status,
        {'Retry-After': '1'} if status == 503 else None,
    )
