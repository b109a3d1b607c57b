r"""The ``scone`` command."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from .._text import printable
from ._parser import parse_arguments

__all__ = ['main']

# As a shell reports a process that SIGPIPE ended.
_CLOSED_PIPE = 141
_USERS_ERRORS = (
    FloatingPointError,
    MemoryError,
    ModuleNotFoundError,
    OSError,
    ValueError,
)


def main(argv: Sequence[str] | None = None) -> int:
    r"""Runs a command and returns its exit status."""
    args = parse_arguments(argv)
    try:
        with _loaded_command(args) as command:
            for file in getattr(args, 'imports', None) or ():
                _run_file(Path(file))
            command(args)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        return _CLOSED_PIPE
    except _USERS_ERRORS as error:
        print(f'scone: error: {_describe(error)}', file=sys.stderr)
        return 1
    return 0


def _program() -> NoReturn:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would use its code page for a file or a pipe.
            encoding = 'utf-8-sig' if stream is sys.stdin else 'utf-8'
            stream.reconfigure(encoding=encoding, errors=stream.errors)
    status = main()
    if status == _CLOSED_PIPE:
        os._exit(status)  # Python would flush once more, and complain.
    if sys.argv[1:2] in (['query'], ['ask']):
        # It writes no file, and taking torch apart is slower than answering.
        os._exit(status)
    sys.exit(status)


def _run_file(path: Path) -> None:
    sys.path.insert(0, str(path.resolve().parent))  # As for any script.
    name = path.stem + '_' * (path.stem in sys.modules)
    loader = SourceFileLoader(name, str(path))
    # PyG's message passing looks a layer's module up by its name.
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    loader.exec_module(module)


@contextmanager
def _loaded_command(args: Namespace) -> Iterator[Callable[[Namespace], None]]:
    r"""Imports torch, unlike ``--help``. Keeping the garbage collector away
    from all that it makes saves a second."""
    gc.disable()
    try:
        if args.command in ('ask', 'qa'):
            from ._qa_commands import COMMANDS
        else:
            from ._commands import COMMANDS
    finally:
        gc.enable()
    gc.freeze()
    try:
        yield COMMANDS[getattr(args, 'action', args.command)]
    finally:
        gc.unfreeze()  # Or Triton reports leaks at exit.


def _describe(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename and error.strerror:
        text = f'{error.filename}: {error.strerror}'
    return printable(text)
