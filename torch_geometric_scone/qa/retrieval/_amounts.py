r"""Chooses the one condition on numbers that a path can take, among the
quantities that are read in a question."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...graph import KnowledgeGraph
from ..text import (
    NUMERAL,
    UNIT,
    Extreme,
    Mention,
    Quantity,
    Sentence,
    Span,
    Test,
    Unanswerable,
    attribute_text,
    is_age,
    lexicon,
    quantities,
    replaced,
    signed,
    signs_in,
)

_BEFORE_RIVAL = re.compile(
    r'(?: \w+){0,4}? than(?: or equal to)?(?: that of| the)? ', re.I
)
# With one of these, a number that was not read would have changed the answer.
_COMPARES = re.compile(
    rf'\b(?:than|{"|".join(lexicon.BOUNDS)})\b|[<>=≠]|\d{{5}}|\d,\d|\d{UNIT}',
    re.I,
)
_LONE_THAN = re.compile(r'(?<!other )(?<!rather )\bthan\b.*', re.I)


class Amount(NamedTuple):
    r"""What stands at ``start:end`` of a question. It gives ``bounds`` on a
    value, in which ``None`` is the value of one of the ``rivals``. Or else it
    says how many extremes to keep, and whether only the last of them."""

    start: int
    end: int
    bounds: tuple[Test, ...] = ()
    rivals: tuple[int, ...] = ()
    places: int = 1
    is_rank: bool = False
    is_age: bool = False

    def overlaps(self, span: Span) -> bool:
        return self.start < span[1] and span[0] < self.end


def amount_in(
    text: str, topics: Sequence[Mention], graph: KnowledgeGraph
) -> Amount | None:
    r"""Refuses what would otherwise be answered as another question."""
    amounts = list(dict.fromkeys(_amounts(text, topics)))
    amount = amounts[0] if amounts else None
    rest = remainder(text, topics, amount)
    has_extreme = signs_in(re.sub('(?i)at (least|most)', '', rest))
    if len({a[:2] for a in amounts}) > 1 or (
        amount and amount.bounds and has_extreme
    ):
        raise Unanswerable(
            'has more than one condition on numbers',
            '. Ask it in SPARQL (scone query)',
        )
    if len(amounts) > 1:  # A date such as 1/2/1940 has two readings.
        unread = text[amounts[0].start : amounts[0].end]
    else:
        unread = _unread(rest, amount)
    if unread:
        raise Unanswerable(
            'has a number or a comparison that could not be read',
            f': {unread.strip()!r}. Write it like "over 1,234.5", "before '
            f'1912-06-23", "the 3 largest", or "larger than" and a name of '
            f'the graph',
        )
    if amount and amount.is_age and not amount.rivals:
        attributes = range(graph.value_index.num_measured)
        if not any(is_age(attribute_text(graph, a)) for a in attributes):
            raise Unanswerable(
                'gives an age, and the graph has none',
                '. Give a year, as in "before 1990"',
            )
    return amount


def remainder(
    text: str, topics: Sequence[Mention], amount: Amount | None
) -> str:
    r"""The question with "it" in place of its topics and its amount."""
    spans = [topic[1:3] for topic in topics]
    if amount:
        spans = [*(s for s in spans if not amount.overlaps(s)), amount[:2]]
    return replaced(text, dict.fromkeys(spans, ' it '))


def quantity_spans(text: str) -> Iterator[Span]:
    r"""Where the words of each quantity stand, in characters."""
    sentence = Sentence(text, keeps_order=True)
    for quantity in quantities(sentence):
        for start, end in filter(None, (quantity[:2], quantity.rest)):
            yield sentence.words[start].start, sentence.words[end - 1].end


def _amounts(text: str, topics: Sequence[Mention]) -> Iterator[Amount]:
    sentence = Sentence(text, keeps_order=True)
    units: dict[Span | None, str] = {}
    for quantity in quantities(sentence):
        start = sentence.words[quantity.start].start
        end = sentence.words[(quantity.rest or quantity[:2])[1] - 1].end
        if any(t.start <= start and end <= t.end for t in topics):
            continue  # It is part of a name, such as the film "Over 21".
        if units.setdefault(quantity.numeral, quantity.unit) != quantity.unit:
            continue  # "5m" is five million, and only after that five metres.
        if isinstance(quantity.content, Extreme):
            yield from _places(sentence, quantity, quantity.content)
        else:
            yield from _bounds(sentence, quantity, topics)


def _places(
    sentence: Sentence, quantity: Quantity, extreme: Extreme
) -> Iterator[Amount]:
    r"""The count must stand right beside its superlative."""
    if quantity.numeral and quantity.rest and quantity.rest[0] == quantity.end:
        start, end = quantity.numeral
        if sentence.text[:start].lower().endswith('top '):
            start -= len('top ')
        yield Amount(
            start, end + 1, places=extreme.places, is_rank=extreme.is_rank
        )


def _bounds(
    sentence: Sentence, quantity: Quantity, topics: Sequence[Mention]
) -> Iterator[Amount]:
    r"""A plain number, which may be a name, is no bound. Neither is "sea
    level", or an adjective whose direction is unknown."""
    grade = quantity.grades[0] if quantity.grades else None
    bounds = signed(quantity.content, grade.sign if grade else 1)
    is_plain = bounds[0][0] == '=' or quantity.unit in lexicon.LEVELS
    if is_plain or (grade and grade.is_guess):
        return
    of_age = grade is not None and 'age' in grade.nouns
    if quantity.numeral:
        yield Amount(*quantity.numeral, bounds, is_age=of_age)
        return
    end = sentence.words[quantity.end - 1].end
    for topic in topics:
        if _BEFORE_RIVAL.fullmatch(sentence.text, end, topic.start):
            yield Amount(*topic[1:3], bounds, topic.entities, is_age=of_age)


def _unread(rest: str, amount: Amount | None) -> str:
    r"""A number or a comparison in the ``rest`` of a question whose loss would
    change the answer."""
    numeral = NUMERAL.search(rest)
    if numeral and (amount or signs_in(rest) or _COMPARES.search(rest)):
        return numeral[0]
    than = _LONE_THAN.search(rest)
    return than[0] if than and not amount else ''
