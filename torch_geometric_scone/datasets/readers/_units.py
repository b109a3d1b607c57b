r"""Numbers that are written with a unit, a currency or a percent sign."""

import re

import pandas as pd

from ..._numerals import NUMBERS

WITH_UNIT = re.compile(
    r'[-+−(]?(?P<before>[A-Z]{0,2}[$€£¥₹₩]|USD|EUR|GBP|CHF|JPY)\s?[-+]?[\d.]'
    r'|[-+−]?[\d.][\d.,\s]*?(?P<after>[^\d\s.,:+()\'"-][^\d\s.,]{0,11}[23]?)$'
)
# Other letters right after a number make a code, as in 12A, 2XL or 4th.
_SHORT_UNITS = re.compile(
    r'.*[^A-Za-z].*|[kcmnµ]?m|[km]?g|[md]?[lL]|[kKMGT]i?B|[kMG]?(Wh?|Hz)|ms'
    r'|min|h|ft|in|mi|lbs?|oz|mph|px|pt'
)
_NUMBER = '|'.join(f'(?:{number.pattern})' for number in NUMBERS.values())


def first_unit(texts: pd.Series, known: str | None) -> str:
    r"""The unit of the first text, if any. A lone text with a word, such as
    ``7 Samurai``, has one only if its attribute is ``known`` to."""
    if len(texts) == 0 or not (match := WITH_UNIT.match(texts.iloc[0])):
        return ''
    unit = match['before'] or match['after']
    is_apart = match['before'] or match.string[: -len(unit)][-1:].isspace()
    is_unit = is_apart or _SHORT_UNITS.fullmatch(unit)
    is_sure = len(texts) > 1 or not unit.isalpha() or unit == known
    return (
        unit
        if is_unit and is_sure and unit.lower() not in ('am', 'pm')
        else ''
    )


def without_unit(texts: pd.Series, unit: str) -> pd.Series | None:
    r"""The bare numbers, if every text is one with this unit."""
    stem, space = re.escape(unit), '[ \xa0\u202f]?'
    if re.fullmatch('[a-z]{3,}', unit):  # 1 day, 2 days
        stem = unit.removesuffix('s') + 's?'
    texts = texts.str.replace('\u2212', '-')
    # Accountants write a loss in brackets.
    texts = texts.str.replace(r'^\((.*)\)$', r'-\1', regex=True)
    bare = texts.str.replace(
        f'^([-+]?){stem}{space}|{space}{stem}$', r'\1', regex=True
    )
    are_numbers = bare.str.fullmatch(f'(?:{_NUMBER})') & (bare != texts)
    return bare if are_numbers.all() else None
