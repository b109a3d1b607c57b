r"""A question's words, in the order in which they are read."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..text import WORD, fold, forms_of, lemma_of, lexicon

_REQUEST = re.compile(lexicon.REQUEST, re.I)
_BREAK = re.compile(r'[,;:.?!] | [-–—] ')
# A question word that stays in its place has at most so many after it.
_MAX_TRAILING = 3


class Word(NamedTuple):
    r"""``tag`` is one of grammar, pronoun, light, number, name, noun, verb,
    either (of those two), and other. ``connector`` stands for the grammar
    words before it, and ``direction`` is the last "from" or "to"."""

    text: str
    start: int
    end: int
    lemma: str
    tag: str
    is_capitalised: bool
    connector: str = ''
    direction: str = ''


class Sentence:
    r"""It begins at the question word, since that describes the answers: "In
    Peru, which city is largest?" is read as "which city is largest in Peru".
    """

    def __init__(
        self, text: str, names: Sequence[tuple[int, int]] = ()
    ) -> None:
        self.text = text
        request = _REQUEST.match(text)
        found = list(WORD.finditer(text, request.end() if request else 0))
        self.uses_case = any(
            not m[0].islower() and m[0].isalpha() for m in found[1:]
        )
        self.uses_case &= any(m[0].islower() for m in found)
        texts = [fold(match[0]) for match in found]
        begins = [
            at == 0
            or bool(_BREAK.search(text, found[at - 1].end(), m.start()))
            for at, m in enumerate(found)
        ]
        is_capital = [
            self.uses_case
            and m[0][0].isupper()
            and m[0] != 'I'
            and (
                at > 0
                or texts[0] not in lexicon.GRAMMAR_WORDS
                and not forms_of(texts[0])
            )
            for at, m in enumerate(found)
        ]
        is_capital = [
            own and not (begins[at] and texts[at] in lexicon.GRAMMAR_WORDS)
            for at, own in enumerate(is_capital)
        ]
        # The words of a given name are no grammar.
        is_named = [any(a <= m.start() < b for a, b in names) for m in found]
        masked = [
            '' if own else t for t, own in zip(texts, is_named, strict=True)
        ]
        first, asking = _start(masked, begins, is_capital)
        self.is_yes_no = (
            not request
            and asking is None
            and first < len(texts)
            and masked[first] in lexicon.AUXILIARIES
        )
        self.asks_with = '' if asking is None else texts[asking]
        words = []
        for at, match in enumerate(found):
            own, before = texts[at], texts[at - 1] if at else ''
            tag = _tag(
                own, before, at == asking, is_capital[at] and not begins[at]
            )
            if is_named[at]:
                tag = 'name'
            elif at == first and own in lexicon.COMMANDS:
                tag = 'grammar' if own != 'count' else tag
            elif own == 'much' and before == 'how':
                tag = 'pronoun'
            lemma = (
                lexicon.PRONOUNS[own] if tag == 'pronoun' else lemma_of(own)
            )
            connector = 'comma' if begins[at] and at != first else ''
            words.append(
                Word(own, *match.span(), lemma, tag, is_capital[at], connector)
            )
        self.words = _connected(words[first:] + words[:first])

    def typed(self, start: int, end: int) -> str:
        return self.text[self.words[start].start : self.words[end - 1].end]

    def texts(self, start: int, end: int) -> tuple[str, ...]:
        return tuple(word.text for word in self.words[start:end])

    def span_of(self, start: int, end: int) -> tuple[int, int] | None:
        r"""The words of a stretch of the text, if it is read in one piece."""
        inside = [
            at
            for at, w in enumerate(self.words)
            if start < w.end and w.start < end
        ]
        if inside and inside[-1] - inside[0] == len(inside) - 1:
            return inside[0], inside[-1] + 1
        return None


def _start(
    texts: list[str], begins: list[bool], is_capital: list[bool]
) -> tuple[int, int | None]:
    r"""Where reading begins, and where the question word is."""
    clause = 0
    for at, word in enumerate(texts):
        clause = at if begins[at] else clause
        is_opening = all(
            w in lexicon.GRAMMAR_WORDS | lexicon.COMMANDS
            for w in texts[clause:at]
        )
        if (
            word in lexicon.WH_WORDS
            and is_opening
            and not (is_capital[at] and at > clause)
        ):
            if (
                clause == 0
                or texts[0] not in lexicon.COMMANDS
                and texts[0] not in lexicon.WH_WORDS
            ):
                is_asked = texts[clause] not in lexicon.AUXILIARIES
                if is_asked:
                    return clause, at
    if not texts or texts[0] in lexicon.COMMANDS | lexicon.AUXILIARIES:
        return 0, None
    for at in range(max(1, len(texts) - 1 - _MAX_TRAILING), len(texts)):
        if texts[at] in lexicon.WH_WORDS and not is_capital[at]:
            before = forms_of(texts[at - 1])
            if (
                texts[at - 1] in lexicon.GRAMMAR_WORDS
                or 'VERB' in before
                or at == len(texts) - 1
            ):
                return at, at
    later = (
        at
        for at, w in enumerate(texts)
        if begins[at] and w in lexicon.COMMANDS | lexicon.AUXILIARIES
    )
    return next(later, 0), None


def _tag(word: str, before: str, is_asking: bool, is_capitalised: bool) -> str:
    if word in lexicon.PRONOUNS and (
        is_asking or word not in lexicon.WH_WORDS
    ):
        return 'pronoun'
    if word in lexicon.GRAMMAR_WORDS:
        return 'grammar'
    if any(map(str.isdigit, word)):
        return 'number'
    forms = forms_of(word)
    if is_capitalised:
        return 'name'
    if lexicon.LIGHT_WORDS.intersection([word, *forms.values()]):
        return 'light'
    if not forms:
        return 'unknown'
    if 'NOUN' in forms:
        is_noun = 'VERB' not in forms or before in lexicon.DETERMINERS
        return 'noun' if is_noun else 'either'
    return 'verb' if 'VERB' in forms else 'other'


def _connected(words: list[Word]) -> list[Word]:
    ranks = list(dict.fromkeys(lexicon.CONNECTORS.values()))
    between: list[str] = []
    connected, direction = [], ''
    for word in words:
        between += [word.connector] * bool(word.connector)
        best = min(
            between,
            key=lambda c: ranks.index(c) if c in ranks else len(ranks),
            default='none',
        )
        connected.append(word._replace(connector=best, direction=direction))
        if word.tag == 'grammar':
            connector = lexicon.CONNECTORS.get(word.text)
            between += [connector] if connector else ['the'] * (not between)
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
