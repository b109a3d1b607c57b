r"""The number in a question: "over 2 million", "before 1950", "larger than
Peru", "the three largest", "the second largest"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ._lexicon import ANY_AMOUNT, ANY_DATE, BOUNDS, OPPOSITES, SCALES
from ._numerals import COUNT, NUMBER, NUMERAL, RANK, UNIT, value_of
from ._superlatives import SIGNS, signs_in
from ._words import Mention

# "Older" and "younger" are read as of ages, whose scale comes later.
_SYMBOLS = BOUNDS | {
    adjective.comparative: symbol
    for scale in (ANY_DATE, ANY_AMOUNT, *SCALES)
    for symbol, end in (('<', scale.low), ('>', scale.high))
    for adjective in end
    if ' ' not in adjective.comparative
}

_WORD = rf'\b(?P<no>not? )?(?P<word>{"|".join(_SYMBOLS)})\b'
_THAN = r'(?: \w+){0,3}? than(?P<equal> or equal to)?'
_BOUND = re.compile(rf'{_WORD}(?:{_THAN})? [$€£¥]?(?P<value>{NUMBER})', re.I)
_BETWEEN = re.compile(rf'\bbetween ({NUMBER}) and ({NUMBER})', re.I)
_RIVAL = re.compile(rf'{_WORD}{_THAN}(?: that of| the)? $', re.I)
_PLACES = re.compile(
    rf'\b(?:top )?(?:(?P<count>{COUNT})|(?P<rank>{RANK}))[ -]'
    rf'(?=(?:{"|".join(SIGNS)})\b)|\btop (?P<top>{COUNT}) ',
    re.I,
)
_COMPARES = re.compile(rf'{_WORD}|[<>]|\d{{5}}|\d,\d|\d{UNIT}', re.I)
_LONE_THAN = re.compile(r'(?<!other )(?<!rather )\bthan\b', re.I)


class Amount(NamedTuple):
    r"""What stands at ``start:end`` of a question. It gives ``bounds`` on a
    value, in which ``None`` is the value of one of the ``rivals``. Or else it
    says how many extremes to keep, and whether only the last of them."""

    start: int
    end: int
    bounds: tuple[tuple[str, float | str | None], ...] = ()
    rivals: tuple[int, ...] = ()
    places: int = 1
    is_rank: bool = False
    is_age: bool = False


def amounts_in(text: str, mentions: Sequence[Mention]) -> list[Amount]:
    r"""Leaves out what is part of a name, such as the film "Over 21"."""

    def is_free(match: re.Match[str]) -> bool:
        return not any(
            m.start <= match.start() and match.end() <= m.end + 1
            for m in mentions
        )

    amounts = list(map(_range, filter(is_free, _BETWEEN.finditer(text))))
    for match in filter(is_free, _BOUND.finditer(text)):
        value = value_of(match['value'])
        amounts.append(_bound(match, match.span('value'), value))
    for mention in mentions:
        than = _RIVAL.search(text[: mention.start])
        if than and all(a.start != mention.start for a in amounts):
            amount = _bound(than, mention[1:3], None)
            amounts.append(amount._replace(rivals=mention.entities))
    for match in filter(is_free, _PLACES.finditer(text)):
        count = int(value_of(match['count'] or match['rank'] or match['top']))
        is_rank = match['rank'] is not None
        amounts.append(Amount(*match.span(), places=count, is_rank=is_rank))
    return amounts


def unread(rest: str, amount: Amount | None) -> str | None:
    r"""Given a question without its names and its ``amount``, returns a number
    or a comparison whose loss would change the answer."""
    numeral = NUMERAL.search(rest)
    if numeral and (amount or signs_in(rest) or _COMPARES.search(rest)):
        return numeral[0]
    than = _LONE_THAN.search(rest)
    return rest[than.start() :] if than and not amount else None


def _range(match: re.Match[str]) -> Amount:
    r"""In "between 1 and 2 million", the unit is meant for both."""
    low, high = value_of(match[1]), value_of(match[2])
    unit = re.search(f'{UNIT}$', match[2], re.I)
    if unit and not re.search(f'{UNIT}$', match[1], re.I):
        scaled = value_of(match[1] + unit[0])
        low = scaled if float(scaled) <= float(high) else low
    return Amount(match.start(1), match.end(2), (('>=', low), ('<=', high)))


def _bound(
    match: re.Match[str], span: tuple[int, int], value: float | str | None
) -> Amount:
    word = match['word'].lower()
    symbol = (_SYMBOLS[word] + '=' * bool(match['equal']))[:2]
    symbol = OPPOSITES[symbol] if match['no'] else symbol
    is_age = word in ('older', 'younger')
    return Amount(*span, ((symbol, value),), is_age=is_age)
