r"""Lexical entries for comparisons and superlatives, by attribute."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...query import having
from ..text import (
    Extreme,
    Grade,
    Quantity,
    Sentence,
    grades_of,
    lexicon,
    quantities,
    signed,
    singular,
)
from ._entries import BOUND, EXTREME, MAX, MIN, TALLY, LexicalEntry
from ._labels import CLEAR, Labels, ranked
from ._weights import PAIR, PER_GRAPH, Feature, Scorer

_MAX_ATTRIBUTES = 10
# A number from this size on is seldom a count of things.
_MANY = 100
# These are the matches of "highest" with any amount, and of "latest" with a
# date.
ANY_FIT, _TIME_FIT = 0.3, 0.9

# A limit defines a word such as "major" by an attribute, a comparison symbol
# and a number.
Limit = tuple[str, str, float]


class AmountEntries:
    def __init__(
        self,
        sentence: Sentence,
        labels: Labels,
        scorer: Scorer,
        support: np.ndarray,
    ) -> None:
        self.sentence, self.labels, self.scorer = sentence, labels, scorer
        self.schema, self.support = labels.schema, support
        self.numbers = self.schema.graph.value_index

    def found(self) -> Iterator[LexicalEntry]:
        for quantity in quantities(self.sentence, guesses=True):
            attributes = range(self.numbers.num_measured)
            entries = filter(
                None, (self._measure(quantity, a) for a in attributes)
            )
            yield from sorted(
                entries,
                key=lambda e: (
                    -e.scored.score
                    - 3
                    * self.support[self.schema.label_index_of_mask(e.kinds)]
                ),
            )[:_MAX_ATTRIBUTES]
            yield from self._tallies(quantity)
            if quantity.content == Extreme(True) and not quantity.rest:
                yield from self._aggregates(quantity)

    def _aggregates(self, quantity: Quantity) -> Iterator[LexicalEntry]:
        r"""Yields the entries in which "highest" asks for a value itself."""
        start, end, _, grades, *_ = quantity
        word = self.sentence.words[start].text
        for sign in dict.fromkeys(grade.sign for grade in grades):
            scored = self.scorer.of(
                'extremum', f'extremum by {word}', at=start
            )
            yield LexicalEntry(MAX if sign > 0 else MIN, start, end, scored)

    def defined(
        self, limits: Mapping[str, Sequence[Limit]]
    ) -> Iterator[LexicalEntry]:
        names = self.numbers.names[: self.numbers.num_measured]
        for at, word in enumerate(self.sentence.words):
            for name, symbol, value in limits.get(word.text, ()):
                if name in names:
                    kinds = self.schema.values_of(names.index(name))
                    scored = self.scorer.of(
                        f'{PER_GRAPH}limit {word.text} {name}'
                    )
                    yield LexicalEntry(
                        BOUND, at, at + 1, scored, ((symbol, value),), kinds
                    )

    def _measure(
        self, quantity: Quantity, attribute: int
    ) -> LexicalEntry | None:
        start, end, content, grades, unit, rest, _ = quantity
        at = self.schema.label_index(attribute)
        adjective = self.sentence.before(
            rest[1]
            if rest and not grades_of(self.sentence.before(end))
            else end
        )
        fit, sign = max(
            ((self._fit(g, attribute, adjective), g.sign) for g in grades),
            default=(0.0, 1),
        )
        condition = signed(content, sign)
        type_ = EXTREME if isinstance(content, Extreme) else BOUND
        if type_ == BOUND and not self._is_comparable(condition, attribute):
            return None
        # An id is no amount, unless the question says so.
        is_equality = type_ == BOUND and condition[0][0] == '='
        nearby = self.sentence.texts(max(0, start - 2), end + 2)
        if self.labels.is_id(at) and not is_equality and 'id' not in nearby:
            return None
        word = self.sentence.words[start].text
        match = max(fit, self.support[at], self._unit_fit(unit, at))
        if type_ == BOUND and not grades and self.schema.is_time(attribute):
            match = 1.0
        is_key = is_equality and self.labels.identifies(
            at, self.sentence.before(start)
        )
        match = max(match, float(is_key))
        is_comparative = not word.endswith(('st', 'um', 'top')) and not rest
        bounds = (
            list(self._bound_features(condition, word, unit, attribute))
            if type_ == BOUND
            else []
        )
        scored = self.scorer.of(
            type_,
            (f'{type_} more words', min(quantity.size - 1, 4)),
            (f'{type_} fit', fit),
            match <= ANY_FIT and f'{type_} unsupported',
            type_ == EXTREME and is_comparative and 'extreme from comparative',
            bool(grades) and fit == 0 and 'adjective misfits',
            bool(grades)
            and f'{PER_GRAPH}grades {word} {self.labels.keys[at]}',
            *bounds,
            is_key and 'id after its class',
            (f'{type_} support', self.support[at]),
            type_ == EXTREME
            and (condition.places > 1)
            and 'extreme of several',
            *(
                f'{PAIR}{word} {part}'
                for part in (self.labels.words[at] if grades else ())
            ),
            at=start,
        )
        # If all values pass a bound, its unit is probably not the graph's.
        if self._has_other_unit(unit, at) or (
            unit and 'bound False keeps all' in bounds
        ):
            match = 0.0
        return LexicalEntry(
            type_,
            start,
            end,
            scored,
            condition,
            self.schema.values_of(attribute),
            match,
            rest,
        )

    def _is_comparable(self, tests: Any, attribute: int) -> bool:
        r"""Whether the tests suit the attribute. Only a date attribute
        compares with dates, and it also compares with years."""
        values = [value for _, value in tests if value is not None]
        if not self.schema.columns[attribute].is_date:
            return not any(isinstance(value, str) for value in values)
        return all(
            isinstance(x, str) or (x == int(x) and 1000 <= x < 10_000)
            for x in values
        )

    def _bound_features(
        self, tests: Any, word: str, unit: str, attribute: int
    ) -> Iterator[Feature]:
        (symbol, value), at = tests[0], self.schema.label_index(attribute)
        yield f'bound equal {symbol == "="}'
        if value is not None:
            test = self.numbers.comparison(attribute, symbol, value)
            meets = self.numbers.meets(having(attribute, [test]))
            kept = 'all' if meets.all() else 'some' if meets.any() else 'none'
            yield f'bound {symbol == "="} keeps {kept}'
        if word in ('above', 'below'):
            yield 'bound on height', self._noun_fit(['height'], at)
        if word in lexicon.TIME_BOUNDS:
            yield f'bound on time {self.schema.is_time(attribute)}'
        if unit:
            yield f'unit fits {self._unit_fit(unit, at) > 0}'

    def _unit_fit(self, unit: str, at: int) -> float:
        if unit in lexicon.LEVELS:
            return self._noun_fit([lexicon.LEVELS[unit][0]], at)
        return (
            self._noun_fit(lexicon.UNITS[unit].measures.split(), at)
            if unit
            else 0.0
        )

    def _has_other_unit(self, unit: str, at: int) -> bool:
        r"""Whether the label or the values name another unit. Units are not
        converted, so "2 cm" does not match the label "width mm"."""
        written = self.schema.units.get(self.schema.names[at], '').lower()
        words = map(singular, [written, *self.schema.labels[at].split()])
        units = {
            lexicon.UNITS[word] for word in words if word in lexicon.UNITS
        }
        return (
            bool(units)
            and unit in lexicon.UNITS
            and lexicon.UNITS[unit] not in units
        )

    def _tallies(self, quantity: Quantity) -> Iterator[LexicalEntry]:
        r"""Yields the entry for a condition on a count, such as "the most" or
        "more than three" before a noun."""
        start, end, content, grades, unit, rest, _ = quantity
        after = self.sentence.texts(end, end + 2)
        more = 2 if after in (('number', 'of'), ('amount', 'of')) else 0
        is_plain = (
            more > 0
            or not grades
            or self.sentence.before(end) in lexicon.COUNT_GRADES
        )
        is_count = is_plain or any(not (g.nouns or g.is_time) for g in grades)
        condition = signed(content, grades[-1].sign if grades else 1)
        form = 'extreme'
        if not isinstance(condition, Extreme):
            is_count &= all(
                isinstance(x, float) and x.is_integer() for _, x in condition
            )
            form = f'equal {condition[0][0] == "="}'
            if is_count and condition[0][1] >= _MANY:
                form = 'of many'
        word = self.sentence.words[start].text
        if is_count and not unit and word not in lexicon.TIME_BOUNDS:
            size = min(quantity.size - 1 + more, 4)
            scored = self.scorer.of(
                f'tally {form}',
                f'tally plain {is_plain}',
                ('tally more words', size),
                at=start,
            )
            yield LexicalEntry(
                TALLY, start, end + more, scored, condition, rest=rest
            )

    def _fit(self, grade: Grade, attribute: int, word: str) -> float:
        if grade.is_time and not self.schema.is_time(attribute):
            return 0.0
        if grade.is_time:
            label = self.labels.words[self.schema.label_index(attribute)]
            is_birth = not lexicon.BIRTH.isdisjoint(label)
            if is_birth and word.startswith(('old', 'young')):
                return 1.0
            # Only a date of birth says who is youngest, and no date of hiring.
            return ANY_FIT if word.startswith('young') else _TIME_FIT
        at = self.schema.label_index(attribute)
        return self._noun_fit(grade.nouns, at) if grade.nouns else ANY_FIT

    def _noun_fit(self, nouns: Sequence[str], at: int) -> float:
        matches = (
            (self.labels.matches((n,))[at], worth)
            for n, worth in ranked(nouns)
        )
        return max(
            (m * worth for m, worth in matches if m >= CLEAR), default=0.0
        )
