r"""A question's words, in the order in which they are read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._text import WORD, fold
from . import _lexicon as lexicon
from ._forms import forms_of, lemma_of
from ._words import Span

_REQUEST = re.compile(lexicon.REQUEST, re.I)
_BREAK = re.compile(r'[,;:.?!] | [-–—] ')
# A question word late in a sentence, as in "made in which years?", may have at
# most this many words after it.
_MAX_TRAILING = 3


class Word(NamedTuple):
    r"""``tag`` is one of grammar, pronoun, light, number, name, noun, verb,
    either (of those two), other, and unknown. ``connector`` stands for the
    grammar words before it, and ``direction`` is the last "from" or "to"."""

    text: str
    start: int
    end: int
    lemma: str
    tag: str
    is_capitalised: bool
    connector: str = ''
    direction: str = ''


class Sentence:
    r"""A question's words, rotated to begin at the question word, which
    describes the answers. "In Peru, which city is largest?" is read as "which
    city is largest in Peru", and "Of the cities, which is largest?" as "which
    the cities is largest"."""

    def __init__(
        self, text: str, names: Sequence[Span] = (), keeps_order: bool = False
    ) -> None:
        r"""``names`` are stretches of the text that are known to be names.
        With ``keeps_order``, all words stay where they were written."""
        request = None if keeps_order else _REQUEST.match(text)
        found = list(WORD.finditer(text, request.end() if request else 0))
        typed = [match[0] for match in found]
        self.text, self.uses_case = text, any(map(str.islower, typed))
        self.uses_case &= any(
            w.isalpha() and not w.islower() for w in typed[1:]
        )
        words = []
        for at, match in enumerate(found):
            folded = fold(match[0])
            begins = at == 0 or bool(
                _BREAK.search(text, found[at - 1].end(), match.start())
            )
            is_capital = (
                self.uses_case and match[0][0].isupper() and folded != 'i'
            )
            # At a clause's start, only an unusual word's capital shows a name.
            if begins:
                is_capital &= folded not in lexicon.GRAMMAR_WORDS and (
                    at > 0 or not forms_of(folded)
                )
            is_capital |= (
                folded == 'us' and at > 0 and typed[at - 1].lower() == 'the'
            )
            is_named = any(
                start <= match.start() < end for start, end in names
            )
            tag = 'name' if is_named else ''
            connector = 'comma' if begins else ''
            words.append(
                Word(
                    folded,
                    *match.span(),
                    lemma_of(folded),
                    tag,
                    is_capital,
                    connector,
                )
            )
        first, asking = (0, None) if keeps_order else _start(words)
        self.asks_with = '' if asking is None else words[asking].text
        words = [_tagged(words, at, first, asking) for at in range(len(words))]
        at = first if asking is None else _place_of_set(words, first, asking)
        self.words = _connected(
            words[first:] + words[:first]
            if at == first
            else words[first:at] + words[1:first] + words[at:]
        )
        is_inverted = any(
            w.tag != 'name' and w.text in lexicon.AUXILIARIES
            for w in self.words[:1]
        )
        self.is_yes_no = is_inverted and not request and asking is None

    def before(self, at: int) -> str:
        r"""Returns the word before a position, or an empty string."""
        return self.words[at - 1].text if 0 < at <= len(self.words) else ''

    def is_contracted_not(self, at: int) -> bool:
        r"""Whether a word is the "t" of "don't", and so no letter or code."""
        return self.text[: self.words[at].end].lower().endswith(("n't", 'n’t'))

    def lemmas(self, start: int, end: int) -> str:
        return ' '.join(word.lemma for word in self.words[start:end])

    def num_content_words(self, start: int, end: int) -> int:
        return sum(word.tag != 'grammar' for word in self.words[start:end])

    def typed(self, start: int, end: int) -> str:
        return self.text[self.words[start].start : self.words[end - 1].end]

    def texts(self, start: int, end: int) -> tuple[str, ...]:
        return tuple(word.text for word in self.words[start:end])

    def span_of(self, start: int, end: int) -> tuple[int, int] | None:
        r"""Converts a span of characters to a span of words. Returns ``None``
        if the rotation has split it."""
        inside = [
            at
            for at, w in enumerate(self.words)
            if start < w.end and w.start < end
        ]
        if inside and inside[-1] - inside[0] == len(inside) - 1:
            return inside[0], inside[-1] + 1
        return None


