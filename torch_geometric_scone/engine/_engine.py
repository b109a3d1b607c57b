import math
import threading
from contextlib import AbstractContextManager
from typing import NamedTuple

from .._jobs import MAX_ROWS, SECONDS, Limits
from ..graph import KnowledgeGraph, NTriples, check_split
from ..sparql import TreeQuery
from ._facts import RelationFacts
from ._known_rows import explain_known, unmatched
from ._predictions import Predictions, counted_by
from ._prepared import NoPrediction, PreparedQuery
from ._reasoner import ReasonerLike
from ._result import Result
from ._store import Store
from ._threshold import likely_triples, with_likely
from ._tree_rows import add_tree_rows

MAX_PREDICTED = 10_000
# Unless a number of rows is asked for, so many are predicted, and none below
# this probability.
USUAL_COUNT, USUAL_FLOOR = 10, 0.01
# A process needs some hundred bytes for each fact that it holds.
_MAX_PRELOADED = 2**22

_NOTES = {
    'ranked': 'Known rows come first, and the likeliest predicted rows follow',
    'probability': 'The answer is that of the stated facts, and the '
    'probability is that of a yes once the missing facts are added',
    'expected': 'The count is that of the stated facts, and the expected one '
    'allows for the missing facts',
}


class _Room(NamedTuple):
    r"""How many predicted rows may follow, and their least probability."""

    size: int
    floor: float


class SparqlEngine:
    r"""Answers any SPARQL 1.1 query as a triple store does, and lets a
    reasoner add what the graph is missing. Every query of a run takes this
    way.

    Oxigraph runs the queries in processes of its own, which hold a copy of the
    triples that they need. Threads may share an engine.

    Args:
        graph (KnowledgeGraph): The graph, which must not change afterwards.
        split (str, optional): The last split whose facts count as stated.
            (default: :obj:`"test"`)

    Examples:
        >>> graph = KnowledgeGraph.from_triples([('Bern', 'in', 'Europe')])
        >>> result = SparqlEngine(graph).query('SELECT * { ?x ?r :Europe }')
        >>> result.to_frame()[['x', 'r', 'known']]
              x   r  known
        0  Bern  in   True
    """

    def __init__(self, graph: KnowledgeGraph, split: str = 'test') -> None:
        check_split(split)
        self.graph, self.split, self._terms = graph, split, graph.terms
        self._store = Store(NTriples(graph, self._terms), split)
        self._facts: RelationFacts | None = None
        self._lock = threading.RLock()

    @staticmethod
    def of(graph: KnowledgeGraph, split: str = 'test') -> 'SparqlEngine':
        r"""Returns the engine that all reasoners on a graph share."""
        if (key := ('engine', split)) not in graph.cache:
            graph.cache[key] = SparqlEngine(graph, split)
        return graph.cache[key]

    def query(
        self,
        sparql: str,
        reasoner: ReasonerLike | None = None,
        *,
        top: int | None = None,
        predicted: int | None = None,
        min_probability: float | None = None,
        explain: bool = False,
        timeout: float = SECONDS,
        max_rows: int = MAX_ROWS,
    ) -> Result:
        r"""Runs a SELECT, ASK, CONSTRUCT or DESCRIBE.

        Args:
            sparql (str): The query.
            reasoner (Reasoner, optional): What predicts. It must read the same
                graph and split. (default: nothing is predicted)
            top (int, optional): The most rows to return. Predicted rows fill
                what the known ones leave. (default: no limit)
            predicted (int, optional): How many predicted rows may follow the
                known ones. With any, an ASK gets a probability and a COUNT its
                expected value. (default: up to ten that fit the query's LIMIT
                and have a probability of at least 0.01)
            min_probability (float, optional): Instead, runs any query on the
                stated facts and those that are at least so likely.
            explain (bool, optional): Whether to add the facts behind each row,
                and the reasons for predicted ones. (default: :obj:`False`)
            timeout (float, optional): After so many seconds, the work stops
                with a :class:`TimeoutError`. (default: :obj:`60`)
            max_rows (int, optional): A larger result is an error.
                (default: :obj:`1_000_000`)
        """
        _check_options(reasoner, top, predicted, min_probability, explain)
        limits = Limits(timeout, max_rows)
        query = PreparedQuery(sparql, self._terms, self._store, limits)
        result = query.run()
        result.hints = list(dict.fromkeys(query.hints))
        result.is_explained = explain
        if query.outline.select and counted_by(query.outline.select):
            result.expected = math.nan
        if _is_empty(result):
            result.hints += unmatched(query, self.graph, self.split)
        if reasoner is None:
            result.cut(top)
            self._explain(result, query)
        elif min_probability is None:
            result.cut(top)
            result.asks_predictions = reasoner.predicts and predicted != 0
            self._add(
                result, query, reasoner, _room(query, result, top, predicted)
            )
        else:
            self._add(result, query, reasoner, _Room(0, 0.0))
            with self.alone(limits):
                facts = self._facts_of(reasoner)
                result.hints += facts.doubts([])
                triples = likely_triples(query, facts, min_probability)
            result = with_likely(result, query, triples, min_probability)
            result.cut(top)
        return result

    def start(self, count: int) -> None:
        r"""Has so many processes ready, each with the whole graph. Of a
        large graph, they load only the relations that are asked for."""
        if sum(map(len, self.graph.facts.values())) <= _MAX_PRELOADED:
            self._store.start(count)

    def close(self) -> None:
        r"""Ends the idle processes. A later query starts a new one."""
        self._store.close()

    def alone(self, limits: Limits) -> AbstractContextManager[None]:
        r"""Gives one thread the models, which keep tables between calls."""
        limits.left()
        return limits.job.holding(self._lock, limits.left)

    def _add(
        self,
        result: Result,
        query: PreparedQuery,
        reasoner: ReasonerLike,
        room: _Room,
    ) -> None:
        r"""Adds explanations and predictions. The query's structure decides
        which search runs: a reasoner walks a tree of one variable, and any
        other query is left to the search over its join tree."""
        if reasoner.predicts and reasoner.probabilities is None:
            result.score_name = 'score'
        tree = None
        if room.size > 0 or result.is_explained or not reasoner.follows_facts:
            tree = _tree_of(query, reasoner)
        if tree is None:
            self._explain(result, query)
        elif room.size == 0:
            with self.alone(query.limits):
                add_tree_rows(result, query, tree, reasoner, *room)
        try:
            if result.asks_predictions:
                with self.alone(query.limits):
                    self._predict(result, query, tree, reasoner, room)
        except TimeoutError:
            result.note += '. Nothing is predicted, since the time ran out'
        except NoPrediction as cause:
            result.note += f'. Nothing is predicted, since {cause}'

    def _predict(
        self,
        result: Result,
        query: PreparedQuery,
        tree: TreeQuery | None,
        reasoner: ReasonerLike,
        room: _Room,
    ) -> None:
        is_list = result.form == 'SELECT' and result.expected is None
        if is_list and room.size == 0:
            raise NoPrediction('the known rows fill the limit')
        if tree is None:
            predictions = Predictions(query, self._facts_of(reasoner))
            result.mode = predictions.add_to(result, *room)
        else:
            add_tree_rows(result, query, tree, reasoner, *room)
            result.mode = 'ranked'
        result.note = _NOTES[result.mode]
        is_estimated = result.predicted or result.mode == 'expected'
        if is_estimated and reasoner.probabilities is not None:
            rows = sorted(result.predicted)
            steps = [step for at in rows for step in result.steps[at]]
            result.hints += self._facts_of(reasoner).doubts(steps)

    def _explain(self, result: Result, query: PreparedQuery) -> None:
        if result.is_explained and not _is_empty(result):
            explain_known(result, query)

    def _facts_of(self, reasoner: ReasonerLike) -> RelationFacts:
        if (probabilities := reasoner.probabilities) is None:
            raise NoPrediction('there is no predictor')
        if (
            self._facts is None
            or self._facts.probabilities is not probabilities
        ):
            self._facts = RelationFacts(probabilities)
        return self._facts


