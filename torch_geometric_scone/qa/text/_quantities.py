r"""Comparisons and extremes: "over 2 million", "the three largest"."""

import itertools
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import _lexicon as lexicon
from ._cleaning import Unanswerable
from ._forms import forms_of, singular
from ._numerals import COUNT, NUMBER, RANK, values_of
from ._sentence import Sentence
from ._superlatives import signs_in
from ._words import Span

_LEVELS = '|'.join(lexicon.LEVELS)
_NUMBER = re.compile(
    rf'(?<![\w.,/:])(?<!\w-)(?:{NUMBER}|{_LEVELS})(?!:\d)', re.I
)
_METRES = re.compile(r'(?<=\d)m$')
_COUNT, _RANK = re.compile(COUNT, re.I), re.compile(RANK, re.I)
_SIGN = re.compile(r'([<>])(=?)\s*$')
_MAX_GAP, _MAX_NUMBERS = 5, 24

# A test is a comparison's symbol and its number or date. `None` stands for
# another entity's value, as in "larger than Peru".
Test = tuple[str, float | str | None]


class Extreme(NamedTuple):
    r"""A superlative keeps the best ``places``. If it ``is_rank``, as in "the
    third largest", it keeps only the last of them."""

    is_high: bool
    places: int = 1
    is_rank: bool = False


class Grade(NamedTuple):
    r"""The end of a scale that an adjective means. Without ``nouns``, it suits
    any amount. ``is_guess`` says that the lexicon lacks the adjective."""

    sign: int
    nouns: tuple[str, ...]
    is_time: bool = False
    is_guess: bool = False


class Quantity(NamedTuple):
    r"""The words ``start:end`` give tests or an extreme. With ``grades``,
    their direction is that of an adjective at the high end of its scale.
    ``rest`` is a later stretch that belongs to it, as in "more people *than
    100*", and ``unit`` is the word after its number. ``numeral`` is where
    the number or the range stands, in characters."""

    start: int
    end: int
    content: tuple[Test, ...] | Extreme
    grades: tuple[Grade, ...] = ()
    unit: str = ''
    rest: Span | None = None
    numeral: Span | None = None

    @property
    def size(self) -> int:
        first, last = self.rest or (0, 0)
        return self.end - self.start + last - first


class _Number(NamedTuple):
    start: int
    end: int
    value: float | str
    unit: str
    numeral: Span


@cache
def _grades() -> list[dict[str, tuple[Grade, ...]]]:
    r"""Returns the grades by plain form, comparative and superlative."""
    tables: list[dict[str, tuple[Grade, ...]]] = [{}, {}, {}]
    for scale in (*lexicon.SCALES, lexicon.ANY_AMOUNT, lexicon.ANY_DATE):
        for sign, adjectives in ((-1, scale.low), (1, scale.high)):
            grade = Grade(
                sign, tuple(scale.attributes), scale is lexicon.ANY_DATE
            )
            for adjective in adjectives:
                for table, form in zip(tables, adjective, strict=True):
                    table[form] = (*table.get(form, ()), grade)
    return tables


def _plain_grades(word: str) -> tuple[Grade, ...]:
    return _grades()[0].get(word, ())


def grades_of(word: str) -> tuple[Grade, ...]:
    r"""Returns the grades of an adjective in any of its forms."""
    return next(filter(None, (table.get(word) for table in _grades())), ())


def quantities(
    sentence: Sentence, guesses: bool = False
) -> Iterator[Quantity]:
    r"""With ``guesses``, this also yields what the words only may mean, for a
    parser to choose from."""
    numbers = [*(_times(sentence) if guesses else ())]
    numbers += itertools.islice(_numbers(sentence), _MAX_NUMBERS + 1)
    if len(numbers) > _MAX_NUMBERS:
        raise Unanswerable(
            f'has more than the limit of {_MAX_NUMBERS} numbers'
        )
    for number in numbers:
        yield from _bounds(sentence, number, numbers, guesses)
    for at, word in enumerate(sentence.words):
        ahead = set(sentence.texts(at + 1, at + 3))
        if (
            guesses
            and word.text in lexicon.BOUNDS
            and ahead & {'average', 'mean'}
        ):
            yield Quantity(at, at + 1, ((lexicon.BOUNDS[word.text], None),))
        for end, grades in _graded(sentence, at, 1):
            yield from _comparisons(sentence, at, end, grades, numbers)
        for end, grades in _graded(sentence, at, 2):
            yield from _extremes(sentence, at, end, grades, guesses)


