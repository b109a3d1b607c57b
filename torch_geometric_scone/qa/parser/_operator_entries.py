r"""Lexical entries for words that join conditions or shape the table."""

import re
from collections.abc import Iterator

import numpy as np

from ..linking import Schema
from ..text import Grade, Sentence, Span, grades_of, lexicon, singular
from ._entries import SORT, TEXT, THAN, LexicalEntry
from ._meaning import Substring
from ._weights import Scorer

_SORTING = re.compile(lexicon.SORTING, re.I)
_QUOTED = re.compile(
    r'["“]([^"“”]+)["”]|' r"(?<!\w)['‘`]((?:[^'’]|\b['’]\b)+?)['’](?!\w)"
)
_MAX_ATTRIBUTES, _MAX_SUBSTRINGS = 6, 4


def quoted_spans(sentence: Sentence) -> dict[Span, str]:
    r"""Returns the texts in quotation marks, by their spans of words."""
    return {span: text for span, text in quotations(sentence) if span}


def quotations(sentence: Sentence) -> Iterator[tuple[Span | None, str]]:
    r"""A quotation has no span if it has no word, as with "&"."""
    for match in _QUOTED.finditer(sentence.text):
        group = match.lastindex or 0
        yield sentence.span_of(*match.span(group)), match[group]


def operator_entries(
    sentence: Sentence, scorer: Scorer
) -> Iterator[LexicalEntry]:
    is_first, words = True, sentence.words
    for start, word in enumerate(words):
        for end in range(start + 1, min(start + 2, len(words)) + 1):
            phrase = ' '.join(sentence.texts(start, end))
            is_letter = phrase == 't' and not sentence.is_contracted_not(start)
            type_ = lexicon.OPERATORS.get(phrase)
            type_ = type_ or lexicon.OPERATORS.get(singular(phrase))
            if type_ and not is_letter:
                scored = scorer.of(
                    type_,
                    f'{type_} by {phrase}',
                    f'{type_} first {is_first}',
                    at=start,
                )
                yield LexicalEntry(type_, start, end, scored, word.text)
        is_bearing = (
            word.text == 'of' and sentence.before(start) in lexicon.BEARINGS
        )
        if word.text == 'than' or is_bearing:
            yield LexicalEntry(
                THAN, start, start + 1, scorer.of(THAN, at=start)
            )
        is_first &= word.tag in ('grammar', 'light')
    for match in _SORTING.finditer(sentence.text):
        if span := sentence.span_of(*match.span()):
            scored = scorer.of(SORT, f'sort {match.lastgroup}', at=span[0])
            grades = _first_in_order(sentence.texts(*span))
            entry, (start, end) = (
                LexicalEntry(SORT, *span, scored, grades),
                span,
            )
            # In "lowest price first", the noun names the column to sort by.
            if sentence.before(end) == 'first' and end - start > 2:
                is_noun = not grades_of(sentence.before(end - 1))
                if is_noun and grades_of(sentence.before(end - 2)):
                    entry = entry._replace(end=end - 2, rest=(end - 1, end))
            yield entry


def _first_in_order(words: tuple[str, ...]) -> tuple[Grade, ...]:
    if any(word.startswith(lexicon.DESCENDING) for word in words):
        return (Grade(1, ()),)
    if words[0].startswith('rank'):
        return (Grade(1, (), is_guess=True),)
    if any(word.startswith(lexicon.ASCENDING) for word in words):
        return (Grade(-1, ()),)
    return next(filter(None, map(grades_of, words)), ())


def text_entries(
    sentence: Sentence, schema: Schema, scorer: Scorer, support: np.ndarray
) -> Iterator[LexicalEntry]:
    r"""Yields tests for a part of a text, where words such as "contains" or
    quotation marks suggest one."""
    words, spans = sentence.words, quoted_spans(sentence)
    quoted, cues = set(spans), {}
    for at, word in enumerate(words):
        if how := lexicon.TEXT_CUES.get(word.lemma):
            cues[at] = how
        is_near = any(0 < abs(at - i) <= 3 for i in cues) or any(
            w.lemma in lexicon.TEXT_CUES for w in words[at + 1 : at + 3]
        )
        is_plain = word.tag in ('grammar', 'light') and not word.is_capitalised
        is_letter = sentence.before(at) == 'letter'
        if is_near and (is_letter or not (is_plain or at in cues)):
            spans.setdefault((at, at + 1), sentence.typed(at, at + 1))
    hows = dict.fromkeys([*cues.values(), 'contains'])
    ranked = sorted(
        (at for at, column in enumerate(schema.columns) if column.is_text),
        key=lambda at: -support[schema.label_index(at)],
    )
    for span, text in list(spans.items())[:_MAX_SUBSTRINGS]:
        for test in (Substring(text.lower(), how) for how in hows):
            for rank, attribute in enumerate(ranked[:_MAX_ATTRIBUTES]):
                is_found = schema.attributes.texts_with(attribute, *test).any()
                if not is_found and (rank > 0 or not cues):
                    continue
                scored = scorer.of(
                    TEXT,
                    f'text quoted {span in quoted} cued {bool(cues)}',
                    f'text {test.how} of {len(hows)}',
                    f'text found {is_found}',
                    ('text more words', min(span[1] - span[0] - 1, 4)),
                    at=span[0],
                )
                kinds = schema.values_of(attribute)
                yield LexicalEntry(TEXT, *span, scored, test, kinds)
