r"""Runs the finished parses, and ranks them with features of their answers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...query import Operator, all_of, any_of, node
from ..text import Extreme, Unanswerable, lexicon, singular
from ._choices import choices_of
from ._compiler import Choices
from ._entries import COUNT, NAME, NOT
from ._executor import Executor, TooLarge
from ._layouts import Layout, Layouts
from ._lookup import Lookup
from ._meaning import ENTITIES, VALUES, YES_NO, Column, InvalidParse, Table
from ._parse_features import is_superlative, parse_features
from ._partial_parse import PartialParse, head_entries
from ._repairs import repaired
from ._tables import TableBuilder
from ._weights import PER_GRAPH, Features, Scored

# A candidate that scores this far below the best reading is not run.
_MARGIN = 8.0
_MANY_TIES, _PLAIN_NODES = 10, 3
# An empty answer speaks more against a reading that has guessed a step.
NO_ANSWER, EMPTY_GUESS = 'no answer', 'no answer after a guess'


class Reading(NamedTuple):
    r"""A parse with its table and that table's rows. ``features`` holds only
    those that the parse's derivation lacks. ``asked`` are the places of the
    columns that the question asks for."""

    score: float
    table: Table
    rows: np.ndarray
    parse: PartialParse
    features: Features
    asked: tuple[int, ...]

    @property
    def is_empty(self) -> bool:
        return any(name == NO_ANSWER for name, _, _ in self.features)

    def contents(self) -> list[tuple[int, bytes]]:
        r"""Returns for each column a key that equal columns share."""
        table, keys = self.table, []
        for at, cells in enumerate(self.rows.T):
            index, aggregate = (table.columns or [Column(0, YES_NO)])[at]
            variable, sort = table.variables[index], -1
            if not aggregate:
                sort = variable.tree.arg if variable.is_value else -2
            keys.append((sort, np.unique(cells.astype(float)).tobytes()))
        return keys

    def all_features(self) -> Features:
        parts = (
            part.features
            for derivation in self.parse.history()
            for part in (derivation.entry.scored, *derivation.parts)
        )
        return tuple(itertools.chain(*parts, self.features))


class Ranker:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.words = lookup, lookup.words
        self.of, self.executor = lookup.scorer.of, Executor(lookup.schema)
        self._rows: dict[Table, np.ndarray] = {}

    def readings(
        self,
        parses: list[PartialParse],
        count: int,
        check_time: Callable[[], object],
    ) -> list[Reading]:
        r"""Tries up to ``count`` candidates, and returns the best reading of
        each table, best first."""
        found: dict[Table, Reading] = {}
        best = -np.inf
        for scored, parse, layout, choices in self._candidates(parses, count):
            check_time()
            if parse.score + scored.score < best - _MARGIN:
                break
            try:
                new = list(self._readings(parse, layout, choices, scored))
            except TooLarge:
                if not found:
                    raise Unanswerable(
                        'needs too large a table',
                        '. Narrow it, or ask it in SPARQL',
                    ) from None
                continue
            # A tree that exceeds the size limits raises a ValueError.
            except (InvalidParse, ValueError):
                continue
            for reading in new:
                if reading.score >= found.get(reading.table, reading).score:
                    found[reading.table] = reading
                    best = max(best, reading.score)
        return sorted(found.values(), key=lambda reading: -reading.score)

    def _candidates(
        self, parses: list[PartialParse], count: int
    ) -> list[tuple[Scored, PartialParse, Layout, Choices]]:
        lookup, candidates, best = self.lookup, [], -np.inf
        shaped = [
            (parse, self.of(*features, *parse_features(parse, lookup)))
            for found in parses
            for parse, features in repaired(found, lookup.schema)
        ]
        shaped.sort(key=lambda pair: -pair[0].score - pair[1].score)
        for parse, scored in shaped:
            if parse.score + scored.score < best - 1.5 * _MARGIN:
                break
            for (first, layout), (second, choices) in itertools.product(
                Layouts(parse, lookup).best(), choices_of(parse, lookup)
            ):
                total = scored.plus(first).plus(second)
                candidates.append((total, parse, layout, choices))
                best = max(best, parse.score + total.score)
        candidates.sort(key=lambda each: -each[0].score - each[1].score)
        return candidates[:count]

    def _readings(
        self,
        parse: PartialParse,
        layout: Layout,
        choices: Choices,
        scored: Scored,
    ) -> Iterator[Reading]:
        builder = TableBuilder(
            parse, choices, layout, self.lookup, self.executor
        )
        whole = builder.table()
        if whole.tree.op == Operator.EVERYTHING and len(whole.variables) == 1:
            return
        wanted = {Column(builder.index[i], name) for i, name in layout.columns}
        asked = tuple(i for i, c in enumerate(whole.columns) if c in wanted)
        for of_variant, table in self._variants(parse, whole):
            if table not in self._rows:
                self._rows[table] = self.executor.rows(table)
            rows = self._rows[table]
            results = self.of(*self._features(parse, table, rows))
            score, features = scored.plus(of_variant).plus(results)
            yield Reading(
                parse.score + score,
                table,
                rows,
                parse,
                features,
                asked or (0,),
            )

    def _variants(
        self, parse: PartialParse, table: Table
    ) -> list[tuple[Scored, Table]]:
        r"""Returns the table with and without the entities that the question
        names, since those are seldom meant to be among the answers."""
        nodes, schema = parse.nodes, self.lookup.schema
        first = 1 if nodes[0].kinds & schema.entities else 2
        affirmed = (
            at
            for at in range(first, len(nodes))
            if all(nodes[i].link != NOT for i in parse.lineage(at))
        )
        names = (entry for at in affirmed for entry in nodes[at].of_type(NAME))
        topics = [
            entity
            for entry in names
            if entry.kinds & nodes[first - 1].kinds
            for entity in entry.content
        ]
        if not topics or not len(
            both := np.intersect1d(topics, self.executor.entities(table.tree))
        ):
            return [(Scored(), table)]
        anchors = any_of([node(Operator.ANCHOR, arg=int(e)) for e in both])
        is_other = any(word.lemma in lexicon.OTHERS for word in self.words)
        is_mutual = any(n.step in schema.mutual for n in nodes)
        without = self.of(
            f'without topics {is_other} mutual {is_mutual}',
            f'{PER_GRAPH}without topics',
        )
        root, *others = table.variables
        tree = all_of([root.tree, node(Operator.NEGATION, anchors)])
        return [
            (self.of(f'topic among answers mutual {is_mutual}'), table),
            (
                without,
                table._replace(variables=(root._replace(tree=tree), *others)),
            ),
        ]

    def _features(
        self, parse: PartialParse, table: Table, rows: np.ndarray
    ) -> Iterator[str]:
        form, size = table.form, len(rows)
        if form == YES_NO:
            return
        found = len(self.executor.entities(table.tree))
        is_total = not table.keys
        if size == 0 or (is_total and (not found or not rows.any())):
            yield NO_ANSWER
            if (
                any(
                    node.step >= 0 and not (node.words or node.twin)
                    for node in parse.nodes
                )
                or len(parse.nodes) > _PLAIN_NODES
            ):
                yield EMPTY_GUESS
            return
        is_counted = any(entry.type == COUNT for entry in parse.operators)
        if is_counted and form != COUNT:
            yield f'how many as {form} of several {found > 1}'
        if form in (ENTITIES, VALUES):
            size = len(np.unique(rows[:, -1]))
            yield f'{self._number(parse)} gets several {size > 1}'
        entries = (entry for n in parse.nodes for entry, _ in n.words)
        if size > 1 and any(is_superlative(e, self.words) for e in entries):
            yield 'superlative gets several'
        if any(self._is_idle(variable.tree) for variable in table.variables):
            yield 'idle extreme'
        if table.aggregates and table.keys:
            yield from self._group_features(table, rows)
        elif is_total and form != COUNT and found == 1:
            yield 'aggregate of one'

    def _group_features(self, table: Table, rows: np.ndarray) -> Iterator[str]:
        extremes = [x for _, x in table.limits if isinstance(x, Extreme)]
        if extremes:
            yield f'groups tie {len(rows) > extremes[0].places}'
        elif len(rows) == 1 and not table.limits:
            yield 'one group'
        for at, column in enumerate(table.columns):
            if column.aggregate == COUNT and rows[:, at].max() == 1:
                yield 'counts are all one'

    def _number(self, parse: PartialParse) -> str:
        r"""Returns the grammatical number of the words for the answers."""
        words = (
            w for e in head_entries(parse) for w in self.words[e.start : e.end]
        )
        texts = [word.text for word in words if word.tag != 'pronoun']
        if not texts:
            return 'nothing'
        return 'singular' if texts == list(map(singular, texts)) else 'plural'

    def _is_idle(self, tree: Any) -> bool:
        r"""Whether a superlative has only one candidate, or too many ties."""
        entities = self.executor.entities
        if isinstance(tree, Table):
            limit = tree.limits[0][1]
            many = min(_MANY_TIES, len(entities(tree.tree)) / 2)
            return isinstance(limit, Extreme) and len(entities(tree)) > max(
                limit.places, many
            )
        is_extreme = tree.op in (Operator.LOWEST, Operator.HIGHEST)
        if is_extreme and len(entities(tree.operands[0])) == 1:
            return True
        return any(map(self._is_idle, tree.operands))
