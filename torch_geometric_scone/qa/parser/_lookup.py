r"""Lists the senses of every stretch of a question."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...query import having
from ..text import forms_of, is_time, lexicon, root_of, words_of
from ._labels import Labels, ranked, spellings
from ._names import ENTITY, Match, Name, Names
from ._quantities import Grade, Quantity, quantities
from ._senses import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    SKIP,
    STEP,
    TALLY,
    THAN,
    VALUE,
    Extreme,
    Sense,
)
from ._sentence import Sentence
from ._weights import OWN, Weights

_MAX_PHRASE, _MAX_MEANINGS, _MAX_ATTRIBUTES = 4, 5, 10
_MAX_NAMESAKES, _MAX_NAMES = 3, 10
_MIN_MATCH, _CLEAR_MATCH, _LABEL = 0.05, 0.5, 0.9
_MAX_BEHIND, _ANY_FIT = 0.5, 0.3
# A name that is only close to one of the graph's is most often another thing.
_TRUST = {'close': 0.4, 'typo': 0.65, 'akin': 0.8}
_MIRROR = str.maketrans('<>', '><')

# What a word such as "major" means: an attribute's name, a symbol and a number.
Limit = tuple[str, str, float]
# A stretch of words that must name one of the given entities.
Topic = tuple[int, int, tuple[int, ...]]


class Lookup:
    r"""``senses[i]`` start at word ``i``. ``support`` is the best match that
    any word has with each meaning."""

    def __init__(
        self,
        sentence: Sentence,
        names: Names,
        weights: Weights,
        topics: Sequence[Topic],
        limits: Mapping[str, Sequence[Limit]],
    ) -> None:
        self.sentence, self.words, self.weights = (
            sentence,
            sentence.words,
            weights,
        )
        self.labels: Labels = names.labels
        self.schema = names.schema
        fixed = {at for start, end, _ in topics for at in range(start, end)}
        telling = [w for w in self.words if w.tag not in ('grammar', 'number')]
        # In one batch, which the encoder then remembers.
        self.labels.vectors(
            [
                t
                for w in telling
                for t in spellings(self._read(w.text, w.lemma, w.tag))
            ]
        )
        self._matches = {
            span: self.labels.matches(phrase)
            for span, phrase in self._phrases()
            if fixed.isdisjoint(range(*span))
        }
        self.shares = any(w.lemma in lexicon.SHARING for w in self.words)
        none = np.zeros(self.labels.first_kind + len(self.schema.kinds))
        self.support = np.max([none, *self._matches.values()], axis=0)
        self.lemmas = list(
            dict.fromkeys(
                w.lemma
                for at, w in enumerate(self.words)
                if w.tag not in ('grammar', 'number', 'name')
                and at not in fixed
            )
        )

        self.lemmas += dict.fromkeys(
            f'{word.lemma} {after.text}'
            for word, after in itertools.pairwise(self.words)
            if word.lemma in self.lemmas
            and after.text in ('to', 'from', 'by', 'with', 'at')
        )
        matches = list(names.matches(sentence))
        self._in_names = {
            at
            for m in matches
            if m.how == 'whole'
            for at in range(m.start, m.end)
        }
        found = [*self._operators(), *self._meanings(), *self._named(matches)]
        found += [
            s for own in quantities(sentence) for s in self._measured(own)
        ]
        found += self._defined(limits)
        found += self._skips(found)
        self.senses: list[list[Sense]] = [[] for _ in self.words]
        for sense in found:
            if fixed.isdisjoint(range(sense.start, sense.end)):
                self.senses[sense.start].append(sense)
        for start, end, entities in topics:
            own = [
                Name(ENTITY, e, '', int(self.schema.degree[e]))
                for e in entities
            ]
            self.senses[start] += self._linked(Match(start, end, own, 'given'))

    def kind_match(self, sense: Sense, kind: int) -> float:
        matches = self._matches[sense.start, sense.end]
        return (
            float(matches[self.labels.first_kind + kind]) if kind >= 0 else 0.0
        )

    def agreement(self, cue: str, sense: Sense, step: int) -> str:
        r"""A feature for a word whose role or subject is where a step starts.
        That of "has manager" and of "made by" is the tail."""
        labels, word = self.labels, self.words[sense.end - 1].text
        agrees = (labels.forms[step // 2] in ('noun', 'passive')) == (
            step % 2 == 1
        )
        agrees ^= labels.is_converse(word, step)
        is_mutual = step & ~1 in self.schema.mutual
        return f'{cue} agrees {agrees} clear {sense.match >= _CLEAR_MATCH} mutual {is_mutual}'

    def best_kind_match(self, sense: Sense) -> float:
        matches = self._matches[sense.start, sense.end]
        return float(matches[self.labels.first_kind :].max(initial=0))

    @staticmethod
    def _read(text: str, lemma: str, tag: str) -> str:
        return lemma if tag == 'pronoun' else text

    def _phrases(self) -> Iterator[tuple[tuple[int, int], tuple[str, ...]]]:
        words = self.words
        for start, first in enumerate(words):
            if first.tag in ('grammar', 'number') and first.text != 'about':
                continue
            yield (
                (start, start + 1),
                (self._read(first.text, first.lemma, first.tag),),
            )
            for end in range(
                start + 2, min(len(words), start + _MAX_PHRASE) + 1
            ):
                if first.tag == 'pronoun' or words[end - 1].connector not in (
                    'none',
                    'of',
                    'in',
                ):
                    break
                if words[end - 1].tag not in ('grammar', 'pronoun'):
                    yield (start, end), self.sentence.texts(start, end)

    def _operators(self) -> Iterator[Sense]:
        for start, word in enumerate(self.words):
            is_first = all(
                w.tag in ('grammar', 'light') for w in self.words[:start]
            )
            for end in range(start + 1, min(start + 2, len(self.words)) + 1):
                phrase = ' '.join(self.sentence.texts(start, end))
                if (
                    phrase == 't'
                    and self.sentence.text[word.start - 1] not in "'’"
                ):
                    continue
                if type_ := lexicon.OPERATORS.get(phrase):
                    features = [
                        type_,
                        f'{type_} by {phrase}',
                        f'{type_} first {is_first}',
                    ]
                    yield Sense(type_, start, end, self.weights.of(features))
            if word.text == 'than' or (
                word.text == 'of'
                and start > 0
                and self.words[start - 1].text
                in ('north', 'south', 'east', 'west')
            ):
                yield Sense(THAN, start, start + 1, self.weights.of([THAN]))

    def _meanings(self) -> Iterator[Sense]:
        r"""The steps and kinds whose labels are like the words."""
        schema, first_kind = self.schema, self.labels.first_kind
        roots = {root_of(word.text) for word in self.words}
        for (start, end), matches in self._matches.items():
            word = self.words[start]
            lemma = ' '.join(w.lemma for w in self.words[start:end])
            learned = self.weights.meanings_of(lemma)
            best = matches.max(initial=0)
            floor = (
                _CLEAR_MATCH
                if word.tag in ('light', 'name') or end - start > 1
                else _MIN_MATCH
            )
            for type_, own in (
                (STEP, slice(first_kind)),
                (KIND, slice(first_kind, None)),
            ):
                if (
                    type_ == STEP
                    and word.tag == 'pronoun'
                    and word.lemma == 'person'
                ):
                    continue
                top = np.argsort(-matches[own])[:_MAX_MEANINGS] + (
                    own.start or 0
                )
                chosen = [
                    at
                    for at in top.tolist()
                    if matches[at] >= max(floor, best - _MAX_BEHIND)
                ]
                chosen += [
                    at
                    for at in self.labels.positions(learned)
                    if (at < first_kind) == (type_ == STEP)
                ]
                for at in dict.fromkeys(chosen):
                    match = float(matches[at])
                    features = [
                        type_,
                        f'{type_} from {word.tag}',
                        (f'{type_} match', match),
                        (f'{type_} match squared', match**2),
                        (f'{type_} below best', best - match),
                        (
                            f'{type_} more words',
                            match * (self._num_telling(start, end) - 1),
                        ),
                        (
                            f'{type_} in name',
                            (start in self._in_names) * (1 - match),
                        ),
                        *[f'{type_} from participle']
                        * word.text.endswith(('ed', 'ing')),
                        f'{OWN}means\t{lemma}\t{self.labels.keys[at]}',
                    ]
                    if type_ == STEP and match >= _CLEAR_MATCH:
                        features.append(
                            (
                                'step label unsaid',
                                self.labels.unsaid_share(at, roots),
                            )
                        )
                    content = 2 * at if type_ == STEP else at - first_kind
                    kinds = 0 if type_ == STEP else schema.overlaps[content]
                    yield Sense(
                        type_,
                        start,
                        end,
                        self.weights.of(features),
                        content,
                        kinds,
                        match,
                    )

    def _num_telling(self, start: int, end: int) -> int:
        return sum(word.tag != 'grammar' for word in self.words[start:end])

    def _named(self, matches: list[Match]) -> Iterator[Sense]:
        by_span = defaultdict(list)
        for match in matches:
            own = self.words[match.start : match.end]
            if any(
                w.tag not in ('grammar', 'pronoun') or w.is_capitalised
                for w in own
            ):
                by_span[match.start, match.end] += self._linked(match)
        for senses in by_span.values():
            senses.sort(key=lambda sense: sense.scored.score)
            trust = {
                (s.content, s.kinds): s.match
                for s in sorted(senses, key=lambda s: s.match)
            }
            best = {
                (s.content, s.kinds): s._replace(
                    match=trust[s.content, s.kinds]
                )
                for s in senses
            }.values()
            yield from sorted(best, key=lambda s: -s.scored.score)[:_MAX_NAMES]

    def _linked(self, match: Match) -> Iterator[Sense]:
        r"""A sense for each kind that a name has, and for some namesakes."""
        schema, groups = self.schema, defaultdict(list)
        typed = self.sentence.typed(match.start, match.end)
        for name in {name[:2]: name for name in match.names}.values():
            is_entity = name.attribute == ENTITY
            kinds = (
                schema.kinds_of(name.number)
                if is_entity
                else schema.values_of(name.attribute)
            )
            groups[is_entity, kinds].append(name)
        most = max(name.uses for name in match.names)
        for (is_entity, kinds), group in groups.items():
            group.sort(key=lambda n: (n.text != typed, -n.uses))
            choices = [
                ('only' if len(group) == 1 or not is_entity else 'all', group)
            ]
            if is_entity and len(group) > 1:
                is_own = (
                    schema.graph.entities[group[0].number].lower()
                    == typed.lower()
                )
                choices.append(('exact' if is_own else 'first', group[:1]))
                choices += [('later', [n]) for n in group[1:_MAX_NAMESAKES]]
            for which, own in choices:
                type_ = NAME if is_entity else VALUE
                features = [
                    type_,
                    f'namesakes {which}',
                    (
                        'name less used',
                        math.log((1 + most) / (1 + own[0].uses)),
                    ),
                    *self._name_features(match, own[0], typed),
                ]
                if match.how == 'close':
                    features.append(f'{OWN}name {typed.lower()} {own[0].text}')
                content = tuple(sorted(name.number for name in own))
                scored = self.weights.of(features)
                trust = _TRUST.get(match.how, 1.0) * (
                    match.quality if match.how == 'close' else 1
                )
                if match.how == 'part':
                    trust = 0.6 + 0.4 * match.quality
                elif (
                    match.how == 'close'
                    and forms_of(typed.lower())
                    and typed.islower()
                ):
                    trust = match.quality
                yield Sense(type_, *match[:2], scored, content, kinds, trust)

    def _name_features(
        self, match: Match, name: Name, typed: str
    ) -> Iterator[str | tuple[str, float]]:
        words = self.words[match.start : match.end]
        style = 'uncased'
        if any(word.is_capitalised for word in words):
            style = 'capitalised'
        elif self.sentence.uses_case:
            style = 'lower'
        is_ordinary = all(
            forms_of(w.text) or w.tag == 'grammar' for w in words
        )
        shape = 'phrase' if self._num_telling(*match[:2]) > 1 else 'word'
        if typed.isdigit():
            is_id = name.attribute == ENTITY and any(
                map(
                    self.schema.is_attribute, self.schema.steps_of(name.number)
                )
            )
            yield f'name is number {is_id}'
        yield f'name {match.how}'
        yield f'name {match.how} quality', match.quality
        yield f'name {match.how} {shape}'
        yield f'name {match.how} {style}'
        yield f'name {style} {shape} ordinary {is_ordinary}'
        yield 'name more words', min(self._num_telling(*match[:2]) - 1, 6)
        yield 'name uses', min(math.log(1 + name.uses), 5) / 5
        if match.how == 'whole':
            yield f'name as typed {typed == name.text}'
            if words_of(typed) != words_of(name.text):
                yield f'name inflected {len(typed) > len(name.text)}'
            if name.text.isupper() and typed.isalpha() and not typed.isupper():
                yield 'name is code'

    def _measured(self, quantity: Quantity) -> Iterator[Sense]:
        r"""A sense for each attribute that it may be about, and for a count."""
        schema, senses = self.schema, []
        start, end, content, grades, unit, rest = quantity
        type_ = EXTREME if isinstance(content, Extreme) else BOUND
        size = end - start + (rest[1] - rest[0] if rest else 0)
        word = self.words[start].text
        general = [type_, (f'{type_} more words', min(size - 1, 4))]
        if (
            type_ == EXTREME
            and not word.endswith(('st', 'um', 'top'))
            and not rest
        ):
            general.append('extreme from comparative')
        elif type_ == BOUND:
            general.append(f'bound equal {content[0][0] == "="}')
        for attribute in range(schema.graph._numbers.num_measured):
            at = schema.step_of(attribute) // 2
            fit, sign = max(
                (self._fit(g, attribute) for g in grades), default=(0.0, 1)
            )
            own = _signed(content, sign)
            if (tests := self._test_features(own, attribute)) is None:
                continue
            features = [*general, *tests, (f'{type_} fit', fit)]
            if grades and fit == 0:
                features.append('adjective misfits')
            if grades:
                features.append(f'{OWN}grades {word} {self.labels.keys[at]}')
            if word in ('above', 'below'):
                features.append(
                    ('bound on height', self._noun_fit(['height'], at))
                )
            if word in lexicon.TIME_BOUNDS:
                features.append(
                    f'bound on time {self._fit(Grade(1, (), True), attribute)[0] > 0}'
                )
            if unit:
                nouns = lexicon.LEVELS.get(
                    unit, [lexicon.UNITS.get(unit, '')]
                )[0].split()
                features.append(f'unit fits {self._noun_fit(nouns, at) > 0}')
            scored, kinds = (
                self.weights.of(features),
                schema.values_of(attribute),
            )
            match = (
                max(fit, self.support[at])
                if grades or type_ == EXTREME
                else 1.0
            )
            sense = Sense(type_, start, end, scored, own, kinds, match, rest)
            senses.append((scored.score + 3 * self.support[at], sense))
        senses.sort(key=lambda pair: -pair[0])
        yield from (sense for _, sense in senses[:_MAX_ATTRIBUTES])
        if not unit:
            yield from self._tallies(quantity, size)

    def _defined(
        self, limits: Mapping[str, Sequence[Limit]]
    ) -> Iterator[Sense]:
        numbers = self.schema.graph._numbers
        for at, word in enumerate(self.words):
            for name, symbol, value in limits.get(word.text, ()):
                if name in numbers.names[: numbers.num_measured]:
                    kinds = self.schema.values_of(numbers.names.index(name))
                    scored = self.weights.of(
                        [f'{OWN}limit {word.text} {name}']
                    )
                    yield Sense(
                        BOUND, at, at + 1, scored, ((symbol, value),), kinds
                    )

    def _tallies(self, quantity: Quantity, size: int) -> Iterator[Sense]:
        start, end, content, grades, _, rest = quantity
        has_number = self.sentence.texts(end, end + 2) in (
            ('number', 'of'),
            ('amount', 'of'),
        )
        word = self.words[end - 1].text
        if grades and not has_number and word not in lexicon.COUNT_GRADES:
            return
        if not isinstance(content, Extreme) and not all(
            isinstance(x, float) and x.is_integer() for _, x in content
        ):
            return
        own = _signed(content, grades[-1].sign if grades else 1)
        form = (
            'extreme'
            if isinstance(own, Extreme)
            else f'equal {own[0][0] == "="}'
        )
        features = [
            f'tally {form}',
            ('tally more words', min(size - 1 + 2 * has_number, 4)),
        ]
        yield Sense(
            TALLY,
            start,
            end + 2 * has_number,
            self.weights.of(features),
            own,
            rest=rest,
        )

    def _fit(self, grade: Grade, attribute: int) -> tuple[float, int]:
        at = self.schema.step_of(attribute) // 2
        is_date = self.schema.columns[attribute].is_date or is_time(
            self.schema.labels[at]
        )
        if grade.is_time:
            return 0.9 * is_date, grade.sign
        return self._noun_fit(
            grade.nouns, at
        ) if grade.nouns else _ANY_FIT, grade.sign

    def _noun_fit(self, nouns: Sequence[str], at: int) -> float:
        matches = [
            (self.labels.matches((n,))[at], worth)
            for n, worth in ranked(nouns)
        ]
        return max(
            (m * worth for m, worth in matches if m >= _CLEAR_MATCH),
            default=0.0,
        )

    def _test_features(
        self, content: Extreme | tuple, attribute: int
    ) -> list[str] | None:
        r"""Returns nothing if the attribute cannot be compared so."""
        if isinstance(content, Extreme) or content[0][1] is None:
            return []
        (symbol, value), column = content[0], self.schema.columns[attribute]
        numbers = self.schema.graph._numbers
        if isinstance(value, str) != column.is_date and not (
            column.is_date
            and all(x == int(x) and 1000 <= x < 10_000 for _, x in content)
        ):
            return None
        test = numbers.comparison(attribute, symbol, value)
        share = numbers.meets(having(attribute, [test])).mean()
        return [
            f'bound {symbol == "="} keeps {"none" if share == 0 else "all" if share == 1 else "some"}'
        ]

    def _skips(self, others: list[Sense]) -> list[Sense]:
        operators = {
            at
            for s in others
            if s.type in ('not', 'or', EXTREME, TALLY, 'mean')
            or s.type == 'count'
            and self.words[s.start].text == 'how'
            for at in (s.start, s.end - 1)
        }
        skips = []
        for at, word in enumerate(self.words):
            tag = word.tag
            if at in operators and word.text not in (
                'of',
                'other',
                'from',
                'at',
            ):
                tag = 'operator'
            elif (
                tag == 'grammar'
                and word.is_capitalised
                and word.connector != 'comma'
            ):
                tag = 'name'
            elif word.lemma in lexicon.UNITS:
                tag = 'light'
            features: list[str | tuple[str, float]] = []
            if tag != 'grammar':
                match = self._matches.get((at, at + 1), np.zeros(1)).max(
                    initial=0
                )
                if (
                    tag == 'light'
                    and match >= _LABEL
                    and word.lemma not in lexicon.ALWAYS_LIGHT
                ):
                    tag = 'label'
                features = [
                    f'skip {tag}',
                    (f'skip {tag} match', match),
                    f'{OWN}skip {word.lemma}',
                ]
                features += [f'skip {tag} in name'] * (at in self._in_names)
            skips.append(
                Sense(SKIP, at, at + 1, self.weights.of(features), tag)
            )
        return skips


def _signed(content: Extreme | tuple, sign: int) -> Extreme | tuple:
    if isinstance(content, Extreme):
        return content._replace(is_high=sign > 0)
    return tuple(
        (s if sign > 0 else s.translate(_MIRROR), x) for s, x in content
    )
