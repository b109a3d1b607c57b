r"""Finishes the sketches: settles what they leave open, and runs them."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...query import Operator, all_of, any_of, node
from ..text import lexicon, root_of, signs_in, singular
from ._compiler import BOTH, Choices, Compiler, Senseless
from ._lookup import Lookup
from ._meaning import ENTITIES, VALUES, YES_NO, Executor, Meaning, Tally
from ._senses import (
    COUNT,
    EXTREME,
    KIND,
    MEAN,
    NAME,
    STEP,
    SUM,
    TALLY,
    Extreme,
    Sense,
)
from ._sketch import FAR, FILLED, NEITHER, SAME, Sketch, naming
from ._weights import OWN, Features, Scored

_MAX_DIRECTIONS = 6
_NOUNS = ('noun', 'either', 'unknown')
# No sketch so far behind the best reading can catch up with it.
_MARGIN = 8.0


class Reading(NamedTuple):
    r"""``features`` are those that the sketch's trail does not have."""

    score: float
    meaning: Meaning
    answers: np.ndarray
    sketch: Sketch
    features: Features

    @property
    def outcome(self) -> tuple:
        r"""Readings with the same outcome are equally right."""
        values = self.meaning.values
        is_listed = self.meaning.form == VALUES and values is not None
        return (
            self.meaning.form == ENTITIES,
            is_listed and values.arg,
            self.answers.astype(float).tobytes(),
        )

    def all_features(self) -> Iterator[tuple[str, float]]:
        for trail in self.sketch.steps():
            for part in (trail.sense.scored, *trail.parts):
                yield from part.features
        yield from self.features