def signed(content: Any, sign: int) -> Any:
    r"""Orients a quantity's content by the ``sign`` of its adjective."""
    if isinstance(content, Extreme):
        return content._replace(is_high=sign > 0)
    return tuple(
        (s if sign > 0 else s.translate(lexicon.MIRROR), x) for s, x in content
    )


def _times(sentence: Sentence) -> Iterator[_Number]:
    for at, word in enumerate(sentence.words):
        if times := lexicon.TIMES.get(word.text):
            yield _Number(at, at + 1, float(times), '', (word.start, word.end))


def _numbers(sentence: Sentence) -> Iterator[_Number]:
    for match in _NUMBER.finditer(sentence.text):
        if not (span := sentence.span_of(*match.span())):
            continue
        text, (start, end), numeral = match[0].lower(), span, match.span()
        unit = sentence.text[match.end() : sentence.words[end - 1].end].lower()
        while (
            end < len(sentence.words)
            and singular(sentence.words[end].text) in lexicon.UNITS
        ):
            unit, end = unit or singular(sentence.words[end].text), end + 1
        unit = unit or lexicon.CURRENCY_SIGNS.get(
            sentence.text[: match.start()][-1:], ''
        )
        if text in lexicon.LEVELS:
            yield _Number(start, end, lexicon.LEVELS[text][1], text, numeral)
        elif not unit or unit in lexicon.UNITS:
            yield from (
                _Number(start, end, v, unit, numeral) for v in values_of(text)
            )
            if _METRES.search(text):  # "800m" is a height or a population.
                yield from (
                    _Number(start, end, v, 'm', numeral)
                    for v in values_of(text[:-1])
                )


def _bounds(
    sentence: Sentence, number: _Number, others: list[_Number], guesses: bool
) -> Iterator[Quantity]:
    start, end, value, unit, numeral = number

    def bound(first: int, last: int, symbol: str) -> Quantity:
        if (
            sentence.texts(first - 1, first) in (('not',), ('no',))
            and symbol != '='
        ):
            first, symbol = first - 1, lexicon.OPPOSITES[symbol]
        return Quantity(
            first, last, _tests(symbol, value), unit=unit, numeral=numeral
        )

    if (
        sentence.text[: sentence.words[start].start]
        .rstrip()
        .endswith(('!=', '≠', '<>'))
    ):
        return
    if sentence.text[sentence.words[end - 1].end :].startswith('+'):
        yield bound(start, end, '>=')
        return
    if sign := _SIGN.search(sentence.text, 0, sentence.words[start].start):
        yield bound(start, end, sign[1] + sign[2])
        return
    first = start - (sentence.before(start) == 'the')
    is_time = isinstance(value, str) or 1000 <= value < 2200
    symbols = lexicon.BOUNDS | (lexicon.DATE_BOUNDS if is_time else {})
    before = [
        bound(first - size, end, symbol)
        for size in range(1, min(first, 3) + 1)
        if (
            symbol := symbols.get(
                ' '.join(sentence.texts(first - size, first))
            )
        )
    ]
    after = [
        bound(start, end, symbol)._replace(rest=(at, at + 2))
        for at in range(end, min(end + 2, len(sentence.words)))
        # In "under 5 or over 9", the words belong to the next number.
        if not any(other.start in (end, at + 2) for other in others)
        and sentence.before(at + 3) != 'than'
        and (
            symbol := lexicon.BOUNDS_AFTER.get(
                ' '.join(sentence.texts(at, at + 2))
            )
        )
    ]
    if before or not (guesses and after):
        yield from before[-1:] or [bound(start, end, '=')]
    earlier = range(max(0, start - 3), start - 1)
    for at in earlier if guesses and not before else ():
        # A noun may come between, as in "after the year 2007".
        if symbol := lexicon.BOUNDS.get(sentence.words[at].text):
            yield bound(at, at + 1, symbol)._replace(rest=(start, end))
    yield from after
    for high in others:
        joint = sentence.texts(start - 1, start) + sentence.texts(
            end, high.start
        )
        if joint in (('between', 'and'), ('from', 'to')) and type(
            high.value
        ) is type(value):
            tests = _tests('>=', _scaled(sentence, number, high)) + _tests(
                '<=', high.value
            )
            both = numeral[0], high.numeral[1]
            yield Quantity(
                start - 1, high.end, tests, unit=high.unit, numeral=both
            )


def _tests(symbol: str, value: float | str) -> tuple[Test, ...]:
    r"""Returns the tests for a comparison. A month stands for all its days."""
    if not isinstance(value, str) or value.count('-') != 1:
        return ((symbol, value),)
    start, end = f'{value}-01', f'{np.datetime64(value) + 1}-01'
    return {
        '=': (('>=', start), ('<', end)),
        '>': (('>=', end),),
        '<=': (('<', end),),
    }.get(symbol, ((symbol, start),))


