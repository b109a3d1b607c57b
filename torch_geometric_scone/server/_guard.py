r"""Refuses requests that are foreign, unauthorised or too large, and
cancels those whose client has left."""

import asyncio
import base64
import hmac
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ._page import PAGE_FILES

MAX_BODY = 2**21
_USUAL_PORTS = {'http': ':80', 'https': ':443'}
_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'same-origin',
    'Cache-Control': 'no-cache',
}


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        hosts: Collection[str],
        origins: Collection[str],
        token: str | None,
    ) -> None:
        self.app, self.origins, self.token = app, origins, token
        self.hosts = {'localhost', *(host.lower() for host in hosts)}

    async def __call__(
        self, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if scope['type'] != 'http':
            return await self.app(scope, receive, send)

        has_answered = False

        async def send_guarded(message: Message) -> None:
            nonlocal has_answered
            if message['type'] == 'http.response.start':
                has_answered = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal, body, has_more = self._refusal(scope), bytearray(), True
        while has_more and refusal is None:
            message = await receive()
            if message['type'] == 'http.disconnect':
                return
            body += message.get('body', b'')
            has_more = message.get('more_body', False)
            if len(body) > MAX_BODY:
                refusal = _error(
                    413, f'A request may have {MAX_BODY:,} bytes at most'
                )
        if refusal is not None:
            return await refusal(scope, receive, send_guarded)
        whole: list[Message] = [{'type': 'http.request', 'body': bytes(body)}]
        # After the body, the only message is that the client has left.
        leaving = asyncio.ensure_future(receive())

        async def receive_again() -> Message:
            return whole.pop() if whole else await asyncio.shield(leaving)

        answering = asyncio.ensure_future(
            self.app(scope, receive_again, send_guarded)
        )
        try:
            await asyncio.wait(
                [answering, leaving], return_when=asyncio.FIRST_COMPLETED
            )
            if has_answered or answering.done():
                await answering
        finally:
            answering.cancel()
            leaving.cancel()

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get('host', '').lower()
        if not self._is_own(host):
            return _error(
                421, 'This host name is not allowed. Add it with --allow-host'
            )
        origin = headers.get('origin', f'//{host}').lower()
        if origin.partition('//')[2] != host and origin not in self.origins:
            return _error(
                403,
                'Pages of other sites may not ask this server. Allow one '
                'with --allow-origin',
            )
        # The page holds no data, and must load before it can ask for a token.
        if self.token is None or scope['path'] in PAGE_FILES:
            return None
        given = _token_in(headers.get('authorization', ''))
        if hmac.compare_digest(given, self.token.encode()):
            return None
        refusal = _error(
            401, 'Send the token as "Authorization: Bearer TOKEN"'
        )
        refusal.headers['WWW-Authenticate'] = 'Bearer'
        return refusal

    def _is_own(self, host: str) -> bool:
        r"""Another site can point its name at this machine, but cannot make a
        browser take an address for its own."""
        try:
            name = urlsplit(f'//{host}').hostname or ''
            return name in self.hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def checked_origin(text: str) -> str:
    r"""Returns a site as a browser names it, also from a page's address."""
    parts = urlsplit(text.lower())
    if parts.scheme not in _USUAL_PORTS or not parts.hostname or '*' in text:
        raise ValueError(
            f'An origin names one site, as https://example.org does (got '
            f'{text!r})'
        )
    site = parts.netloc.removesuffix(_USUAL_PORTS[parts.scheme])
    return f'{parts.scheme}://{site}'


def _token_in(authorization: str) -> bytes:
    r"""SPARQL clients often know only a user name and a password."""
    scheme, _, value = authorization.partition(' ')
    if scheme.lower() != 'basic':
        return (
            value.strip().encode('latin-1')
            if scheme.lower() == 'bearer'
            else b''
        )
    try:
        return base64.b64decode(value).partition(b':')[2]
    except ValueError:
        return b''


def _error(status: int, text: str) -> JSONResponse:
    return JSONResponse({'detail': text}, status)
