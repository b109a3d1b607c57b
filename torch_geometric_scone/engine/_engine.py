import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..graph import KnowledgeGraph, check_split
from ..prediction import Predictor, Probabilities, checked_top, named
from ..query import BOOLEAN
from ..sparql import Outline
from ._facts import Facts
from ._known_rows import explain_known, unmatched
from ._limits import MAX_ROWS, SECONDS, Limits
from ._names import Lexicon, Resolver
from ._pattern import NoTree
from ._predictions import Predictions, Proof
from ._result import Result
from ._store import Row, Rows, Store

MAX_PREDICTED = 10_000
_MAX_NAMED = 20


class SparqlEngine:
    r"""Answers any SPARQL 1.1 query as a triple store does, and can add what
    the graph is missing. :meth:`Run.sparql` uses one.

    Oxigraph runs the queries in processes of its own, which hold a copy of the
    graph. Threads may share an engine.

    Args:
        graph (KnowledgeGraph): The graph, which must not change afterwards.
        predictor (Predictor, optional): What gives facts their probabilities.
        split (str, optional): The last split whose facts count as stated.
            (default: :obj:`"test"`)

    Examples:
        >>> graph = KnowledgeGraph.from_triples([('Bern', 'in', 'Europe')])
        >>> result = SparqlEngine(graph).query('SELECT * { ?x ?r :Europe }')
        >>> result.to_frame()[['x', 'r', 'known']]
              x   r  known
        0  Bern  in   True
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        predictor: Predictor | None = None,
        split: str = 'test',
    ) -> None:
        check_split(split)
        self.graph, self.predictor, self.split = graph, predictor, split
        self._lexicon = Lexicon(graph)
        self._store = Store(self._lexicon.terms.lines(split))
        self._facts: tuple[float | None, Facts] | None = None
        # The predictor keeps tables between calls, so one thread has it.
        self._lock = threading.RLock()

    def query(
        self,
        sparql: str,
        *,
        predicted: int = 0,
        min_probability: float | None = None,
        explain: bool = False,
        missing: float | None = None,
        timeout: float = SECONDS,
        max_rows: int = MAX_ROWS,
    ) -> Result:
        r"""Runs a SELECT, ASK, CONSTRUCT or DESCRIBE.

        Args:
            sparql (str): The query.
            predicted (int, optional): How many predicted rows may follow the
                known ones. With any, an ASK gets a probability and a COUNT its
                expected value. Only a tree gets these. (default: :obj:`0`)
            min_probability (float, optional): Instead, runs any query on the
                stated facts and those that are at least so likely.
            explain (bool, optional): Whether to add the facts behind each row,
                and the reasons for predicted ones. (default: :obj:`False`)
            missing (float, optional): The share of the true facts that the
                graph is assumed to lack. (default: the predictor's)
            timeout (float, optional): After so many seconds, the work stops
                with a :class:`TimeoutError`. (default: :obj:`60`)
            max_rows (int, optional): A larger result is an error.
                (default: :obj:`1_000_000`)
        """
        if not 0 <= predicted <= MAX_PREDICTED:
            raise ValueError(
                f"'predicted' must lie between 0 and {MAX_PREDICTED:,} (got "
                f'{predicted})'
            )
        if min_probability is not None and not 0 < min_probability <= 1:
            raise ValueError(
                f"'min_probability' must lie above 0 and up to 1 (got "
                f'{min_probability})'
            )
        limits, outline = Limits(timeout, max_rows), Outline(sparql)
        found = Resolver(self._lexicon, outline).resolve()
        result = self._run(outline, limits)
        result.hints, result._is_explained = found, explain
        is_denied = result.rows == [_boolean(False)] and outline.form == 'ASK'
        if is_denied or not result.rows:
            result.hints += unmatched(outline, self._lexicon, self.split)
        if explain and not is_denied:
            explain_known(result, outline, self._store, limits)
        if min_probability is not None:
            return self._with_likely(
                result, outline, min_probability, missing, limits
            )
        if predicted > 0:
            num_known, note = len(result.rows), result.note
            try:
                with self._predicting(missing, limits) as facts:
                    own = Predictions(
                        outline, self._lexicon, facts, self._store, limits
                    )
                    self._predict(result, own, predicted, is_denied)
            except TimeoutError:
                del result.rows[num_known:]
                for at in result._chances:
                    result._steps.pop(at, None)
                result._chances, result._expected = {}, None
                result.mode, result.note = (
                    'stated',
                    f'{note}. Nothing is predicted, since the time ran out',
                )
            except NoTree as cause:
                result.note += f'. Nothing is predicted, since {cause}'
                if self.predictor is not None:
                    result.note += (
                        '; --min-probability adds likely facts to any query'
                    )
        return result

    def close(self) -> None:
        r"""Ends the idle processes. A later query starts a new one."""
        self._store.close()

    def _run(
        self, outline: Outline, limits: Limits, likely: bytes = b''
    ) -> Result:
        answer = self._store.ask(outline, limits, likely)
        if not isinstance(answer, Rows):
            return Result('ASK', ['answer'], [_boolean(answer)], self._lexicon)
        if answer.variables is None:
            names = ['subject', 'predicate', 'object']
            return Result(
                outline.form or 'CONSTRUCT', names, answer.rows, self._lexicon
            )
        names, rows = answer.variables, answer.rows
        if outline.head[-1:] and outline.head[-1].key == '*':
            # Oxigraph sorts the variables, and people expect their own order.
            typed = dict.fromkeys(
                t.text[1:] for t in outline.tokens if t.kind == 'variable'
            )
            order = [names.index(name) for name in typed if name in names]
            names, rows = (
                [names[i] for i in order],
                [tuple([row[i] for i in order]) for row in rows],
            )
        return Result('SELECT', names, rows, self._lexicon)

    @contextmanager
    def _alone(self, limits: Limits) -> Iterator[None]:
        while not self._lock.acquire(timeout=limits.left()):
            pass
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _predicting(
        self, missing: float | None, limits: Limits
    ) -> Iterator[Facts]:
        if self.predictor is None:
            raise NoTree('there is no predictor')
        with self._alone(limits):
            if self._facts is None or self._facts[0] != missing:
                own = Probabilities(
                    self.predictor, self.graph, self.split, missing
                )
                self._facts = missing, Facts(own)
            yield self._facts[1]

    def _predict(
        self,
        result: Result,
        predictions: Predictions,
        count: int,
        is_denied: bool,
    ) -> None:
        missing: Proof = {}

        def add(at: int, probability: float, proof: Proof) -> None:
            missing.update({f: p for f, p in proof.items() if p < 1})
            result._chances[at] = probability
            result._steps[at] = self._steps(
                proof, predictions, result._is_explained
            )

        if result.form == 'ASK':
            if is_denied:
                add(0, *predictions.chance()[1:])
            result.mode = 'probability'
            result.note = (
                'The answer is that of the stated facts, and the probability '
                'is that of a yes once the missing facts are added'
            )
        elif result.form != 'SELECT':
            raise NoTree(f'it is a {result.form}')
        elif predictions.is_count:
            known = int(result.rows[0][0].split('"')[1])
            result.mode, result._expected = (
                'expected',
                max(known, predictions.count()),
            )
            result.note = (
                'The count is that of the stated facts, and the expected one '
                'allows for the missing facts'
            )
        else:
            for found in predictions.rows(
                result.variables, result.rows, count
            ):
                add(len(result.rows), found.probability, found.proof)
                result.rows.append(found.row)
            result.mode = 'ranked'
            result.note = (
                'Known rows come first, and the likeliest predicted rows '
                'follow'
            )
        result.hints += predictions.hints + predictions.facts.doubts(missing)

    def _steps(
        self, proof: Proof, predictions: Predictions, explain: bool
    ) -> list[dict[str, Any]]:
        steps = []
        for fact, chance in proof.items():
            status = 'stated' if chance == 1 else 'predicted'
            steps.append(
                named(self.graph, *fact) | {'status': status, 'score': chance}
            )
            if explain and chance < 1:
                predictions.limits.left()
                steps[-1] |= predictions.facts.probabilities.reason(*fact)
        return steps

    def _with_likely(
        self,
        stated: Result,
        outline: Outline,
        floor: float,
        missing: float | None,
        limits: Limits,
    ) -> Result:
        if self.predictor is None:
            raise ValueError(
                "There is no predictor, so 'min_probability' has no facts to "
                'add'
            )
        lexicon, terms = (
            self._lexicon,
            {token.text for token in outline.tokens},
        )
        paths = [
            t
            for part in outline.parts
            for own in part.triples
            for t in own.path
        ]
        is_open = outline.where is None or outline.form == 'DESCRIBE'
        is_open |= any(t.kind == 'variable' or t.key == '!' for t in paths)
        relations = [
            r for t, r in lexicon.relation_ids.items() if is_open or t in terms
        ]
        entities = sorted(
            lexicon.terms.entity_ids[t]
            for t in terms
            if t in lexicon.terms.entity_ids
        )
        with self._predicting(missing, limits) as facts:
            stated.hints += facts.doubts({})
            likely = facts.at_least(
                floor, relations, entities[:_MAX_NAMED], limits
            )
        lines = ''.join(lexicon.terms.fact_lines(likely))
        result = self._run(outline, limits, lines.encode(errors='replace'))
        left = Counter(self._without_limit(stated, outline, limits))
        steps = {stated.rows[i]: own for i, own in stated._steps.items()}
        for at, row in enumerate(result.rows):
            left[row] -= 1
            if left[row] < 0:
                result._chances[at] = math.nan
            elif row in steps:
                result._steps[at] = steps[row]
        result.mode, result.hints = 'threshold', stated.hints
        result._is_explained = stated._is_explained
        result.note = (
            f'These are the answers on the stated facts and on '
            f'{len(likely):,} '
            f'predicted facts with a probability of at least {floor:g}'
        )
        return result

    def _without_limit(
        self, stated: Result, outline: Outline, limits: Limits
    ) -> list[Row]:
        r"""Likely facts can move a stated row across a LIMIT or an OFFSET."""
        tail = outline.tail
        cut = [
            t
            for pair in zip(tail, tail[1:], strict=False)
            if pair[0].key in ('LIMIT', 'OFFSET')
            for t in pair
        ]
        if not cut or stated.form != 'SELECT':
            return stated.rows
        for token in cut:
            token.text = ''
        try:
            return self._run(outline, limits).rows
        except ValueError:  # There are too many.
            return stated.rows


def usual_predicted(top: int | None) -> int:
    r"""How many predicted rows a table of ``top`` rows has room for."""
    return min(checked_top(10 if top is None else top), MAX_PREDICTED)


def _boolean(value: bool) -> tuple[str]:
    return (f'"{str(value).lower()}"^^<{BOOLEAN}>',)
