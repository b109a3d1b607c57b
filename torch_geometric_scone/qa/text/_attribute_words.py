r"""What the label of an attribute says about its values."""

from collections.abc import Sequence

from ._forms import forms_of
from ._lexicon import CODES, DATE_WORDS, SYNONYMS


def is_time(attribute: str) -> bool:
    return not DATE_WORDS.isdisjoint(attribute.split())


def is_age(attribute: str) -> bool:
    return 'age' in attribute.split()


def nouns_for(attribute: str) -> list[str]:
    r"""Other words for an attribute, given as words."""
    words = attribute.split()
    return [
        noun for first, *rest in SYNONYMS if first in words for noun in rest
    ]


def is_event(attribute: str) -> bool:
    r"""Whether a label ends in a past participle, as "founded" does. "Speed"
    only looks like one."""
    last = attribute.split()[-1]
    is_inflected = forms_of(last).get('VERB', last) != last
    return last.endswith(('built', 'born')) or (
        is_inflected and last.endswith('ed')
    )


def is_code(words: Sequence[str]) -> bool:
    r"""Whether a label says that its digits are no amount. A room number is
    such a code, but a number of rooms is not."""
    return words[-1] in CODES or (len(words) > 1 and words[-1] == 'number')