class Finisher:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.schema, self.of = (
            lookup,
            lookup.schema,
            lookup.weights.of,
        )
        self.words, self.executor = lookup.words, Executor(lookup.schema)

    def readings(
        self, sketches: list[Sketch], check_time: Callable[[], object]
    ) -> list[Reading]:
        r"""The best reading of each meaning, best first."""
        found: dict[Meaning, Reading] = {}
        shaped = [(self.of(self._shape_features(s)), s) for s in sketches]
        best = -np.inf
        for scored, sketch in sorted(
            shaped, key=lambda p: -p[0].score - p[1].score
        ):
            check_time()
            if sketch.score + scored.score < best - _MARGIN:
                break
            for own, choices in self._choices(sketch):
                # A tree past the limits on its size is no reading either.
                with suppress(Senseless, ValueError):
                    for more, meaning, answers in self._meanings(
                        sketch, choices
                    ):
                        total = scored.plus(own).plus(more)
                        score = sketch.score + total.score
                        if (
                            meaning not in found
                            or score > found[meaning].score
                        ):
                            found[meaning] = Reading(
                                score, meaning, answers, sketch, total.features
                            )
                            best = max(best, score)
        return sorted(found.values(), key=lambda reading: -reading.score)

    def _shape_features(self, sketch: Sketch) -> Iterator[str]:
        nodes, sentence = sketch.nodes, self.lookup.sentence
        yield from (f'unused {sense.type}' for sense in sketch.waiting)
        asks = (
            'yes or no'
            if sentence.is_yes_no
            else sketch.form or sentence.asks_with
        )
        asks = (
            asks
            if asks in ('yes or no', COUNT, 'how', 'where', 'when', 'who')
            else 'what'
        )
        is_value = not nodes[0].kinds & self.schema.entities
        yield f'root {nodes[0].status} yes or no {sentence.is_yes_no}'
        yield f'{asks} asks for value {is_value}'
        if len(nodes) == 1:
            yield f'lone root {nodes[0].status}'
        elif asks == 'where':
            yield f'where leads up {self.schema.fan[nodes[1].step ^ 1] < self.schema.fan[nodes[1].step]}'
        yield from self._head_features(sketch)
        if self.lookup.shares:
            turns = (
                n.step in (nodes[n.parent].step ^ 1, *self.schema.symmetric)
                for n in nodes[1:]
            )
            yield f'sharing turns back {any(turns)}'
        for at, own in enumerate(nodes):
            steps = [own.step ^ 1] * (own.step >= 0) + [
                nodes[c].step for c in sketch.children(at)
            ]
            homes = [
                self.schema.home[s]
                for s in steps
                if 0 <= s < self.schema.graph.num_relations
            ]
            for sense in own.of_type(KIND) if homes else ():
                yield f'kind is home {sense.content in homes}'
        for at, own in enumerate(nodes[1:], 1):
            is_value = not own.kinds & self.schema.entities
            if (
                not sketch.children(at)
                and own.status not in FILLED
                and not own.of_type(TALLY)
            ):
                role = own.words[0][1] if own.words else 'unsaid'
                yield f'dangling {"value" if is_value else own.status} {role} {own.link}'
                for sense, _ in own.words[:1]:
                    yield f'dangling could be kind {self.lookup.best_kind_match(sense) >= sense.match}'
                    yield from ['dangling superlative'] * self._is_superlative(
                        sense
                    )
            elif own.status in ('hidden', 'open', 'described'):
                yield f'left {own.status}'
            above = nodes[own.parent]
            if own.step >= 0:
                name = self._step_name(own.step)
                yield f'{OWN}pair {self._step_name(above.step)} {name}'
                yield from [f'{OWN}leaf {name} {own.status}'] * (
                    not sketch.children(at)
                )
            if not own.words and own.step != SAME and not is_value:
                yield f'left unsaid mutual {own.step in self.schema.mutual}'

    def _step_name(self, step: int) -> str:
        return '' if step < 0 else f'{self.schema.names[step // 2]} {step % 2}'

    def _head_features(self, sketch: Sketch) -> Iterator[str]:
        r"""The first noun usually names the answers, or else the last of the
        nouns that follow it, as in "crime sites"."""
        named = {at for s in naming(sketch) for at in range(s.start, s.end)}
        words = self.words
        first = next((i for i, w in enumerate(words) if w.tag in _NOUNS), None)
        if first is None:
            return
        last = first
        while (
            last + 1 < len(words)
            and words[last + 1].tag in _NOUNS
            and words[last + 1].connector == 'none'
            and singular(words[last].text) == words[last].text
        ):
            last += 1
        if words[first].connector in (
            'that',
            'none',
            'the',
            'be',
            'of',
            'comma',
        ):
            yield f'head names root {last in named} {words[last].tag} compound {last > first}'
        earlier = (
            t.sense
            for t in sketch.steps()
            if t.sense.start < min(named, default=0)
        )
        yield from ['root named late'] * any(
            s.type in (KIND, STEP) for s in earlier
        )

    def _is_superlative(self, sense: Sense) -> bool:
        r"""For a relation such as "highest point", asked in the singular."""
        last = self.words[sense.end - 1].text
        return (
            bool(signs_in(self.words[sense.start].text))
            and singular(last) == last
        )

    def _choices(self, sketch: Sketch) -> Iterator[tuple[Scored, Choices]]:
        schema, fixed, open_ = self.schema, Scored(), {}
        for at, own in enumerate(sketch.nodes):
            if (
                own.step < 0
                or own.twin
                or schema.is_attribute(own.step)
                or own.step in schema.symmetric
            ):
                continue
            if own.step in schema.mutual:
                open_[at] = [
                    (self.of(self._direction(sketch, at, flip)), flip)
                    for flip in (0, 1, BOTH)
                ]
            else:
                fixed = fixed.plus(self.of(self._cues(sketch, at, own.step)))
        options = []
        for chosen in itertools.islice(itertools.product(*open_.values()), 81):
            scored = fixed
            for each, _ in chosen:
                scored = scored.plus(each)
            options.append(
                (
                    scored,
                    dict(
                        zip(open_, (flip for _, flip in chosen), strict=True)
                    ),
                )
            )
        lifts = list(self._lifts(sketch))
        for scored, flips in sorted(options, key=lambda o: -o[0].score)[
            :_MAX_DIRECTIONS
        ]:
            yield scored, Choices(flips)
            if lifts:
                yield (
                    scored.plus(self.of(['lifted', *lifts])),
                    Choices(flips, True),
                )

    def _lifts(self, sketch: Sketch) -> Iterator[str]:
        nodes = sketch.nodes
        for own in nodes[1:]:
            for sense in own.of_type(EXTREME, TALLY):
                line = sketch.lineage(own.parent)[:-1]
                if (
                    line
                    and nodes[nodes[line[0]].parent].kinds
                    & self.schema.entities
                ):
                    yield f'lifted {nodes[line[0]].status} {sense.type}'
                    yield f'lifted after {self.words[sense.start].connector}'
                    yield f'lifted bare {len(sketch.children(line[0])) == 1}'

    def _direction(
        self, sketch: Sketch, at: int, flip: int
    ) -> Iterator[str | tuple[str, float]]:
        own, schema = sketch.nodes[at], self.schema
        name = schema.names[own.step // 2]
        if flip == BOTH:
            roots = set(map(root_of, schema.labels[own.step // 2].split()))
            yield f'both ways {not roots.isdisjoint(map(root_of, lexicon.MUTUAL_WORDS))}'
            yield f'{OWN}both ways {name}'
            return
        step = own.step ^ flip
        yield f'one way {flip}'
        yield from self._cues(sketch, at, step)
        for sense, role in own.words:
            if role != NEITHER:
                yield self.lookup.agreement(
                    'role', sense, step ^ (role == FAR)
                )
            yield f'{OWN}way {self.words[sense.start].lemma} {role} {name} {flip}'

    def _cues(self, sketch: Sketch, at: int, step: int) -> Iterator[str]:
        r"""Whether "from", "to" and a verb's subject agree with a step."""
        own, far_is_tail = sketch.nodes[at], step % 2 == 0
        below = [
            s
            for i, n in enumerate(sketch.nodes)
            if at in sketch.lineage(i)
            for s in n.senses
        ]
        first = min(below, key=lambda s: s.start, default=None)
        is_mutual = own.step in self.schema.mutual
        if is_mutual:
            marks = [self.words[first.start].direction] if first else []
            if not any(marks) and own.words:
                after = self.words[own.words[0][0].end :][:1]
                if (
                    first
                    and first.start < own.words[0][0].start
                    and after
                    and after[0].text in ('to', 'from')
                ):
                    marks = [{'to': 'from', 'from': 'to'}[after[0].text]]
            if not any(marks):  # "To which cities does ...?"
                marks = [
                    {'to': 'from', 'from': 'to'}.get(
                        self.words[s.start].direction, ''
                    )
                    for s in naming(sketch)[:1]
                ]
            for mark in filter(None, marks):
                yield f'direction agrees {(mark == "to") == far_is_tail}'
        for sense, role in own.words[:1]:
            if role == NEITHER:
                far_acts = first is not None and first.start < sense.start
                far_acts ^= self.lookup.sentence.texts(
                    sense.end, sense.end + 1
                ) == ('by',)
                cue = f'subject {self.words[sense.end - 1].tag != "noun"}'
                yield self.lookup.agreement(cue, sense, step ^ far_acts)
                if is_mutual and sense.match < 0.85:  # No label says who acts.
                    yield f'subject is head {far_acts != far_is_tail}'

    def _meanings(
        self, sketch: Sketch, choices: Choices
    ) -> Iterator[tuple[Scored, Meaning, np.ndarray]]:
        tree, values = Compiler(sketch, choices, self.executor).root()
        if tree.op == Operator.EVERYTHING and values is None:
            return
        found = self.executor.entities(tree)
        variants = [([], tree)]
        topics = [
            e
            for n in sketch.nodes[1:]
            for s in n.of_type(NAME)
            for e in s.content
        ]
        if values is None and (own := np.intersect1d(topics, found).tolist()):
            anchors = any_of([node(Operator.ANCHOR, arg=int(e)) for e in own])
            words = {word.lemma for word in self.words}
            is_other = not words.isdisjoint(lexicon.OTHERS)
            variants = [
                (['topic among answers'], tree),
                (
                    [f'without topics {is_other}', f'{OWN}without topics'],
                    all_of([tree, node(Operator.NEGATION, anchors)]),
                ),
            ]
        for features, own_tree in variants:
            for form in self._forms(sketch, values):
                meaning = Meaning(form, own_tree, values)
                answers = self.executor.answers(meaning)
                yield (
                    self.of(
                        [
                            *features,
                            *self._result_features(sketch, meaning, answers),
                        ]
                    ),
                    meaning,
                    answers,
                )

    def _forms(self, sketch: Sketch, values: object) -> list[str]:
        if self.lookup.sentence.is_yes_no:
            return [YES_NO] * (not sketch.form)
        if values is None:
            return [sketch.form or ENTITIES] * (sketch.form not in (SUM, MEAN))
        column = self.schema.columns[values.arg]
        is_amount = not column.is_date and column.levels is None
        if sketch.form == COUNT:
            return [VALUES, SUM] if is_amount else [COUNT]
        return [sketch.form or VALUES] * (is_amount or not sketch.form)

    def _result_features(
        self, sketch: Sketch, meaning: Meaning, answers: np.ndarray
    ) -> Iterator[str]:
        found = self.executor.entities(meaning.tree)
        size = len(answers) if meaning.form == VALUES else len(found)
        if meaning.form == YES_NO:
            return
        if size == 0:
            yield f'no answer {meaning.form == COUNT}'
            return
        if sketch.form == COUNT and meaning.values is not None:
            yield f'how many as {meaning.form} of several {len(found) > 1}'
        if meaning.form in (ENTITIES, VALUES):
            yield f'{self._number(sketch)} gets several {size > 1}'
        words = (sense for own in sketch.nodes for sense, _ in own.words)
        if size > 1 and any(map(self._is_superlative, words)):
            yield 'superlative gets several'
        if self._is_idle(meaning.tree):
            yield 'idle extreme'

    def _number(self, sketch: Sketch) -> str:
        r"""Whether the answers are asked for in the plural."""
        words = [
            w
            for s in naming(sketch)
            for w in self.words[s.start : s.end]
            if w.tag != 'pronoun'
        ]
        if not words:
            return 'nothing'
        return (
            'plural'
            if any(singular(w.text) != w.text for w in words)
            else 'singular'
        )

    def _is_idle(self, tree: Any) -> bool:
        r"""Whether an extreme has only one candidate, or a tally tells none apart."""
        if isinstance(tree, Tally):
            kept, among = map(self.executor.entities, (tree, tree.among))
            return isinstance(tree.keep, Extreme) and len(kept) > max(
                tree.keep.places, min(10, len(among) / 2)
            )
        if (
            tree.op in (Operator.LOWEST, Operator.HIGHEST)
            and len(self.executor.entities(tree.operands[0])) == 1
        ):
            return True
        return any(map(self._is_idle, tree.operands))
