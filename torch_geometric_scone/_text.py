import re
import unicodedata
from functools import lru_cache

# Chinese and Japanese have no spaces, so each character counts as a word.
WORD = re.compile(r'[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+')
_PASSWORD = re.compile(
    r'(:/+[^/:@\s]*:)\S*(?=@)|((?i:password|pwd)(?:=|%3D))[^\s&;]*'
)


def without_password(text: str) -> str:
    r"""Masks the password in a URL, or in another way to name a database."""
    return _PASSWORD.sub(r'\1\2***', text)


def printable(text: str) -> str:
    r"""Spells out line breaks, terminal escapes and other control characters,
    which users' names and paths may hold."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@lru_cache(2**16)
def fold(word: str) -> str:
    r"""Drops letter case and accents."""
    letters = unicodedata.normalize('NFKD', word.casefold())
    return ''.join(c for c in letters if not unicodedata.combining(c))


def words_of(text: str) -> tuple[str, ...]:
    return tuple(map(fold, WORD.findall(unicodedata.normalize('NFC', text))))


def aligned(rows: list[list[str]]) -> str:
    r"""A table whose first column is aligned left, and the others right."""
    first, *widths = (
        max(map(len, cells)) for cells in zip(*rows, strict=True)
    )
    lines = [
        '  '.join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in rows
    ]
    return '\n'.join(line.rstrip() for line in lines)
