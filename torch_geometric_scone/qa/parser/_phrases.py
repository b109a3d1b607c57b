r"""Finds the words that surely are one phrase."""

from collections.abc import Iterator

from ..text import Sentence, Span
from ._entries import NAME, SORT, TEXT, VALUE, LexicalEntry


def without_splits(
    entries: list[LexicalEntry], sentence: Sentence
) -> list[LexicalEntry]:
    r"""Drops the entries for parts of a phrase. "Michael Beach" has no entry
    for a beach, and "five or more" has none for "or"."""
    spans = set(_phrases(entries, sentence))
    return [
        entry
        for entry in entries
        if entry.type in (SORT, TEXT)
        or not any(
            start <= entry.start < entry.end <= end
            and entry.end - entry.start < end - start
            for start, end in spans
        )
    ]


def _phrases(
    entries: list[LexicalEntry], sentence: Sentence
) -> Iterator[Span]:
    words = sentence.words
    for entry in entries:
        first, last = words[entry.start], words[entry.end - 1]
        if entry.rest and words[entry.rest[0]].text == 'or':
            yield entry.rest
        elif entry.type == SORT and first.text.startswith('sort'):
            if sentence.before(entry.end + 1) == 'by':
                yield entry.start, entry.end + 1
        elif entry.type == SORT and entry.content:
            is_last = not sentence.text[last.end :].strip(' .?!')
            if is_last or 'to' in sentence.texts(entry.start, entry.end):
                yield entry.start, entry.end
        elif entry.type in (NAME, VALUE):
            is_exact = any(
                name == 'name as typed True'
                for name, _, _ in entry.scored.features
            )
            if is_exact and first.is_capitalised and last.is_capitalised:
                yield entry.start, entry.end
