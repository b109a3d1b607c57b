r"""Arguments that several commands take."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

Command = tuple[str, Callable[[ArgumentParser], None], str]

SPARQL = (
    "such as 'SELECT ?x WHERE { ?x :relation :name }', or - to read it from "
    'standard input'
)
REASONERS = ['exact', 'embedding', 'graph']
READING = ('columns', 'separator', 'encoding', 'decimal', 'dates')
_WITHOUT_MODEL = ('inspect', 'sample', 'qa', 'import-checkpoint')


def add_commands(
    parser: ArgumentParser, dest: str, *commands: Command
) -> None:
    group = parser.add_subparsers(dest=dest, metavar='COMMAND', required=True)
    for name, add_arguments, summary in commands:
        own = group.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        add_arguments(own)
        if name not in _WITHOUT_MODEL:
            own.add_argument(
                '--import',
                dest='imports',
                action='append',
                metavar='FILE',
                help='first run this Python file, which registers your models',
            )


def add_budget(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('--minutes', type=float, metavar='M', help='a budget in time')
    add('--steps', type=count, metavar='N', help='a budget in updates')


def add_settings(parser: ArgumentParser, examples: str) -> None:
    parser.add_argument(
        '--set',
        type=_assignment,
        action='append',
        default=[],
        metavar='NAME=VALUE',
        help=f'change a setting, {examples}',
    )


def add_device(parser: ArgumentParser, default: str | None = None) -> None:
    meaning = default or 'a GPU if there is one'
    parser.add_argument(
        '--device',
        default=default,
        metavar='D',
        help=f'such as cpu or cuda:1 (default: {meaning})',
    )


def add_missing(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--missing',
        type=float,
        metavar='SHARE',
        help='the share of the true facts that the graph is assumed to lack '
        "(default: the run's, as a rule 0.1)",
    )


def add_reading(parser: ArgumentParser, has_values: bool = True) -> None:
    add = parser.add_argument_group('how to read tables').add_argument
    add(
        '--columns',
        metavar='ROLES',
        help='of the facts: in order, as in head,tail,_,relation, or by the '
        'header, as in head=x_name,relation=kind,tail=y_name',
    )
    add('--separator', metavar='S', help="of the facts, such as ';' or tab")
    add('--encoding', metavar='E', help='such as cp1252 (default: utf-8)')
    if has_values:
        add('--decimal', choices=['.', ','], metavar='MARK', help='. or ,')
        add('--dates', choices=['day-first', 'month-first'])


def reading(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in READING if name in args}


def add_other_graph(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--graph',
        metavar='DATA',
        help='another graph with the same relations, for a model such as '
        'gnnqe that has no weights for entities',
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument('--json', action='store_true', help='print JSON')


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ArgumentTypeError(f'expected a whole number, not {text!r}')
    return int(text)


def _assignment(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition('=')
    if not sign:
        raise ArgumentTypeError(f'expected NAME=VALUE, not {text!r}')
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
