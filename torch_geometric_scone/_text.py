def printable(text: str) -> str:
    r"""Spells out line breaks, terminal escapes and other control characters,
    which users' names and paths may hold."""
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
