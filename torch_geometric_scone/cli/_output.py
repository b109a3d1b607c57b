r"""What several commands print or write."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._log import is_first_rank, logger
from .._text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def print_result(as_json: bool, result: Any, text: str) -> None:
    if is_first_rank():
        print(json.dumps(result) if as_json else text, flush=True)


def say_assumption(assumptions: dict[Any, Any]) -> None:
    logger.info(
        printable(f'{assumptions["assumption"]}; --missing changes that.')
    )


@contextmanager
def warnings_said_last() -> Iterator[None]:
    r"""Says Python's warnings as notices, without their lines of code."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always', UserWarning)
        yield
    for warning in caught:
        logger.warning(printable(f'{warning.message}.'))


def check_picture(out: str) -> None:
    if Path(out).suffix.lower() not in ('.png', '.svg', '.pdf'):
        raise ValueError(f'{out} must end in .png, .svg or .pdf')


def save_picture(figure: 'Figure', out: str) -> None:
    from .._files import atomic_path

    Path(out).parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(Path(out)) as draft:
        figure.savefig(draft, dpi=150)
    logger.info(f'The picture is in {out}.')