def _check_options(
    reasoner: ReasonerLike | None,
    top: int | None,
    predicted: int | None,
    min_probability: float | None,
    explain: bool,
) -> None:
    if top is not None and top < 0:
        raise ValueError(f"'top' cannot be negative (got {top})")
    if predicted is not None and not 0 <= predicted <= MAX_PREDICTED:
        raise ValueError(
            f"'predicted' must lie between 0 and {MAX_PREDICTED:,} (got "
            f'{predicted})'
        )
    if predicted and reasoner is not None and not reasoner.predicts:
        raise ValueError("The 'exact' reasoner predicts no rows")
    if min_probability is not None:
        if not 0 < min_probability <= 1:
            raise ValueError(
                f"'min_probability' must lie above 0 and up to 1 (got "
                f'{min_probability})'
            )
        if reasoner is None or reasoner.probabilities is None:
            raise ValueError(
                "Only the 'graph' reasoner with a predictor takes "
                "'min_probability'"
            )
    if explain and reasoner is not None and not reasoner.follows_facts:
        raise ValueError(
            "Only the 'graph' and 'exact' reasoners follow chains of facts, "
            'so only they can explain'
        )


def _is_empty(result: Result) -> bool:
    r"""Whether the stated facts give no row, a no, or a count of nothing."""
    if result.form == 'ASK' or result.expected is not None:
        return not any(result.value(row[0]) for row in result.rows)
    return not result.rows


def _room(
    query: PreparedQuery,
    result: Result,
    top: int | None,
    predicted: int | None,
) -> _Room:
    r"""Rows that may beat those of a sorted LIMIT go beyond it, but only if a
    number of rows is asked for."""
    is_asked = top is not None or predicted is not None
    counts = [MAX_PREDICTED if is_asked else USUAL_COUNT]
    if not result.asks_predictions:
        counts.append(0)
    if predicted is not None:
        counts.append(predicted)
    if top is not None:
        counts.append(top - result.num_known)
    select = query.outline.select
    if select is not None and select.limit is not None:
        goes_beyond = select.order and is_asked and select.limit > 0
        if not goes_beyond:
            counts.append(select.limit - result.num_known)
    return _Room(max(0, min(counts)), 0.0 if is_asked else USUAL_FLOOR)


def _tree_of(query: PreparedQuery, reasoner: ReasonerLike) -> TreeQuery | None:
    if isinstance(query.tree, TreeQuery):
        return query.tree
    if not reasoner.follows_facts:
        raise query.tree  # A model alone can score nothing else.
    return None
