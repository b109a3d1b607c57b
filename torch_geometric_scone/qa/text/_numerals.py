r"""Numbers and dates as people write them in a sentence."""

import math
import re

from ..._dates import parse_date
from ..._numerals import parse_number
from ...datasets import parse_named_date

_ONES = (
    'one two three four five six seven eight nine ten eleven twelve thirteen '
    'fourteen fifteen sixteen seventeen eighteen nineteen'
)
_TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'
_RANKS = (
    'first second third fourth fifth sixth seventh eighth ninth tenth '
    'eleventh twelfth'
)
_WORDS: dict[str, float] = {
    word: start + step * at
    for words, start, step in ((_ONES, 1, 1), (_TENS, 20, 10), (_RANKS, 1, 1))
    for at, word in enumerate(words.split())
} | {'half': 0.5, 'a': 0, 'and': 0}
_UNITS = {
    word: size
    for size, words in {
        1e2: 'hundred',
        1e3: 'thousand k',
        1e6: 'million mln m',
        1e9: 'billion bn b',
        1e12: 'trillion',
    }.items()
    for word in words.split()
}

_ONE, _TEN, _RANK = (w.replace(' ', '|') for w in (_ONES, _TENS, _RANKS))
_LONG_UNIT = '|'.join(word for word in _UNITS if len(word) > 1)
_DIGITS = r'[-−]?\d(?:[\d,.]*\d)?(?: \d\d\d\b)*(?:e\d+)?'
_SPELT = rf'(?:(?:{_TEN})(?:[ -](?:{_ONE}))?|{_ONE})\b'
_DATE = (
    r'\d{4}[-/]\d\d?(?:[-/]\d\d?)?'
    r'|(?:\d\d? [a-z]{3,9}|[a-z]{3,9} \d\d?),? \d{4}'
)

# "5m" is five million, but "500 m" is a height.
UNIT = rf'(?:[kmb]|(?-i: [MB])|[ -]?(?:{_LONG_UNIT})s?)\b'
COUNT = rf'\d{{1,3}}|{_SPELT}'
RANK = rf'\d{{1,3}}(?:st|nd|rd|th)|{_RANK}'
NUMBER = (
    rf'(?:{_DATE}|(?:{_DIGITS}|(?:half a|a|{_SPELT} and a half)(?={UNIT})'
    rf'|{_SPELT})(?:(?:{UNIT})+(?: {_SPELT})?)*)(?![\d/]|[-.,]\d)'
)
# "One" and "first" are left out, since they are seldom meant as numbers.
NUMERAL = re.compile(
    rf'(?<!\w)(?!one\b|first\b)(?:\d\S*|{_ONE}|{_TEN}|{_RANK}|{_LONG_UNIT}'
    rf'|[a-z]+(?:teenth|tieth)|half|dozen|bce?)(?!\w)',
    re.I,
)


def value_of(text: str) -> float | str:
    r"""Reads what a pattern above matches. A date that does not exist, or a
    number that is not written in the English way, is NaN."""
    if re.fullmatch(_DATE, text, re.I):
        return parse_date(text) or parse_named_date(text) or math.nan
    total = part = 0.0
    for word in re.findall(rf'{_DIGITS}|[a-z]+', text.lower()):
        if size := _UNITS.get(word.removesuffix('s')):
            part = (part or 1) * size
            if size > _UNITS['hundred']:
                total, part = total + part, 0
        elif word not in ('st', 'nd', 'rd', 'th'):
            part += _WORDS.get(word, parse_number(word))
    return float(f'{total + part:.15g}')
