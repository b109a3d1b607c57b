r"""What the server offers, whichever protocol asks."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from .. import prediction
from .._frames import records
from .._jobs import Limits, current_job
from ..engine import Result, SparqlEngine
from ..runs import PREDICTOR, RECORD, WEIGHTS, Record, current, load_run
from . import _overview
from ._answerer import ANSWERER, LazyAnswerer
from ._audit import BackgroundAudit
from ._examples import example_questions
from ._search import NameSearch
from ._types import Json

_NO_PREDICTOR = (
    'This run has not been trained to give probabilities, so it has the '
    'stated facts alone'
)


class Revision:
    r"""A run as it was loaded. Requests that began with it end with it."""

    def __init__(
        self,
        folder: Path,
        device: torch.device | str,
        timeout: float,
        max_rows: int,
        workers: int,
    ) -> None:
        self._stamp = _stamp(folder)
        self.run = load_run(folder, device)
        record = Record.read(folder)
        self._first_graph = [*record.earlier, record.graph][0]
        self.timeout, self.max_rows = timeout, max_rows
        self.engine = SparqlEngine.of(self.run.graph)
        self._answerer = LazyAnswerer(self.run)
        self._audit = BackgroundAudit(self.run)
        self._examples: list[str] | None = None
        self._search: NameSearch | None = None
        self._search_lock = threading.Lock()
        self._warm_up(workers)

    def is_outdated(self) -> bool:
        return _stamp(self.run.folder) != self._stamp

    def close(self) -> None:
        self._audit.stop()
        self.engine.close()

    def _warm_up(self, workers: int) -> None:
        r"""Starts the engines and loads the kernels, which would otherwise
        take a request's time."""
        self.engine.start(workers)
        count = int(self.run.model is not None)
        for relation in self._schema['relations'][:1]:
            self.run.sparql(
                relation['query'],
                predicted=count,
                explain=True,
                timeout=1e6,
                max_rows=2**40,
            )

    def sparql(self, text: str, **options: Any) -> Result:
        needs = options.get('min_probability'), options.get('missing')
        if (options.get('predicted') and self.run.model is None) or (
            needs != (None, None) and self.run.predictor is None
        ):
            raise ValueError(_NO_PREDICTOR)
        return self.run.sparql(
            text, timeout=self.timeout, max_rows=self.max_rows, **options
        )

    @cached_property
    def _schema(self) -> Json:
        return _overview.schema(self.run.graph)

    def schema(self) -> Json:
        run = self.run
        return self._schema | {
            'name': run.folder.resolve().name,
            **(
                prediction.assumptions(run.probabilities())
                if run.predictor
                else {'missing': None}
            ),
            'first_graph': self._first_graph,
            'takes_questions': self._answerer.is_available(),
        }

    def names(self, text: str, top: int) -> list[Json]:
        with current_job().loading_alone(self._search_lock):
            self._search = self._search or NameSearch(self.run.graph)
        found = self._search.nearest(text, top)
        return [_overview.classed(self.run.graph, index) for index in found]

    def values(self, text: str, top: int) -> list[Json]:
        return _overview.values_with(self.run.graph, text, top)

    def neighbours(self, *arguments: Any) -> list[Json]:
        return _overview.neighbours(self.run.graph, *arguments)

    def statuses(self, facts: Sequence[Sequence[str]]) -> list[str]:
        return _overview.statuses(self.run.graph, facts)

    def entity(self, name: str) -> Json:
        found = _overview.entity(self.run.graph, self._name_of(name))
        if self.run.predictor is None:
            return found | {'missing': {'facts': [], 'warnings': []}}
        return found | {
            'missing': self.complete(None, found['name'], 10, 0.01)
        }

    def _name_of(self, text: str, is_relation: bool = False) -> str:
        return _overview.name_of(self.run.graph, text, is_relation)

    def complete(
        self,
        relation: str | None,
        entity: str | None,
        top: int,
        floor: float | None,
    ) -> Json:
        relation = relation and self._name_of(relation, True)
        entity = entity and self._name_of(entity)
        with self._model() as limits:
            probabilities = self._probabilities()
            return self._facts(
                *prediction.complete(
                    probabilities, relation, entity, top, floor, limits.left
                )
            )

    def score(self, facts: Sequence[Sequence[str]]) -> Json:
        with self._model() as limits:
            name = self._name_of
            triples = [
                (name(head), name(relation, True), name(tail))
                for head, relation, tail in facts
            ]
            return self._facts(
                *prediction.score(self._probabilities(), triples, limits.left)
            )

    def _probabilities(self) -> prediction.Probabilities:
        if self.run.predictor is None:
            raise ValueError(_NO_PREDICTOR)
        return self.run.probabilities()

    def audit(self, relation: str | None, top: int) -> Json | None:
        r"""There is no reply until the audit is done."""
        if relation is not None:
            self.run.graph.relation_id(relation)
        if not self._audit.is_done():
            return None
        return self._facts(self.run.audit(relation=relation, top=top), [])

    def ask(
        self, question: str, top: int | None, reading: int | None = None
    ) -> Json:
        reply = self.reply(question, top, explain=True, reading=reading)
        return self.table(reply.result) | reply.about

    def examples(self) -> list[str]:
        r"""Questions that the run answers with a row."""
        if self._examples is None:
            self._answerer.load()
            found: list[str] = []
            job = current_job()
            for texts in example_questions(self.run.graph, self._schema):
                in_time = (t for t in texts if job.seconds < self.timeout / 3)
                found += itertools.islice(
                    filter(self._is_answered, in_time), 1
                )
            job.check()
            self._examples = found
        return self._examples

    def _is_answered(self, question: str) -> bool:
        try:
            return self.reply(question, 1, predicted=0).result.num_known > 0
        except (TimeoutError, ValueError):
            return False

    def reply(self, question: str, top: int | None, **options: Any) -> Any:
        answerer = self._answerer.load()
        from ..qa import Question

        with self._model() as limits:
            return answerer.reply(
                Question(question), top, limits=limits, **options
            )

    def table(self, result: Result) -> Json:
        r"""A result, with the labels of all entities that it names."""
        table = result.to_dict()
        keys = map(result.column_name, ('explanation', 'predicted_facts'))
        facts = [
            f for k in keys for row in table['rows'] for f in row.get(k, ())
        ]
        return table | {'labels': result.labels() | self.labels(facts)}

    def labels(self, facts: Sequence[Json]) -> dict[str, str]:
        r"""Those of the entities that some facts and their reasons name."""
        supports = [f for fact in facts for f in fact.get('support') or ()]
        supports += [f['expected'] for f in facts if f.get('expected')]
        names = {
            fact.get(end)
            for fact in (*facts, *supports)
            for end in ('head', 'tail', 'entity')
        }
        labels = self.run.graph.labels
        return {name: labels[name] for name in names if name in labels}

    def _facts(self, table: pd.DataFrame, warnings: list[str]) -> Json:
        facts = records(table)
        return {
            'facts': facts,
            'warnings': warnings,
            'labels': self.labels(facts),
        }

    @contextmanager
    def _model(self) -> Iterator[Limits]:
        r"""The models keep tables between calls, so one thread has them."""
        limits = Limits(self.timeout, self.max_rows)
        with self.engine.alone(limits), torch.no_grad():
            yield limits


def _stamp(folder: Path) -> list[object]:
    r"""Changes when a run is updated, trained on, or made anew in place."""
    files = current(folder)
    paths = [files / name for name in (RECORD, WEIGHTS, PREDICTOR)]
    stamp: list[object] = [files]
    for path in (*paths, folder / ANSWERER):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamp.append((status.st_ino, status.st_mtime_ns, status.st_size))
    return stamp
