r"""Normalises a question, and refuses one that is empty or too long."""

import unicodedata

from ..._text import WORD

MAX_LENGTH = 500
MAX_TOPICS = 8


class Unanswerable(ValueError):
    def __init__(self, cause: str, details: str = '') -> None:
        super().__init__(f'The question {cause}{details}')
        self.cause = cause


def cleaned(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise Unanswerable(
            f'is longer than the limit of {MAX_LENGTH} characters'
        )
    text = ' '.join(unicodedata.normalize('NFC', text).split())
    if not WORD.search(text):
        raise Unanswerable('is empty')
    if not text.isprintable():
        text = ''.join(filter(str.isprintable, text))
    return text
