import re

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