def _scaled(sentence: Sentence, low: _Number, high: _Number) -> float | str:
    r"""Returns a range's lower end. In "between 1 and 2 million", the last
    word scales both ends."""
    last, scales = sentence.before(high.end), ('llion', 'thousand')
    if sentence.before(low.end).endswith(scales):
        return low.value
    if isinstance(high.value, str) or not last.endswith(scales):
        return low.value
    scaled = values_of(f'{sentence.typed(low.start, low.end)} {last}')
    return (
        scaled[0] if scaled and float(scaled[0]) <= high.value else low.value
    )


def _graded(
    sentence: Sentence, at: int, degree: int
) -> Iterator[tuple[int, tuple[Grade, ...]]]:
    r"""Yields the comparatives (degree 1) or superlatives (2) at a word."""
    word, *rest = sentence.texts(at, at + 2)
    if sentence.texts(at - 1, at) == ('at',) and word in ('least', 'most'):
        return
    factor = (lexicon.DEGREES, lexicon.TOP_DEGREES)[degree - 1].get(word)
    forms = forms_of(word)
    if factor and rest and (grades := _plain_grades(rest[0])):
        yield at + 2, tuple(g._replace(sign=g.sign * factor) for g in grades)
    elif grades := _grades()[degree].get(word, ()):
        if word in ('best', 'worst'):  # As in "the best reliability".
            grades += (Grade(grades[0].sign, ()),)
        yield at + 1, grades
    elif (
        degree == 2
        and word == 'top'
        and not signs_in(' '.join(sentence.texts(at, at + 3)))
    ):
        yield at + 1, (Grade(1, ()),)
    elif (
        word.endswith(('er', 'est')[degree - 1])
        and 'NOUN' not in forms
        and forms.get('ADJ', word) != word
    ):
        yield at + 1, (Grade(1, (forms['ADJ'],), is_guess=True),)
    if degree == 1 and rest == ['of'] and word in lexicon.BEARINGS:
        yield at + 1, _plain_grades(word)


def _comparisons(
    sentence: Sentence,
    start: int,
    end: int,
    grades: tuple[Grade, ...],
    numbers: list[_Number],
) -> Iterator[Quantity]:
    ahead = sentence.texts(end, end + _MAX_GAP)
    is_versus_all = bool(
        re.search(
            r'\bthan (any|all|every)\b',
            ' '.join(sentence.texts(end, end + _MAX_GAP + 1)),
        )
    )
    if is_versus_all:
        than = end + ahead.index('than')
        yield Quantity(
            start, end, Extreme(True), grades, rest=(than, than + 2)
        )
        return
    # In "Which is larger, A or B?", the comparative is a superlative.
    if 'than' not in ahead and ahead[:1] != ('of',):
        yield Quantity(start, end, Extreme(True), grades)
        return
    than = end + (ahead.index('than') if 'than' in ahead else 0)
    after, symbol = than + 1, '>'
    if sentence.texts(after, after + 3) == ('or', 'equal', 'to'):
        after, symbol = after + 3, '>='
    if sentence.texts(start - 1, start) in (('not',), ('no',)):
        start, symbol = start - 1, lexicon.OPPOSITES[symbol]
    after += sentence.texts(after, after + 2) == ('a', 'single')
    after += sentence.texts(after, after + 1) == ('the',)
    bounds = [number for number in numbers if number.start == after]
    for _, last, value, unit, numeral in bounds:
        yield Quantity(
            start, end, ((symbol, value),), grades, unit, (than, last), numeral
        )
    if not bounds:
        yield Quantity(start, end, ((symbol, None),), grades)


def _extremes(
    sentence: Sentence,
    start: int,
    end: int,
    grades: tuple[Grade, ...],
    guesses: bool,
) -> Iterator[Quantity]:
    yield Quantity(start, end, Extreme(True), grades)
    first_word = max(0, start - (2 * _MAX_GAP if guesses else _MAX_GAP))
    for at in (start - 1, end, *range(first_word, start - 1)):
        word = ' '.join(sentence.texts(at, at + 1))
        is_rank = at == start - 1 and bool(_RANK.fullmatch(word))
        if is_rank or _COUNT.fullmatch(word) and word not in ('one', '0'):
            extreme = Extreme(True, max(1, int(values_of(word)[0])), is_rank)
            first, second = sorted([(start, end), (at, at + 1)])
            numeral = sentence.words[at].start, sentence.words[at].end
            yield Quantity(
                *first, extreme, grades, rest=second, numeral=numeral
            )
