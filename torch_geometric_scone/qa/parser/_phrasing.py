r"""The grammar of a label."""

from ..._text import words_of
from ..text import forms_of, lexicon

_MAX_WORDS, _MAX_LETTERS = 6, 24
_ENDINGS = ('id', 'name', 'code', 'date', 'type', 'num')

Phrase = tuple[str, ...]


def content_words(label: str) -> Phrase:
    r"""Returns a label's last words without the grammar words, unless it has
    no others."""
    words = tuple(part for word in words_of(label) for part in _parts(word))
    words = words[-_MAX_WORDS:]
    words = tuple(lexicon.ABBREVIATIONS.get(word, word) for word in words)
    kept = tuple(word for word in words if word not in lexicon.GRAMMAR_WORDS)
    return kept or words or (label,)


def _parts(word: str) -> Phrase:
    r"""Splits a word that is run together, such as "dormid" or "fname"."""
    if forms_of(word) or not word.isalpha() or len(word) > _MAX_LETTERS:
        return (word,)
    splits = [(word[:at], word[at:]) for at in range(1, len(word) - 1)]
    for first, last in splits:
        is_known = len(first) > 2 and bool(forms_of(first))
        if last in _ENDINGS or (is_known and len(last) > 2 and forms_of(last)):
            return first, last
    return (word,)


def is_short_for(short: str, word: str) -> bool:
    r"""Whether a label's word may abbreviate another, as "dept" does."""
    if short[0] != word[0] or len(short) >= len(word) - 1:
        return False
    letters = iter(word)
    return all(letter in letters for letter in short)


def form_of(label: str) -> str:
    r"""A label is a ``noun`` for its tail ("has manager"), a ``role`` of its
    head ("capital of"), a ``verb`` ("borders"), or ``passive`` ("made by")."""
    words = label.split() or ['']
    first, last = words[0], words[-1]
    is_verb = forms_of(first).get('VERB', first) != first
    if last == 'by':
        return 'passive'
    if last in lexicon.GRAMMAR_WORDS or (first == last and is_verb):
        return 'verb' if is_verb else 'role'
    if lexicon.CONNECTORS.get(first) == 'in':
        return 'role'
    is_noun = first in lexicon.AUXILIARIES or 'NOUN' in forms_of(last)
    return 'noun' if is_noun or not is_verb else 'verb'