def _start(words: list[Word]) -> tuple[int, int | None]:
    r"""Returns the positions of the first word read and the question word."""
    texts = ['' if w.tag or w.is_capitalised else w.text for w in words] or [
        ''
    ]
    openers, clause = lexicon.COMMANDS | lexicon.AUXILIARIES, 0
    for at, word in enumerate(words):
        clause = at if word.connector else clause
        is_opening = (
            set(texts[clause:at]) <= lexicon.GRAMMAR_WORDS | lexicon.COMMANDS
        )
        is_main = clause == 0 or texts[0] not in lexicon.COMMANDS
        is_main &= texts[clause] not in lexicon.AUXILIARIES
        if texts[at] in lexicon.WH_WORDS and is_opening and is_main:
            return clause, at
    if texts[0] in openers:
        return 0, None
    for at in range(max(1, len(words) - 1 - _MAX_TRAILING), len(words)):
        before = words[at - 1].text  # "They were made in which years?"
        is_object = before in lexicon.GRAMMAR_WORDS or 'VERB' in forms_of(
            before
        )
        if texts[at] in lexicon.WH_WORDS and (
            is_object or at == len(words) - 1
        ):
            return at, at
    later = (
        at for at, w in enumerate(words) if w.connector and w.text in openers
    )
    return next(later, 0), None


def _place_of_set(words: list[Word], first: int, asking: int) -> int:
    r"""In "Of the cities in Peru, which is largest?", the opening words are
    the noun that the question word lacks. Returns where they then belong, and
    otherwise ``first``."""
    if first < 2 or words[0].text not in ('of', 'among', 'amongst'):
        return first
    at = asking + 1
    while at < len(words) and words[at].text in ('many', 'one', 'ones'):
        at += 1
    if at == len(words) or words[asking].text not in ('which', 'who', 'how'):
        return first
    word = words[at]
    is_verb = word.text in lexicon.AUXILIARIES or word.tag == 'verb'
    is_verb |= (
        'VERB' in forms_of(word.text)
        and (word.text.endswith('ed') or words[at - 1].text != 'which')
        and not (words[at - 1].text == 'many' and word.text.endswith('s'))
    )
    return at if is_verb else first


def _tagged(
    words: list[Word], at: int, first: int, asking: int | None
) -> Word:
    word, before = words[at], words[at - 1].text if at else ''
    text, connector = word.text, '' if at == first else word.connector
    is_pronoun = text in lexicon.PRONOUNS and (
        at == asking or text not in lexicon.WH_WORDS
    )
    if word.tag:
        return word._replace(connector=connector)
    if is_pronoun:
        return word._replace(
            tag='pronoun', lemma=lexicon.PRONOUNS[text], connector=connector
        )
    is_command = at == first and text in lexicon.COMMANDS and text != 'count'
    is_name = word.is_capitalised and not word.connector
    tag = 'grammar' if is_command else _tag(text, before, is_name)
    if tag == 'noun' and at - 1 == asking and _is_only_verb(words[at:]):
        tag = 'verb'
    is_past = [w.text for w in words[at : at + 2]] == ['used', 'to']
    if is_past and before not in lexicon.AUXILIARIES:  # As in "used to fly".
        return word._replace(text='formerly', lemma='formerly', tag='other')
    return word._replace(tag=tag, connector=connector)


def _is_only_verb(words: list[Word]) -> bool:
    r"""In "What orbits Mars?", the first word after "what" must be the verb,
    since an object follows it and no other word can be one."""
    first, *rest = words
    return (
        first.text.endswith('s')
        and 'VERB' in forms_of(first.text)
        and any(word.text not in lexicon.GRAMMAR_WORDS for word in rest[:1])
        and all(
            word.is_capitalised or 'VERB' not in forms_of(word.text)
            for word in rest
        )
    )


def _tag(word: str, before: str, is_name: bool) -> str:
    if word in lexicon.GRAMMAR_WORDS:
        return 'grammar'
    if any(map(str.isdigit, word)):
        return 'number'
    if is_name:
        return 'name'
    forms = forms_of(word)
    is_filler = word == 'different' and before in lexicon.DETERMINERS - {
        'a',
        'an',
    }
    is_filler |= lemma_of(word) in lexicon.DIRECTIONS and word != 'left'
    if is_filler or lexicon.LIGHT_WORDS.intersection([word, *forms.values()]):
        return 'light'
    if 'NOUN' in forms:
        is_noun = 'VERB' not in forms or before in lexicon.DETERMINERS
        return 'noun' if is_noun else 'either'
    return 'verb' if 'VERB' in forms else 'other' if forms else 'unknown'


def _connected(words: list[Word]) -> list[Word]:
    ranks = list(dict.fromkeys(lexicon.CONNECTORS.values()))
    between: list[str] = []
    connected, direction = [], ''
    for word in words:
        if word.connector:
            between.append(word.connector)
        best = min(
            between,
            key=lambda c: ranks.index(c) if c in ranks else len(ranks),
            default='none',
        )
        connected.append(word._replace(connector=best, direction=direction))
        if word.tag == 'grammar':
            connector = lexicon.CONNECTORS.get(word.text)
            if connector or not between:
                between.append(connector or 'the')
            between = [c for c in between if c != 'the'] or between
            if (
                connector in ('in', 'with', 'that', 'by', 'do')
                and 'to' not in between
            ):
                direction = ''
        else:
            between = []
        direction = lexicon.DIRECTIONS.get(word.lemma, direction)
    return connected
