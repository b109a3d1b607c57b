import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = '.partial'
LOCK = '.lock'


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    r"""Yields a path to write to. Once whole and on disk, that file replaces
    ``path``."""
    try:
        # A folder, because writers may leave temporary files of their own.
        with TemporaryDirectory(PARTIAL_SUFFIX, dir=path.parent) as draft:
            partial = Path(draft) / path.name
            partial.touch()
            mode = partial.stat().st_mode
            yield partial
            partial.chmod(mode)
            with partial.open('r+b') as file:
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise OSError(f'Could not write {path}: {reason}') from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    r"""Like :func:`atomic_path`, but yields the open file."""
    with atomic_path(path) as partial, partial.open('wb') as file:
        yield file


def is_vacant(folder: Path) -> bool:
    r"""Whether nothing could be lost by writing into ``folder``."""
    if not folder.is_dir():
        return not folder.exists()
    return set(folder.iterdir()) <= {*_drafts(folder), folder / LOCK}


def remove_partial(folder: Path) -> None:
    r"""Removes what a killed :func:`atomic_path` left behind."""
    for draft in _drafts(folder):
        shutil.rmtree(draft)


def _drafts(folder: Path) -> list[Path]:
    return [p for p in folder.glob(f'tmp*{PARTIAL_SUFFIX}') if p.is_dir()]


def sync_folder(folder: Path) -> None:
    r"""Puts the names in a folder on disk. Windows needs no such call."""
    if os.name == 'posix':
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
