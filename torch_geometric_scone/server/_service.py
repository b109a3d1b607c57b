r"""What the server offers, whichever protocol asks."""

import asyncio
import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch

from .. import prediction
from .._frames import records
from ..engine import Limits, Result, SparqlEngine
from ..runs import current, load_run
from . import _overview

Reply = TypeVar('Reply')
Json = dict[str, Any]

_WAITING_PER_WORKER = 16


class Busy(Exception):
    pass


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
        self.path, self.run = current(folder), load_run(folder, device)
        self.timeout, self.max_rows = timeout, max_rows
        self.engine = SparqlEngine.of(self.run.graph)
        self._answerer: Any = None
        self._warm_up(workers)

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
            'takes_questions': run.model is None
            or (run.folder / 'qa/default.safetensors').exists(),
        }

    def names(self, text: str, top: int) -> list[Json]:
        return _overview.names(self.run.graph, text, top)

    def entity(self, name: str) -> Json:
        found = _overview.entity(self.run.graph, name)
        if self.run.predictor is None:
            return found | {'missing': {'facts': [], 'warnings': []}}
        return found | {
            'missing': self.complete(None, found['name'], 10, 0.01)
        }

    def complete(
        self,
        relation: str | None,
        entity: str | None,
        top: int,
        floor: float | None,
    ) -> Json:
        with self._model() as limits:
            probabilities = self.run.probabilities()
            return self._facts(
                *prediction.complete(
                    probabilities, relation, entity, top, floor, limits.left
                )
            )

    def score(self, facts: Sequence[Sequence[str]]) -> Json:
        with self._model():
            probabilities = self.run.probabilities()
            return self._facts(
                *prediction.score(probabilities, [tuple(f) for f in facts])
            )

    def ask(
        self, question: str, top: int | None, reading: int | None = None
    ) -> Json:
        from .. import qa  # Late, since it needs another extra.

        with self._model():
            if self._answerer is None:
                self._answerer = qa.load(self.run)
            # The time of loading is not counted.
            limits = Limits(self.timeout, self.max_rows)
            reply = self._answerer.reply(
                qa.Question(question),
                top,
                explain=True,
                reading=reading,
                limits=limits,
            )
        return self.table(reply.result) | reply.about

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


class Service:
    r"""Runs a few jobs at a time on the run's latest revision."""

    def __init__(
        self,
        folder: Path,
        device: torch.device | str,
        timeout: float,
        max_rows: int,
        workers: int,
    ) -> None:
        if workers < 1:
            raise ValueError(f"'workers' must be positive (got {workers})")
        Limits(timeout, max_rows)
        self._arguments = folder, device, timeout, max_rows, workers
        self._revision = Revision(*self._arguments)
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(workers)
        self._room = threading.Semaphore(workers * (1 + _WAITING_PER_WORKER))

    async def __call__(self, job: Callable[[Revision], Reply]) -> Reply:
        if not self._room.acquire(blocking=False):
            raise Busy('The server has too many requests. Try again shortly')
        future = self._pool.submit(lambda: job(self._latest()))
        future.add_done_callback(lambda _: self._room.release())
        return await asyncio.wrap_future(future)

    def _latest(self) -> Revision:
        with self._lock:
            if current(self._arguments[0]) != self._revision.path:
                self._revision.engine.close()
                self._revision = Revision(*self._arguments)
                gc.collect()
            return self._revision

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._revision.engine.close()
