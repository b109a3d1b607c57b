r"""The arguments of the commands that work on single facts."""

from argparse import ArgumentParser

from ._options import add_device, add_json, add_missing, add_reading, count


def complete(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add('--relation', metavar='R', help='only facts of this relation')
    add('--entity', metavar='E', help='only facts with this head or tail')
    add(
        '--top',
        type=count,
        metavar='K',
        help='the most facts to list (default: 20, or all that reach '
        '--min-probability)',
    )
    add(
        '--min-probability',
        type=float,
        metavar='P',
        help='only facts that are at least so likely',
    )
    add_missing(parser)
    _add_output(parser)


def score(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add('file', metavar='FILE', help='a CSV or TSV of head, relation and tail')
    add('--explain', action='store_true', help='show the reason for each')
    add_reading(parser, has_values=False)
    add_missing(parser)
    _add_output(parser)


def audit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add('--relation', metavar='R', help='only facts of this relation')
    add(
        '--top',
        type=count,
        metavar='K',
        help='the most facts to list (default: 20)',
    )
    _add_output(parser)


def export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what('--out', metavar='DIR', help='a new or empty folder for embeddings')
    what(
        '--rdf',
        metavar='FILE',
        help='a new .ttl, .nt, .rdf or .jsonld for the graph',
    )
    add(
        '--predictor',
        action='store_true',
        help="write the predictor's ComplEx instead of the run's model",
    )


def _add_output(parser: ArgumentParser) -> None:
    add_device(parser, default='cpu')
    add_json(parser)
