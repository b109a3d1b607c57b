r"""Finds the words that surely are one phrase."""

from collections.abc import Iterator

from ..text import Sentence, Span
from ._entries import KIND, NAME, SORT, STEP, TEXT, VALUE, LexicalEntry

_EXACT = 0.9


def without_splits(
    entries: list[LexicalEntry], sentence: Sentence
) -> list[LexicalEntry]:
    r"""Drops the entries for parts of a phrase. "Michael Beach" has no entry
    for a beach, and "five or more" has none for "or"."""
    names = {
        (entry.start, entry.end)
        for entry in entries
        if _is_name(entry, sentence)
    }
    operators = {span for e in entries for span in _operators(e, sentence)}
    phrases = names | operators
    return [
        entry
        for entry in entries
        if entry.type in (SORT, TEXT)
        or not any(
            start <= entry.start
            and entry.end <= end
            and ((start, end) != entry[1:3] or (start, end) in operators)
            for start, end in phrases
        )
    ]


def _is_name(entry: LexicalEntry, sentence: Sentence) -> bool:
    r"""Capitals hold a name together, and hyphens a label."""
    if entry.type in (STEP, KIND):
        typed = sentence.typed(entry.start, entry.end)
        return entry.match >= _EXACT and '-' in typed and ' ' not in typed
    ends = sentence.words[entry.start], sentence.words[entry.end - 1]
    is_whole = entry.type in (NAME, VALUE) and entry.match == 1
    return is_whole and all(word.is_capitalised for word in ends)


def _operators(entry: LexicalEntry, sentence: Sentence) -> Iterator[Span]:
    r"""Yields "or more", "sorted by", "lowest first" and "from old to new"."""
    texts = sentence.texts(entry.start, entry.end)
    if entry.rest and sentence.words[entry.rest[0]].text == 'or':
        yield entry.rest
    if entry.type != SORT:
        return
    last = sentence.words[(entry.rest or entry[1:3])[1] - 1]
    is_last = not sentence.text[last.end :].strip(' .?!')
    is_verb = texts[0].startswith('sort')
    if (
        (is_verb and sentence.before(entry.end + 1) == 'by')
        or (is_last and last.text == 'first')
        or 'to' in texts
    ):
        yield from filter(None, [(entry.start, entry.end), entry.rest])
