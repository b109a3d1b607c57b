r"""The ``scone`` command."""

import sys
from collections.abc import Sequence

from ._parser import make_parser

__all__ = ['main']


def main(argv: Sequence[str] | None = None) -> int:
    r"""Runs a command and returns its exit status."""
    args = make_parser().parse_args(argv)
    try:
        from ._commands import COMMANDS  # Imports torch, unlike `--help`.

        COMMANDS[args.command](args)
    except KeyboardInterrupt:
        return 130
    except (FloatingPointError, MemoryError, OSError, ValueError) as error:
        print(f'scone: error: {_describe(error)}', file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename and error.strerror:
        text = f'{error.filename}: {error.strerror}'
    # Paths and names come from users' files, and may hold terminal escapes.
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
