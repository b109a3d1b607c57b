r"""The query operation of the SPARQL 1.1 Protocol."""

import json
from typing import Any
from urllib.parse import parse_qs

import pyoxigraph as ox
from fastapi import APIRouter, HTTPException, Request, Response

from ..engine import GRAPH_FORMATS, RESULT_FORMATS, Result
from ..query import RDF
from ..sparql import Outline
from ._revision import Revision
from ._service import Service

_OTHER_TYPES = {
    'application/json': ('sparql-json', 'json-ld'),
    'application/xml': ('sparql-xml', 'rdf-xml'),
    'text/plain': ('ntriples',),
}
_OPTIONS = {'predicted': int, 'min-probability': float, 'missing': float}
REPLY_HEADERS = [
    f'Scone-{name}' for name in ('Mode', 'Note', 'Hints', 'Probability')
]
_DATASET = {'default-graph-uri', 'named-graph-uri'}
_ONE_GRAPH = (
    'This server has only its default graph, so send no default-graph-uri, '
    'named-graph-uri or FROM'
)
_SERVICE = 'http://www.w3.org/ns/sparql-service-description#'


def protocol_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get('/sparql', operation_id='sparql_by_get')
    @router.head('/sparql', include_in_schema=False)
    @router.post('/sparql', operation_id='sparql_by_post')
    async def sparql(request: Request) -> Response:
        r"""The SPARQL 1.1 Protocol, which takes `query`. The answers are the
        stated ones, unless `predicted` or `min-probability` is given too."""
        given = await _parameters(request)
        if 'update' in given:
            raise HTTPException(403, 'This server is read-only')
        accept = request.headers.get('accept', '')
        named = given.get('format', [''])[0]
        if request.method != 'POST' and given.keys() <= {'format'}:
            name, media_type = _negotiated(GRAPH_FORMATS, accept, named)
            text = _description(str(request.url.replace(query='')), name)
            return Response(text, 200, {'Vary': 'Accept'}, media_type)
        if _DATASET & given.keys():
            raise HTTPException(400, _ONE_GRAPH)
        if len(given.get('query', ())) != 1:
            raise HTTPException(400, "Send exactly one 'query'")
        options: dict[str, Any] = {}
        for name in _OPTIONS.keys() & given.keys():
            try:
                options[name.replace('-', '_')] = _OPTIONS[name](
                    given[name][0]
                )
            except ValueError:
                raise HTTPException(
                    400, f'{name!r} must be a number'
                ) from None

        def answer(revision: Revision) -> Response:
            (query,) = given['query']
            if any(token.key == 'FROM' for token in Outline(query).tokens):
                raise ValueError(_ONE_GRAPH)
            result = revision.sparql(query, **options)
            is_graph = result.form in ('CONSTRUCT', 'DESCRIBE')
            formats = GRAPH_FORMATS if is_graph else RESULT_FORMATS
            name, media_type = _negotiated(formats, accept, named)
            text = result.serialize(name)
            return Response(text, 200, _headers(result), media_type)

        return await service(answer)

    return router


async def _parameters(request: Request) -> dict[str, list[str]]:
    kind = (
        request.headers.get('content-type', '')
        .partition(';')[0]
        .strip()
        .lower()
    )
    try:
        given = parse_qs(
            request.scope['query_string'].decode(), errors='strict'
        )
        body = (await request.body()).decode()
        if request.method != 'POST':
            return given
        if kind == 'application/x-www-form-urlencoded':
            posted = parse_qs(body, errors='strict')
        elif kind in ('application/sparql-query', 'application/sparql-update'):
            posted = {kind.rpartition('-')[2]: [body]}
        else:
            raise HTTPException(
                415, 'Post a form, or application/sparql-query'
            )
    except UnicodeError:
        raise HTTPException(400, 'A query must be UTF-8') from None
    return {n: given.get(n, []) + posted.get(n, []) for n in given | posted}


def _description(url: str, format: str) -> bytes | None:
    r"""Follows the W3C's SPARQL 1.1 Service Description."""

    def term(name: str) -> ox.NamedNode:
        return ox.NamedNode(_SERVICE + name)

    formats: list[Any] = [*RESULT_FORMATS.values(), *GRAPH_FORMATS.values()]
    pairs = [
        (ox.NamedNode(RDF + 'type'), term('Service')),
        (term('endpoint'), ox.NamedNode(url)),
        (term('supportedLanguage'), term('SPARQL11Query')),
        *((term('resultFormat'), ox.NamedNode(f.iri)) for f in formats),
    ]
    service = ox.BlankNode('service')
    triples = [ox.Triple(service, *pair) for pair in pairs]
    return ox.serialize(triples, format=GRAPH_FORMATS[format])


def _negotiated(
    formats: dict[str, Any], accept: str, named: str
) -> tuple[str, str]:
    r"""Returns the name and the media type of the format to answer in."""
    if named in formats:
        return named, formats[named].media_type
    offers = {
        format.media_type.partition(';')[0]: n for n, format in formats.items()
    }
    offers |= {
        t: n
        for t, names in _OTHER_TYPES.items()
        for n in names
        if n in formats
    }
    weights = {}
    for item in (accept.strip() or '*/*').lower().split(','):
        kind, *parameters = (part.strip() for part in item.split(';'))
        shares = [p[2:] for p in parameters if p.startswith('q=')] or ['1']
        is_number = shares[0].replace('.', '', 1).isdecimal()
        weights[kind] = float(shares[0]) if is_number else 0.0

    def weight(kind: str) -> tuple[float, int]:
        ranges = ['*/*', kind.partition('/')[0] + '/*', kind]
        found = [
            (weights[r], rank) for rank, r in enumerate(ranges) if r in weights
        ]
        return found[-1] if found else (0.0, 0)

    best = max(offers, key=weight)
    if weight(best)[0] == 0:
        raise HTTPException(
            406, f'This is answered as one of: {", ".join(offers)}'
        )
    return offers[best], best


def _headers(result: Result) -> dict[str, str]:
    headers = {
        'Vary': 'Accept',
        'Scone-Mode': result.mode,
        'Scone-Note': result.note,
    }
    if result.hints:
        headers['Scone-Hints'] = json.dumps(
            [hint[:200] for hint in result.hints[:3]]
        )
    if result.mode == 'probability':
        headers['Scone-Probability'] = f'{result.scores.get(0, 1):.6g}'
    return headers
