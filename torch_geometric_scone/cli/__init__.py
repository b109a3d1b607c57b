r"""The ``scone`` command."""

import sys
from collections.abc import Sequence

from .._text import printable
from ._parser import make_parser

__all__ = ['main']

_USERS_ERRORS = (
    FloatingPointError,
    MemoryError,
    ModuleNotFoundError,
    OSError,
    ValueError,
)


def main(argv: Sequence[str] | None = None) -> int:
    r"""Runs a command and returns its exit status."""
    args = make_parser().parse_args(argv)
    try:
        from ._commands import COMMANDS  # Imports torch, unlike `--help`.

        COMMANDS[args.command](args)
    except KeyboardInterrupt:
        return 130
    except _USERS_ERRORS as error:
        print(f'scone: error: {_describe(error)}', file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename and error.strerror:
        text = f'{error.filename}: {error.strerror}'
    return printable(text)
