r"""The ``scone`` command.

Each command is a typed function, whose docstring is its help. It imports the
library inside its body, so that ``--help`` needs no torch.
"""

import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from .. import __version__
from ._command import CLOSED_PIPE, command_group
from ._commands import (
    compare,
    import_checkpoint,
    inspect,
    load,
    plot,
    sample,
    train,
    update,
)
from ._evaluate import evaluate
from ._fact_commands import audit, complete, export, score
from ._qa_commands import qa_group
from ._query_commands import ask, query, serve

__all__ = ['main']

_app = command_group(
    'Answer logical queries over incomplete knowledge graphs.',
    *(inspect, load, sample, train, update, serve, query, complete, score),
    *(audit, export, evaluate, compare, ask, plot, import_checkpoint),
)
_app.add_typer(qa_group, name='qa')


@_app.callback(invoke_without_command=True, subcommand_metavar='COMMAND ...')
def _show_version(
    version: Annotated[
        bool, typer.Option('--version', help='Show the version and exit.')
    ] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main(argv: Sequence[str] | None = None) -> int:
    r"""Runs a command and returns its exit status."""
    # Without a list, typer would expand the * and ? of a query on Windows.
    words = sys.argv[1:] if argv is None else argv
    try:
        typer.main.get_command(_app).main(words, prog_name='scone')
    except SystemExit as stop:
        if isinstance(stop.code, str):  # From a file of --import.
            raise
        return stop.code or 0
    return 0


def program() -> NoReturn:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would use its code page for a file or a pipe.
            encoding = 'utf-8-sig' if stream is sys.stdin else 'utf-8'
            stream.reconfigure(encoding=encoding, errors=stream.errors)
    status = main()
    if status == CLOSED_PIPE:
        os._exit(status)  # Python would flush once more, and complain.
    if sys.argv[1:2] in (['query'], ['ask']):
        # These write no file, and unloading torch is slower than answering.
        os._exit(status)
    sys.exit(status)
