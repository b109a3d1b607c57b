r"""How every command reads its words, loads the library and fails."""

import gc
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from .._text import printable, without_password

# As a shell reports a process that SIGPIPE ended.
CLOSED_PIPE = 141
_INTERRUPTED = 130
_USERS_ERRORS = (
    EOFError,
    FloatingPointError,
    MemoryError,
    ModuleNotFoundError,
    OSError,
    ValueError,
)
_MEMORY_ADVICE = (
    'Free the device, or use --device cpu. A new run needs less memory with a '
    'lower --set batch_size or hidden_channels, and a stopped one keeps its '
    'last save'
)
# A lone dash, a negative number and a sentence are values, not flags.
_FLAG = re.compile(r'-[^\s\d.=][^\s=]*(=.*)?', re.DOTALL)
# When one of these is repeated, its last values replace the earlier ones.
_REPLACING = ('--models', '--seeds', '--shapes', '--tables')


def command_group(help: str, *commands: Callable[..., None]) -> typer.Typer:
    group = typer.Typer(
        help=help,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={'help_option_names': ['-h', '--help']},
    )
    for command in commands:
        name = command.__name__.removeprefix('qa_').replace('_', '-')
        group.command(name, cls=_Command)(command)
    return group


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        r"""Lets a flag whose metavar ends in ``...`` take several values,
        which typer cannot, by writing ``--valid A B`` as ``--valid=A
        --valid=B``. No flag takes another flag as its value."""
        metavars = {
            option.opts[0]: option.metavar or ''
            for option in self.params
            if isinstance(option, TyperOption) and not option.is_flag
        }
        words = deque(args)
        flags: list[str] = []
        arguments = []
        while words and (word := words.popleft()) != '--':
            if (name := word.partition('=')[0]) in _REPLACING:
                flags = [f for f in flags if not f.startswith(f'{name}=')]
            if not _FLAG.fullmatch(word):
                arguments.append(word)
            elif word not in metavars:
                flags.append(word)
            elif not words or _FLAG.fullmatch(words[0]):
                ctx.fail(f'Option {word!r} requires an argument.')
            else:
                flags.append(f'{word}={words.popleft()}')
                takes_several = metavars[word].endswith('...')
                while (
                    takes_several and words and not _FLAG.fullmatch(words[0])
                ):
                    flags.append(f'{word}={words.popleft()}')
        return super().parse_args(ctx, [*flags, '--', *arguments, *words])

    def invoke(self, ctx: Any) -> None:
        needs_qa = ctx.find_root().invoked_subcommand in ('ask', 'qa')
        package = '..qa' if needs_qa else '..runs'
        try:
            # An agent's client does not wait for torch.
            with _loaded('..server' if ctx.params.get('stdio') else package):
                for file in ctx.params.get('imports') or ():
                    _run_file(Path(file))
                super().invoke(ctx)
        except KeyboardInterrupt:
            raise typer.Exit(_INTERRUPTED) from None
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            raise typer.Exit(CLOSED_PIPE) from None
        except _USERS_ERRORS as error:
            print(f'scone: error: {_describe(error)}', file=sys.stderr)
            raise typer.Exit(1) from None
        except RuntimeError as error:
            if not isinstance(error, import_module('torch').OutOfMemoryError):
                raise
            cause = '. '.join(str(error).split('. ')[:2])
            print(f'scone: error: {cause}. {_MEMORY_ADVICE}', file=sys.stderr)
            raise typer.Exit(1) from None


@contextmanager
def _loaded(package: str) -> Iterator[None]:
    r"""Imports a package, and torch with it. Keeping the garbage collector
    away from all the objects that this makes saves a second."""
    gc.disable()
    try:
        import_module(package, __package__)
    finally:
        gc.enable()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()  # Triton would otherwise report leaks at exit.


def _run_file(path: Path) -> None:
    sys.path.insert(0, str(path.resolve().parent))  # As for any script.
    name = f'{path.stem}_' if path.stem in sys.modules else path.stem
    loader = SourceFileLoader(name, str(path))
    # PyG's message passing looks a layer's module up by its name.
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    loader.exec_module(module)


def _describe(error: Exception) -> str:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename and error.strerror:
        text = f'{error.filename}: {error.strerror}'
    # A refusal may end in a schema, whose names are spelled as TOML's are.
    cause, gap, schema = (
        text.partition('\n\n') if hasattr(error, 'schema') else (text, '', '')
    )
    return printable(without_password(cause)) + gap + schema.rstrip()
