r"""The arguments of the commands that answer SPARQL."""

from argparse import ArgumentParser

from ._options import (
    REASONERS,
    SPARQL,
    add_device,
    add_json,
    add_missing,
    add_other_graph,
    count,
)

_FORMATS = ['sparql-json', 'sparql-xml', 'csv', 'tsv']
_FORMATS += ['turtle', 'ntriples', 'rdf-xml', 'json-ld']


def query(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add('sparql', nargs='?', metavar='SPARQL', help=SPARQL)
    add('--file', metavar='FILE', help='a file of one query or many')
    add(
        '--top',
        type=count,
        metavar='K',
        help="the most answers to list (default: the query's LIMIT; or else "
        '10 for one variable, and all known rows and 10 more for several)',
    )
    add(
        '--reasoner',
        choices=REASONERS,
        default='graph',
        help='the facts alone, the model alone, or the facts completed by the '
        'model (default: %(default)s)',
    )
    add('--explain', action='store_true', help='show the facts behind each')
    guesses = parser.add_mutually_exclusive_group().add_argument
    guesses(
        '--predicted',
        type=count,
        metavar='N',
        help='list all known rows and N predicted ones',
    )
    guesses(
        '--min-probability',
        type=float,
        metavar='P',
        help='answer on the stated facts and those that are at least so '
        'likely',
    )
    add(
        '--format',
        choices=_FORMATS,
        metavar='F',
        help=f"one of the W3C's: {', '.join(_FORMATS)}. Without one of "
        'the two options above, it has the stated answers only',
    )
    _add_limits(parser, 60, 1_000_000)
    add_other_graph(parser)
    add_missing(parser)
    add_device(parser, default='cpu')
    add_json(parser)


def serve(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add(
        '--host',
        default='127.0.0.1',
        metavar='H',
        help='the address to listen on (default: %(default)s)',
    )
    add(
        '--port',
        type=count,
        default=8000,
        metavar='N',
        help='0 takes a free one (default: %(default)s)',
    )
    add(
        '--allow-host',
        action='append',
        default=[],
        metavar='NAME',
        help='a host name to answer under, beside localhost and addresses',
    )
    add(
        '--token',
        metavar='T',
        help='what requests must carry (default: $SCONE_TOKEN, or none)',
    )
    add(
        '--mcp',
        action='store_true',
        help='also offer tools to agents, at /mcp',
    )
    add(
        '--stdio',
        action='store_true',
        help='offer only those tools, on standard input and output',
    )
    add(
        '--workers',
        type=count,
        default=4,
        metavar='N',
        help='requests to work on at once (default: %(default)s)',
    )
    _add_limits(parser, 10, 100_000)
    add_device(parser, default='cpu')


def _add_limits(parser: ArgumentParser, seconds: float, rows: int) -> None:
    add = parser.add_argument
    add(
        '--timeout',
        type=float,
        default=seconds,
        metavar='SECONDS',
        help='after which a query is stopped (default: %(default)s)',
    )
    add(
        '--max-rows',
        type=count,
        default=rows,
        metavar='N',
        help='a larger result is an error (default: %(default)s)',
    )
