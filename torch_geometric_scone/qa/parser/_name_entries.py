r"""Lexical entries for the entity names and text values in a question."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ..._text import words_of
from ..linking import (
    ENTITY,
    Match,
    Name,
    Schema,
    Topic,
    key_of,
)
from ..text import Sentence, Span, forms_of, lexicon
from ._entries import NAME, VALUE, LexicalEntry
from ._operator_entries import quoted_spans
from ._weights import PER_GRAPH, Feature, Scorer

_MAX_NAMESAKES, _MAX_PER_SPAN = 3, 10
_IS_LABEL, _MAX_CODE = 0.7, 3
_TYPO, _AKIN, _LONG_NAME = 0.65, 0.8, 7
# This discounts a match by the encoder alone, since an unknown name that
# resembles one in the graph usually means something else.
_CLOSE_NAME = 0.4


class NameEntries:
    def __init__(
        self,
        sentence: Sentence,
        schema: Schema,
        matches: list[Match],
        scorer: Scorer,
        label_matches: Callable[[Span], np.ndarray],
        support: np.ndarray,
    ) -> None:
        self.sentence, self.scorer = sentence, scorer
        self.schema, self._matches = schema, matches
        self._label_matches, self._support = label_matches, support
        self._quoted = quoted_spans(sentence)

    def given(self, topic: Topic) -> list[LexicalEntry]:
        degree = self.schema.degree
        names = [Name(ENTITY, e, '', int(degree[e])) for e in topic.entities]
        return list(
            self._of_match(Match(topic.start, topic.end, names, 'given'))
        )

    def found(self) -> Iterator[LexicalEntry]:
        r"""Yields the best entries of each span. A name that matches in
        several ways gets the best score and the best match among them."""
        by_span: dict[tuple, dict[tuple, LexicalEntry]] = defaultdict(dict)
        for match in self._matches:
            words = self.sentence.words[match.start : match.end]
            if (
                all(
                    w.tag in ('grammar', 'pronoun') and not w.is_capitalised
                    for w in words
                )
                and match[:2] not in self._quoted
            ):
                continue
            # A word that is a label is not also a piece of some name.
            if (
                match.how in ('part', 'close')
                and self._label_match(match[:2]) >= _IS_LABEL
                and not words[0].is_capitalised
            ):
                continue
            if match.how in ('part', 'close') and (
                self._is_in_name(match) or self._is_beside_whole(match)
            ):
                continue
            if self._is_class(match) or self._mistakes_code(match):
                continue
            best = by_span[match.start, match.end]
            for entry in self._of_match(match):
                other = best.get(key := (entry.content, entry.kinds), entry)
                better = max(entry, other, key=lambda e: e.scored.score)
                best[key] = better._replace(
                    match=max(entry.match, other.match)
                )
        for best in by_span.values():
            ranked = sorted(best.values(), key=lambda e: -e.scored.score)
            yield from ranked[:_MAX_PER_SPAN]

    def _label_match(self, span: Span) -> float:
        return self._label_matches(span).max(initial=0)

    def _mistakes_code(self, match: Match) -> bool:
        r"""Whether a match takes an ordinary word for a code, such as "gets"
        for GET, or the end of "don't" for T."""
        typed = self.sentence.typed(*match[:2])
        is_ordinary = self.sentence.is_contracted_not(match.start) or bool(
            self.sentence.uses_case and forms_of(typed) and typed.islower()
        )
        return (
            is_ordinary
            and match[:2] not in self._quoted
            and all(name.text.isupper() for name in match.names)
            and all(len(name.text) <= _MAX_CODE for name in match.names)
            and key_of(typed) == key_of(match.names[0].text)
        )

    def _is_class(self, match: Match) -> bool:
        r"""Whether a match takes a class's noun for an entity. "Tools" are not
        the one thing that is named Tool, nor are "threat groups" the group
        that has both words in its name."""
        last = self.sentence.words[match.end - 1]
        if match.how == 'whole' and (
            match.end - match.start > 1 or match.names[0].attribute != ENTITY
        ):
            return False
        if (last.is_capitalised and last.start) or match[:2] in self._quoted:
            return False
        matches = self._label_matches((match.end - 1, match.end))
        of_kinds = zip(
            matches[len(self.schema.labels) :], self.schema.kinds, strict=True
        )
        return any(x == 1 and kind.entity is not None for x, kind in of_kinds)

    def _of_match(self, match: Match) -> Iterator[LexicalEntry]:
        r"""Yields an entry for each kind that the matched names have, and for
        the likeliest entities among those that share a name."""
        typed = self.sentence.typed(match.start, match.end)
        groups = defaultdict(list)
        entities = {n.number for n in match.names if n.attribute == ENTITY}
        for name in {name[:2]: name for name in match.names}.values():
            if entities and self._is_label_of(entities, name):
                continue
            if name.attribute == ENTITY:
                groups[NAME, self.schema.kinds_of(name.number)].append(name)
            else:
                groups[VALUE, self.schema.values_of(name.attribute)].append(
                    name
                )
        most = max(name.uses for name in match.names)
        trust = _trust(match, typed, self.sentence.uses_case)
        for (type_, kinds), group in groups.items():
            for which, names in self._namesakes(group, typed):
                scored = self.scorer.of(
                    type_,
                    f'namesakes {which}',
                    (
                        'name less used',
                        math.log((1 + most) / (1 + names[0].uses)),
                    ),
                    *self._features(match, names[0], typed),
                    at=match.start,
                )
                content = tuple(sorted(name.number for name in names))
                yield LexicalEntry(
                    type_, *match[:2], scored, content, kinds, trust
                )

    def _is_label_of(self, entities: set[int], name: Name) -> bool:
        r"""Whether a value only repeats the name of some entities, and the
        question does not speak of its attribute."""
        if name.attribute == ENTITY:
            return False
        column = self.schema.columns[name.attribute]
        support = self._support[self.schema.label_index(name.attribute)]
        return support < _IS_LABEL and entities.issuperset(
            column.entity[column.value == name.number].tolist()
        )

    def _namesakes(
        self, group: list[Name], typed: str
    ) -> list[tuple[str, list[Name]]]:
        group = sorted(
            group, key=lambda name: (name.text != typed, -name.uses)
        )
        if len(group) == 1 or group[0].attribute != ENTITY:
            return [('only', group)]
        is_exact = (
            self.schema.graph.entities[group[0].number].lower()
            == typed.lower()
        )
        later = [('later', [name]) for name in group[1:_MAX_NAMESAKES]]
        return [
            ('all', group),
            ('exact' if is_exact else 'first', group[:1]),
            *later,
        ]

    def _is_in_name(self, match: Match) -> bool:
        r"""Whether a match lies within words that surely are one name: two
        with capitals, or three without."""
        size = 2 if self.sentence.words[match.start].is_capitalised else 3
        return any(
            other.how == 'whole' and other.end - other.start >= size
            for other in self._around(match)
        )

    def _is_beside_whole(self, match: Match) -> bool:
        r"""Whether the words wholly name what the matched entity is linked to.
        "London" is the city with all its airports, and not London Gatwick."""
        wholes = [
            name.number
            for other in self._around(match)
            for name in other.names
            if other.how == 'whole' and name.attribute == ENTITY
        ]
        schema, (attribute, entity, *_) = self.schema, match.names[0]
        if not wholes or attribute != ENTITY:
            return False
        return match.how == 'close' or any(
            np.isin(
                schema.facts.edges(step, np.array([entity]))[1], wholes
            ).any()
            for step in schema.steps_of(entity)
            if not schema.is_attribute(step)
        )

    def _around(self, match: Match) -> Iterator[Match]:
        r"""Yields the matches that cover one, including itself."""
        for other in self._matches:
            if other.start <= match.start and match.end <= other.end:
                yield other

    def _features(
        self, match: Match, name: Name, typed: str
    ) -> Iterator[Feature]:
        words, how = self.sentence.words[match.start : match.end], match.how
        style = 'lower' if self.sentence.uses_case else 'uncased'
        if any(word.is_capitalised for word in words):
            style = 'capitalised'
        is_ordinary = all(
            forms_of(w.text) or w.tag == 'grammar' for w in words
        )
        count = self.sentence.num_content_words(match.start, match.end)
        shape = 'phrase' if count > 1 else 'word'
        yield from (
            f'name {how}',
            f'name {how} {shape}',
            f'name {how} {style}',
        )
        yield f'name {how} quality', match.quality
        yield f'name {style} {shape} ordinary {is_ordinary}'
        yield f'name {how} is label', self._label_match(match[:2])
        if typed.lower() in lexicon.OPERATORS:
            yield 'name is operator'
        if match[:2] in self._quoted:
            yield f'name {how} quoted'
        yield 'name more words', min(count - 1, 6)
        yield 'name uses', min(math.log(1 + name.uses), 5) / 5
        # Digits more often mean an amount than an entity that has values.
        if typed.isdigit():
            steps = (
                self.schema.steps_of(name.number)
                if name.attribute == ENTITY
                else ()
            )
            yield f'name is number {any(map(self.schema.is_attribute, steps))}'
        for other in self._around(match):
            if other.how in ('whole', 'adjective') and other is not match:
                place = 'beside' if other[:2] == match[:2] else 'inside'
                yield f'name {how} {place} {other.how}'
        if how == 'close':
            yield f'{PER_GRAPH}name {typed.lower()} {name.text}'
        elif how == 'whole':
            yield f'name as typed {typed == name.text}'
            if key_of(typed) != key_of(name.text):
                yield 'name alias'
            elif words_of(typed) != words_of(name.text):
                yield f'name inflected {len(typed) > len(name.text)}'
            elif (
                name.text.isupper() and typed.isalpha() and not typed.isupper()
            ):
                yield 'name is code'


def _trust(match: Match, typed: str, uses_case: bool) -> float:
    is_ordinary = typed.islower() and bool(forms_of(typed))
    if match.how == 'part':
        is_vague = not match.is_alone and match.end - match.start == 1
        # "Grass runways" are not those of Blue Grass Airport.
        is_vague |= is_ordinary and uses_case and match.names[0].text.istitle()
        return 0.4 * match.quality + (0 if is_vague else 0.6)
    if match.how == 'close':
        return match.quality * (1 if is_ordinary else _CLOSE_NAME)
    if match.how == 'typo':  # Short names are often one letter apart.
        return _TYPO * match.quality * (1 if len(typed) >= _LONG_NAME else 0.5)
    return _AKIN if match.how == 'akin' else 1.0
