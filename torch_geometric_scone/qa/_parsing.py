r"""Answers a question by running the query that the parser reads in it."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jobs import Limits
from ..engine import Result
from ..runs import Run
from ..sparql import Outline
from ._answerer import Answerer, Outcome, Reply
from ._expected import ExpectedRows, expected_for
from ._questions import Question
from ._refusals import Refusals
from ._settings import QUERY_REASONERS, Settings
from .parser import (
    COUNT,
    ENTITIES,
    Knowledge,
    Parser,
    Table,
)
from .text import TextEncoder, Unanswerable

_VECTORS = 'vectors'


class ParsingAnswerer(Answerer):
    def __init__(self, run: Run, settings: Settings, parser: Parser) -> None:
        super().__init__(run, settings, parser.labels.encoder)
        self._parser = parser

    def _take_new_graph(self) -> None:
        self._parser = Parser(
            self.run.graph, self._encoder, self._parser.knowledge
        )

    def _reply(
        self,
        question: Question,
        reasoner: str | None,
        reading: int | None,
        limits: Limits,
        options: dict[str, Any],
    ) -> Reply:
        reasoner = self._chosen(reasoner, QUERY_REASONERS)
        table, about = self._parser.understand(
            question.text, question.topics, limits.left, reading
        )
        if about['declined']:
            result = self._without_rows(table, about['sparql'])
            result.is_explained = options['explain']
        else:
            result = self._run_sparql(
                about['sparql'], reasoner, limits, **options
            )
        result.hints = about.pop('hints') + result.hints
        return Reply(result, about)

    def _without_rows(self, table: Table, sparql: str) -> Result:
        r"""Returns the columns that a query gives, without running it."""
        select = Outline(sparql).select
        names = [name[1:] for name in select.variables] if select else []
        # A list of entities may end in the value that selected them.
        entities = [
            name
            for name, (at, aggregate) in zip(
                names, table.columns, strict=False
            )
            if not (aggregate or table.variables[at].is_value)
        ]
        return Result(
            'SELECT',
            names or ['answer'],
            [],
            self._graph.terms,
            entities,
            note='The question was declined',
            expected=math.nan if table.form == COUNT else None,
        )

    def _outcomes(
        self,
        questions: Sequence[Question],
        reasoner: str | None,
        reports: bool = True,
    ) -> Iterator[Outcome]:
        predicts = self._chosen(reasoner, QUERY_REASONERS) == 'graph'
        refusals = Refusals()
        for question in questions:
            try:
                yield self._outcome(question, predicts)
            except (TimeoutError, ValueError) as error:
                cause = getattr(error, 'cause', 'is too large to run')
                refusals.add(question, cause)
        if reports:
            refusals.report('counts as a miss')

    def _outcome(self, question: Question, predicts: bool) -> Outcome:
        limits = Limits()
        _, about = self._parser.understand(
            question.text, question.topics, limits.left
        )
        expected = expected_for(question, self.run.graph)
        known = _columns(self._run_sparql(about['sparql'], 'exact', limits))
        is_exact = expected.compare_table(known) == (1, 1)
        if about['declined']:
            return Outcome(is_exact=is_exact, is_declined=True, has_rows=False)
        if isinstance(expected, ExpectedRows):
            return Outcome(is_exact, is_exact, is_exact, False, bool(known[0]))
        columns = known
        if predicts and not known[0]:
            columns = _columns(
                self._run_sparql(about['sparql'], 'graph', limits, predicted=1)
            )
        precision, recall = expected.compare_table(columns)
        f1 = 2 * precision * recall / (precision + recall or 1)
        is_hit = any(
            cell in expected for cells in columns for cell in cells[:1]
        )
        return Outcome(is_hit, f1, is_exact, False, bool(known[0]))

    def _reached(self, text: str, topics: Sequence[int]) -> list[np.ndarray]:
        r"""The entities that each reading gives, the best reading first."""
        with suppress(Unanswerable):
            parse = self._parser.parse(
                text, [self.run.graph.entities[e] for e in topics]
            )
            return [
                r.rows[:, 0].astype(int)
                for r in parse.readings
                if r.table.form == ENTITIES
            ]
        return []

    def _saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        known = self._encoder.remembered()
        texts = [text for text in self._parser.texts() if text in known]
        tensors = {
            f'encoder.{k}': v
            for k, v in self._encoder.model.state_dict().items()
        }
        knowledge = dataclasses.asdict(self._parser.knowledge)
        return {'knowledge': knowledge, 'texts': texts}, tensors | {
            _VECTORS: self._encoder.vectors(texts)
        }

    @staticmethod
    def restored(
        run: Run,
        settings: Settings,
        encoder: TextEncoder,
        saved: dict[str, Any],
        tensors: dict[str, Tensor],
    ) -> 'ParsingAnswerer':
        vectors = zip(saved['texts'], tensors.pop(_VECTORS), strict=True)
        torch.nn.ModuleDict({'encoder': encoder.model}).load_state_dict(
            tensors
        )
        encoder.remembered().update(vectors)
        parser = Parser(run.graph, encoder, Knowledge(**saved['knowledge']))
        return ParsingAnswerer(run, settings, parser)


def _columns(result: Result) -> list[list[Any]]:
    return [
        [result.value(row[at]) for row in result.rows]
        for at in range(len(result.variables))
    ]
