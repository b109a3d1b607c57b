r"""From a file, packed or not, to bytes and lines."""

import bz2
import gzip
import itertools
import lzma
import unicodedata
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

PACKINGS: dict[str, Any] = {'.gz': gzip, '.bz2': bz2, '.xz': lzma}
_NAMES = {'.gz': 'gzip', '.bz2': 'bzip2', '.xz': 'xz'}


def unpacked_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in PACKINGS else path.name)


def suffix_of(path: Path) -> str:
    r"""The suffix that tells a file's format, whether packed or not."""
    return unpacked_name(path).suffix.lower()


@contextmanager
def opened(path: Path, mode: str = 'rb', **kwargs: Any) -> Iterator[IO[Any]]:
    packing = path.suffix.lower()
    opener = PACKINGS[packing].open if packing in PACKINGS else open
    with opener(path, mode, **kwargs) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if packing not in PACKINGS:
                raise
            raise ValueError(
                f'{path} is not a whole {_NAMES[packing]} file: {error}'
            ) from error


def read_lines(
    path: Path, encoding: str | None = None, advice: str = 'Save it as UTF-8'
) -> Generator[str, None, None]:
    try:
        with opened(path, 'rt', encoding=encoding or 'utf-8', newline='') as f:
            first = f.readline().removeprefix('\ufeff')
            if '\0' in first:
                raise ValueError(
                    f'{path}, line 1: there is a zero byte, so this is '
                    f'UTF-16, damaged or no text. {advice}'
                )
            # An accent has two encodings; keep one.
            normalize = partial(unicodedata.normalize, 'NFC')
            yield from map(normalize, itertools.chain([first], f))
    except UnicodeError as error:
        raise ValueError(
            f'{path} is not {encoding or "UTF-8"} text. {advice}'
        ) from error


def read_table_lines(
    path: Path, encoding: str | None
) -> Generator[str, None, None]:
    advice = (
        'Name its encoding, as in --encoding cp1252 for a CSV from Excel on '
        'Windows, or --encoding utf-16 for its "Unicode text"'
    )
    return read_lines(path, encoding, advice)


def first_lines(path: Path, encoding: str | None, count: int) -> list[str]:
    with closing(read_table_lines(path, encoding)) as lines:
        filled = itertools.islice(filter(str.strip, lines), count)
        return [text[:50_000] for text in filled]
