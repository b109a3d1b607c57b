r"""An update writes all of a run's files into a new folder within the run,
and then replaces ``run.json`` by one that names this folder."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._files import PARTIAL_SUFFIX, atomic_write, remove_partial, sync_folder
from ._storage import FILES, FORMAT_VERSION, NAMES, RECORD, REVISION, current

# Holds the name of its folder, which tells ours from a user's folder or copy.
_MARK = '.revision'


@contextmanager
def next_revision(folder: Path) -> Iterator[Path]:
    r"""Yields a new folder, which becomes the run's when the block ends. The
    caller holds the run's lock."""
    remove_outdated(folder)
    latest, number = current(folder), 0
    if latest != folder:
        _mark(latest, latest.name)
        number = int(latest.name.removeprefix('revision-'))
    drafts = (folder / f'revision-{n}' for n in itertools.count(number + 1))
    draft = next(path for path in drafts if not path.exists())
    unnamed = folder / f'tmp{PARTIAL_SUFFIX}'
    try:
        unnamed.mkdir()
        _mark(unnamed, draft.name)
        yield unnamed.rename(draft)
        sync_folder(draft)
        sync_folder(folder)
        pointer = {'format': FORMAT_VERSION, 'revision': draft.name}
        with atomic_write(folder / RECORD) as file:
            file.write(json.dumps(pointer, indent=2).encode() + b'\n')
        sync_folder(folder)
    finally:
        remove_outdated(folder)


def _mark(folder: Path, name: str) -> None:
    with atomic_write(folder / _MARK) as file:
        file.write(name.encode())


def remove_outdated(folder: Path) -> None:
    r"""Removes earlier revisions and what a killed update left, and nothing
    else. The file that shows them to be ours goes last."""
    latest = current(folder)
    remove_partial(folder)
    for path in folder.iterdir():
        with suppress(OSError):  # On Windows, a reader may have a file open.
            if (
                REVISION.fullmatch(path.name)
                and path != latest
                and (path / _MARK).read_bytes() == path.name.encode()
            ):
                remove_partial(path)
                for name in (*FILES, RECORD, _MARK):
                    (path / name).unlink(missing_ok=True)
                path.rmdir()
    if latest != folder and (folder / NAMES).exists():
        with suppress(OSError):
            for name in (*FILES - {NAMES}, NAMES):
                (folder / name).unlink(missing_ok=True)
