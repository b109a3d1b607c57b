r"""Fetches the archive of the BetaE benchmarks."""

import hashlib
import shutil
import urllib.request
import zipfile
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError

from filelock import FileLock
from tqdm import tqdm

from .._files import PARTIAL_SUFFIX

URL = 'http://snap.stanford.edu/betae/KG_data.zip'
MD5 = 'd54f92e2e6a64d7f525b8fe366ab3f50'
FOLDERS = {
    'FB15k': 'FB15k-betae',
    'FB15k-237': 'FB15k-237-betae',
    'NELL995': 'NELL-betae',
}

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 30


def fetch_benchmark(name: str, root: Path) -> Path:
    r"""Returns the benchmark's folder under ``root``, fetched if need be."""
    folder, archive = root / FOLDERS[name], root / 'KG_data.zip'
    if folder.exists():
        return folder
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / 'KG_data.lock'):
        if folder.exists():  # Another process was at it.
            return folder
        if not archive.exists():
            try:
                _download(archive)
            except (OSError, HTTPException) as error:
                raise OSError(
                    f'Could not download {URL} ({error}). Run again to '
                    f'continue, or fetch it by hand and save it as {archive}, '
                    f'or put its {folder.name} folder at {folder}'
                ) from error
        elif not _is_intact(archive):
            raise ValueError(
                f'{archive} is cut short or damaged (its MD5 is not {MD5}). '
                f'Remove it to download it again'
            )
        _extract(archive, folder)
    return folder


def _is_intact(path: Path) -> bool:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'md5').hexdigest() == MD5


def _download(archive: Path) -> None:
    partial = archive.with_name(archive.name + PARTIAL_SUFFIX)
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _continue_download(partial)
            break
        except (ConnectionError, HTTPException, TimeoutError):
            if attempts_left == 0:
                raise
    if not _is_intact(partial):
        partial.unlink()
        raise OSError(f'the MD5 checksum of what arrived is not {MD5}')
    partial.replace(archive)


def _continue_download(partial: Path) -> None:
    start = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(URL, headers={'Range': f'bytes={start}-'})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and start:
            return  # Nothing is left to fetch.
        raise
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        start = 0
    total = None if response.length is None else start + response.length
    with (
        response,
        partial.open('ab' if start else 'wb') as file,
        tqdm.wrapattr(
            file, 'write', total, initial=start, desc='Downloading'
        ) as counted,
    ):
        shutil.copyfileobj(response, counted)
    if total is not None and partial.stat().st_size < total:
        raise ConnectionError('the connection closed early')


def _extract(archive: Path, folder: Path) -> None:
    draft = folder.with_name(folder.name + PARTIAL_SUFFIX)
    draft.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            path = PurePosixPath(member.filename)
            if path.parent.name == folder.name and not member.is_dir():
                member.filename = path.name
                zipped.extract(member, draft)
    draft.rename(folder)
