r"""Refuses requests that are foreign, unauthorised or too large."""

import base64
import hmac
import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**21
# The page itself holds no data, and has to load before it can ask for a token.
PAGE_PATHS = ('/', '/page.css', '/page.js', '/icon.svg')
_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'same-origin',
    'Cache-Control': 'no-cache',
}


class Guard:
    def __init__(
        self, app: ASGIApp, hosts: Collection[str], token: str | None
    ) -> None:
        self.app, self.token = app, token
        self.hosts = {'localhost', *(host.lower() for host in hosts)}

    async def __call__(
        self, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if scope['type'] != 'http':
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message['type'] == 'http.response.start':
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
        whole = [{'type': 'http.request', 'body': bytes(body)}]

        async def receive_again() -> Message:
            return whole.pop() if whole else await receive()

        await (refusal or self.app)(scope, receive_again, send_guarded)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get('host', '').lower()
        if not self._is_own(host):
            return _error(
                421, 'This host name is not allowed. Add it with --allow-host'
            )
        if (
            headers.get('origin', f'//{host}').lower().partition('//')[2]
            != host
        ):
            return _error(403, 'Pages of other sites may not ask this server')
        if self.token is None or scope['path'] in PAGE_PATHS:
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


def _token_in(authorization: str) -> bytes:
    r"""SPARQL clients often know only a user name and a password."""
    scheme, _, value = authorization.partition(' ')
    if scheme.lower() != 'basic':
        return value.strip().encode('latin-1') * (scheme.lower() == 'bearer')
    try:
        return base64.b64decode(value).partition(b':')[2]
    except ValueError:
        return b''


def _error(status: int, text: str) -> JSONResponse:
    return JSONResponse({'detail': text}, status)
