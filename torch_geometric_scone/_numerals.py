r"""Numbers as people write them."""

import math
import re

# Up to here, a float holds every whole number.
EXACT_INTEGERS = 2**53

_NUMBER = (
    "[+-]?(?:(?:\\d+|[1-9]\\d?\\d?(?:[{group} '\xa0\u202f]\\d\\d\\d)+)"
    r'(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?'
)
# Both are by decimal mark, and Arrow's regular expressions take them too.
NUMBERS = {
    point: re.compile(_NUMBER.format(point=point, group=group), re.ASCII)
    for point, group in ('.,', ',.')
}
ORNAMENTS = {point: re.compile(f'[^0-9eE+{point}-]') for point in '.,'}


def plain_number(text: str, point: str = '.') -> str | None:
    r"""Returns a number's digits with a decimal point and no grouping."""
    text = text.replace('\u2212', '-')
    if not NUMBERS[point].fullmatch(text):
        return None
    plain = ORNAMENTS[point].sub('', text).replace(',', '.')
    return plain if math.isfinite(float(plain)) else None


def parse_number(text: str, point: str = '.') -> float:
    r"""Returns NaN for anything but a number, and an :class:`int` for a whole
    number that a float would round."""
    plain = plain_number(text, point)
    if plain is None:
        return math.nan
    number = float(plain)
    is_rounded = abs(number) >= EXACT_INTEGERS and plain[1:].isdigit()
    return int(plain) if is_rounded else number
