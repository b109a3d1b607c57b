r"""The commands that answer SPARQL and questions."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from . import _options as shared
from ._options import argument, count, option, switch
from ._output import warnings_said_last

Format = Literal[
    'sparql-json', 'sparql-xml', 'csv', 'tsv',
    'turtle', 'ntriples', 'rdf-xml', 'json-ld',
]  # fmt: skip
Timeout = Annotated[float, option('SECONDS', 'after which a query is stopped')]
MaxRows = Annotated[int, count('N', 'a larger result is an error')]

_FILE = 'a file of one query or many'
_TOP = 'the most rows to list (default: all known ones, and predicted ones)'
_REASONER = (
    'the facts alone, the model alone, or the facts completed by the model'
)
_PREDICTED = (
    'list all known rows and N predicted ones (default: up to 10 with a '
    'probability of at least 0.01)'
)
_LIKELY = 'answer on the stated facts and those that are at least so likely'
_FORMAT = (
    f"one of the W3C's: {', '.join(get_args(Format))}. Without one of the two "
    'options above, it has the stated answers only'
)
_ALLOW_HOST = 'a host name to answer under, beside localhost and addresses'
_ALLOW_ORIGIN = 'another site whose pages may ask this server'
_TOKEN = 'what requests must carry (default: $SCONE_TOKEN, or none)'
_MCP = 'also offer tools to agents, at /mcp'
_STDIO = 'offer only those tools, on standard input and output'
_TOPIC = 'an entity that it is about (default: those that it names)'


def query(
    run: shared.RunFolder,
    sparql: shared.Sparql = None,
    file: Annotated[str | None, option('FILE', _FILE, '--file')] = None,
    top: Annotated[int | None, count('K', _TOP)] = None,
    reasoner: Annotated[
        shared.ReasonerName, option(None, _REASONER)
    ] = 'graph',
    explain: shared.Explain = False,
    predicted: Annotated[int | None, count('N', _PREDICTED)] = None,
    min_probability: Annotated[float | None, option('P', _LIKELY)] = None,
    format: Annotated[Format | None, option('F', _FORMAT)] = None,
    timeout: Timeout = 60,
    max_rows: MaxRows = 1_000_000,
    graph: shared.OtherGraph = None,
    missing: shared.Missing = None,
    device: shared.Device = 'cpu',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Answer a SPARQL query with a run."""
    from ._answers import QueryArguments, answer_queries

    if predicted is not None and min_probability is not None:
        raise typer.BadParameter('--predicted takes no --min-probability')
    arguments = QueryArguments(
        run, sparql, file, top, reasoner, explain, predicted, min_probability,
        format, timeout, max_rows, graph, missing, device, as_json,
    )  # fmt: skip
    answer_queries(arguments)


def serve(
    run: shared.RunFolder,
    host: Annotated[
        str, option('H', 'the address to listen on')
    ] = '127.0.0.1',
    port: Annotated[int, count('N', '0 takes a free one')] = 8000,
    allow_host: Annotated[
        list[str] | None, option('NAME', _ALLOW_HOST)
    ] = None,
    allow_origin: Annotated[
        list[str] | None, option('URL', _ALLOW_ORIGIN)
    ] = None,
    token: Annotated[str | None, option('T', _TOKEN)] = None,
    mcp: Annotated[bool, switch('--mcp', _MCP)] = False,
    stdio: Annotated[bool, switch('--stdio', _STDIO)] = False,
    workers: Annotated[int, count('N', 'requests to work on at once')] = 4,
    timeout: Timeout = 10,
    max_rows: MaxRows = 100_000,
    device: shared.Device = 'cpu',
    imports: shared.Imports = None,
) -> None:
    r"""Serve a run to people, programs and agents."""
    from .. import server

    options: dict[str, Any] = {
        'device': device,
        'timeout': timeout,
        'max_rows': max_rows,
        'workers': workers,
    }
    if stdio:
        return server.serve_stdio(Path(run), **options)
    token = os.environ.get('SCONE_TOKEN') if token is None else token
    server.serve(
        Path(run),
        host,
        port,
        allow_host or [],
        origins=allow_origin or [],
        token=token,
        mcp=mcp,
        **options,
    )


def ask(
    run: shared.RunFolder,
    question: Annotated[
        str, argument('QUESTION', 'square brackets may mark the names in it')
    ],
    name: shared.AnswererName = 'default',
    top: Annotated[
        int | None,
        count('K', 'the most rows to list (default: all known ones)'),
    ] = None,
    topic: Annotated[list[str] | None, option('ENTITY', _TOPIC)] = None,
    reading: Annotated[
        int | None, count('N', 'run the reading with this number')
    ] = None,
    reasoner: shared.QaReasoner = None,
    explain: shared.Explain = False,
    device: shared.Device = 'cpu',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Answer a question in natural language."""
    from .. import qa
    from ._answers import print_reply

    answerer = qa.load(run, name, device=device)
    with warnings_said_last():
        asked = qa.Question(question, topics=tuple(topic or ()))
        result, about = answerer.reply(
            asked, top, reasoner=reasoner, explain=explain, reading=reading
        )
        print_reply(answerer.run, result, about, as_json, top)
