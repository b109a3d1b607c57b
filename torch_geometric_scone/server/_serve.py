import ipaddress
import socket
from pathlib import Path
from typing import Any

import uvicorn

from .._log import logger
from ._app import create_app


def serve(
    run: Path, host: str, port: int, hosts: list[str], **options: Any
) -> None:
    if port > 65535:
        raise ValueError(f'A port is a number up to 65535 (got {port})')
    try:
        family, *_, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise OSError(
            f'Cannot listen on {host}, port {port}: {error}'
        ) from error
    with listener:
        # Accepted sockets inherit this. Without it, a reply waits for 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(run, hosts=[host, *hosts], **options)
        if not (
            ipaddress.ip_address(address[0]).is_loopback or options['token']
        ):
            logger.warning(
                'Anyone who reaches this machine can read the graph. '
                'Set a --token.'
            )
        name = f'[{host}]' if ':' in host else host
        url = f'http://{name}:{listener.getsockname()[1]}'
        agents = f', and MCP at {url}/mcp' if options['mcp'] else ''
        logger.info(
            f'Serving {run} at {url}/ with SPARQL at {url}/sparql{agents}'
        )
        config = uvicorn.Config(
            app,
            log_level='warning',
            limit_concurrency=1000,
            ws='none',
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])
