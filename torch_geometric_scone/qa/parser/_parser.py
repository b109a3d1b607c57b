r"""The parser of one graph, which runs all stages and describes the result."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._budgets import until
from ...graph import KnowledgeGraph
from ..linking import (
    NameIndex,
    Schema,
    Topics,
    entity_names,
    unchained,
    value_names,
    with_edge_entities,
    with_numeric_texts,
)
from ..text import MAX_TOPICS, TextEncoder, Unanswerable, cleaned
from ._amount_entries import Limit
from ._confidence import Assessment, assess
from ._context import general_network
from ._english import English
from ._entries import NAME, SKIP, STEP, VALUE, LexicalEntry
from ._explanation import doubts, is_misread, unit_hints
from ._labels import CLEAR, Labels
from ._lookup import Lookup
from ._meaning import Table
from ._readings import EMPTY_GUESS, NO_ANSWER, Ranker, Reading
from ._search import search
from ._similar_names import SimilarNames
from ._sparql import sparql_of
from ._weights import Weights, general_weights

BEAM = 40
# A longer question gets a narrower beam, which bounds the time of its search.
_FULL_BEAM_WORDS = 24
MIN_CONFIDENCE = 0.6
_MAX_READINGS, _MIN_CHANCE = 4, 0.02
_BATCH_SIZE, _MAX_LABELS = 256, 8
# In an incomplete graph, these features say little against a reading.
GAP_FEATURES = NO_ANSWER, EMPTY_GUESS, 'entity lacks step'
_GAP_FACTOR = 0.1


@dataclasses.dataclass
class Knowledge:
    r"""What a parser has been told about one graph, or has learned.

    Args:
        words: More words for a relation, attribute or class, by its name.
        shifts: What examples have added to the general weights.
        familiar: The usage keys of entries that solved examples have used.
        limits: What adjectives such as "major" mean.
        is_incomplete: Whether examples found only parts of their answers.
    """

    words: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    shifts: dict[str, float] = dataclasses.field(default_factory=dict)
    familiar: list[str] = dataclasses.field(default_factory=list)
    limits: dict[str, list[Limit]] = dataclasses.field(default_factory=dict)
    is_incomplete: bool = False


class ParseResult(NamedTuple):
    lookup: Lookup
    readings: list[Reading]


class Parser:
    def __init__(
        self, graph: KnowledgeGraph, encoder: TextEncoder, knowledge: Knowledge
    ) -> None:
        view, edge_parts = with_edge_entities(graph)
        view, casts = with_numeric_texts(view)
        self.graph, self.schema = graph, Schema(view, edge_parts, casts)
        edges = range(graph.num_nodes, self.schema.graph.num_nodes)
        self.network = general_network()
        self.labels = Labels(self.schema, encoder, knowledge.words)
        names = NameIndex(
            self.schema,
            [
                *entity_names(
                    self.schema, without={*self.schema.classes, *edges}
                ),
                *value_names(self.schema),
            ],
            encoder.dictionary,
        )
        self.names = SimilarNames(names, self.labels)
        self.english = English(self.labels)
        self._topics = Topics(names)
        self.adopt(knowledge)

    def adopt(self, knowledge: Knowledge) -> None:
        general, self.knowledge = general_weights(), knowledge
        shifted = {
            n: general.get(n, 0) + x for n, x in knowledge.shifts.items()
        }
        self.weights = Weights(general | shifted)
        for name in GAP_FEATURES if knowledge.is_incomplete else ():
            self.weights[name] = _GAP_FACTOR * general[name]
        self._familiar = set(knowledge.familiar)

    def texts(self) -> list[str]:
        r"""Returns the texts to encode before the first question."""
        return list(dict.fromkeys([*self.labels.texts(), *self.names.texts()]))

    def prepare(self, deadline: float) -> None:
        r"""Encodes the graph's labels and names. Whatever is left at the
        ``deadline`` is encoded when the first question comes."""
        texts = self.texts()
        for at in until(deadline, range(0, len(texts), _BATCH_SIZE)):
            self.labels.vectors(texts[at : at + _BATCH_SIZE])

    def parse(
        self,
        text: str,
        topics: Sequence[str] = (),
        check_time: Callable[[], object] = lambda: None,
        beam: int = BEAM,
        weights: Weights | None = None,
    ) -> ParseResult:
        r"""Training passes other ``weights`` to steer the search."""
        text = unchained(cleaned(text), self._topics.names)
        sentence, spans = self._topics.placed(text, topics)
        lookup = Lookup(
            sentence,
            self.names,
            self.weights if weights is None else weights,
            self.network,
            spans,
            self.knowledge.limits,
        )
        share = min(1, _FULL_BEAM_WORDS / max(1, len(sentence.words)))
        size = max(2, round(beam * share))
        parses = search(lookup, size, check_time)
        readings = Ranker(lookup).readings(parses, size, check_time)
        return ParseResult(lookup, readings)

    def understand(
        self,
        text: str,
        topics: Sequence[str],
        check_time: Callable[[], object],
        number: int | None = None,
    ) -> tuple[Table, dict[str, Any]]:
        r"""Returns the table of a reading, and a description with its SPARQL,
        confidence and alternatives. Without the ``number`` of a reading, this
        is the best one, and the question may be declined."""
        lookup, readings = self.parse(text, topics, check_time)
        if not readings:
            raise Unanswerable(
                'could not be read as a query on this graph', self._advice()
            )
        found = self.assess(lookup, readings)
        self._refuse_if_foreign(
            lookup, readings[0].parse.entries(), found.unused
        )
        first, *rivals = found.ranked
        rivals.sort(key=lambda pair: -pair[0])
        offered = [first, *(pair for pair in rivals if pair[0] >= _MIN_CHANCE)]
        del offered[_MAX_READINGS:]
        if number is not None and not 1 <= number <= len(offered):
            raise ValueError(
                f'The question has the readings 1 to {len(offered)} (got '
                f'{number})'
            )
        chosen = number or 1
        share, reading = offered[chosen - 1]
        is_declined = number is None and (
            found.confidence < MIN_CONFIDENCE or is_misread(lookup, found)
        )
        described = [
            {
                'number': at,
                'reading': self.english(each.table),
                'sparql': sparql_of(each.table, self.schema),
            }
            for at, (_, each) in enumerate(offered, 1)
        ]
        entries = reading.parse.entries()
        warnings = []
        if is_declined:
            causes = doubts(lookup, found)
            warnings.append(f'The question was not answered: {causes}')
        return reading.table, {
            'reading': described[chosen - 1]['reading'],
            'sparql': described[chosen - 1]['sparql'],
            'form': reading.table.form,
            'confidence': found.confidence * min(1, share / first[0]),
            'declined': is_declined,
            'topics': [
                {
                    'mention': lookup.sentence.typed(entry.start, entry.end),
                    'entity': self.graph.entities[e],
                }
                for entry in entries
                if entry.type == NAME
                for e in entry.content[:MAX_TOPICS]
            ],
            'hints': list(unit_hints(lookup, entries)),
            'warnings': warnings,
            'alternatives': [
                each
                for each in described
                if is_declined or each['number'] != chosen
            ],
        }

    def assess(self, lookup: Lookup, readings: list[Reading]) -> Assessment:
        return assess(lookup, readings, self._familiar)

    def _refuse_if_foreign(
        self,
        lookup: Lookup,
        entries: list[LexicalEntry],
        unused: list[LexicalEntry],
    ) -> None:
        r"""Refuses a question that is not about this graph. Otherwise "the
        largest city in Atlantis" would give the largest city of all."""
        unknown = [
            lookup.sentence.typed(e.start, e.end)
            for e in unused
            if e.content == 'name'
            and not any(
                o.type in (NAME, VALUE) and o.match >= CLEAR
                for o in lookup.entries[e.start]
            )
        ]
        if unknown and not any(e.type in (NAME, VALUE) for e in entries):
            name = ' '.join(unknown)
            raise Unanswerable(
                'names no entity of the graph',
                f': {name[:200]!r}{self._topics.nearest(name)}',
            )
        if not any(
            e.type != SKIP and e.match >= CLEAR and (e.kinds or e.type == STEP)
            for e in entries
        ):
            raise Unanswerable(
                'has no word that fits the graph', self._advice()
            )

    def _advice(self) -> str:
        steps = filter(
            self.schema.is_usable, range(0, 2 * len(self.schema.names), 2)
        )
        labels = dict.fromkeys(
            self.schema.labels[s // 2]
            for s in sorted(steps, key=lambda s: -self.schema.size[s])
        )
        more = ' and more' if len(labels) > _MAX_LABELS else ''
        return f'. The graph has {", ".join([*labels][:_MAX_LABELS])}{more}'
