import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from torch import Tensor

from .._jobs import Limits
from ..engine import Result
from ..runs import Run
from ._lines import as_names
from ._questions import Question
from ._settings import Settings
from .text import TextEncoder

STOPPED = 'The training of this answerer was stopped before its end'


class Outcome(NamedTuple):
    r"""How a question with given answers fared. For one that was declined,
    ``is_exact`` is about the reading that would have been run."""

    is_hit: bool = False
    f1: float = 0.0
    is_exact: bool = False
    is_declined: bool = False
    has_rows: bool = True


class Reply(NamedTuple):
    r"""A question's rows, and a description of how it was read."""

    result: Result
    about: dict[str, Any]


class Answerer(ABC):
    r"""Answers questions in natural language about a run's graph.

    :func:`train` and :func:`load` return one.

    Attributes:
        run (Run): The run.
        settings (Settings): How this was built and trained.
    """

    def __init__(
        self, run: Run, settings: Settings, encoder: TextEncoder
    ) -> None:
        self.run, self.settings, self._encoder = run, settings, encoder
        self._graph = run.graph
        # If training ended early, every answer carries this warning.
        self._shortfall = ''

    def ask(
        self,
        question: str,
        top: int | None = None,
        *,
        predicted: int | None = None,
        topics: Sequence[str] = (),
        reasoner: str | None = None,
        explain: bool = False,
        reading: int | None = None,
    ) -> pd.DataFrame:
        r"""Returns the table of the SPARQL that the question means, as
        :meth:`~torch_geometric_scone.runs.Run.query` gives it.

        Entities are in :obj:`x`, and their values in :obj:`value`. A
        :obj:`count`, a :obj:`sum`, a :obj:`mean`, or the :obj:`answer` to a
        question of yes or no is one row. The further columns of a table are
        named after the graph's labels.

        :obj:`attrs` also has :obj:`"topics"`, the :obj:`entity` that each
        :obj:`mention` was linked to, and :obj:`"sparql"`, the query of the
        reading, if any. The parser adds its :obj:`"reading"` in English, its
        :obj:`"confidence"`, the :obj:`"form"` of the answer, and
        :obj:`"alternatives"`, the other readings with their :obj:`number`.

        If the parser may have misread the question, :obj:`"declined"` is
        true and the table has no rows. It then warns, :obj:`"warnings"` says
        why, and :obj:`"alternatives"` has all its readings.

        Args:
            question (str): The question. Square brackets may mark its topics.
            top, predicted (int, optional): As in
                :meth:`~torch_geometric_scone.engine.SparqlEngine.query`.
            topics ([str], optional): The names of its topics. (default: those
                found in the question)
            reasoner (str, optional): One of :obj:`settings.reasoners`,
                :obj:`"graph"`, :obj:`"exact"`, or a trained network, also with
                :obj:`"+sort"`. (default: the first trained)
            explain (bool, optional): Whether to add :obj:`explanation`.
                (default: :obj:`False`)
            reading (int, optional): The number of one of the parser's
                readings, which is then run however unlikely it is.
        """
        if not isinstance(question, str):
            raise TypeError(f'Expected a question as text (got {question!r})')
        result, about = self.reply(
            Question(question, (), as_names(topics)),
            top,
            predicted=predicted,
            reasoner=reasoner,
            explain=explain,
            reading=reading,
        )
        for text in about['warnings']:
            warnings.warn(text, stacklevel=2)
        table = result.to_frame()
        table.attrs |= about
        return table

    def reply(
        self,
        question: Question,
        top: int | None = None,
        *,
        predicted: int | None = None,
        reasoner: str | None = None,
        explain: bool = False,
        reading: int | None = None,
        limits: Limits | None = None,
    ) -> Reply:
        r"""Like :meth:`ask`, for a program that shows the warnings itself."""
        if min(top or 0, predicted or 0) < 0:
            raise ValueError("'top' and 'predicted' cannot be negative")
        self._follow_run()
        options = {'top': top, 'predicted': predicted, 'explain': explain}
        reply = self._reply(
            question, reasoner, reading, limits or Limits(), options
        )
        if self._shortfall:
            reply.about['warnings'].append(self._shortfall)
        return reply

    def _run_sparql(
        self, sparql: str, reasoner: str, limits: Limits, **options: Any
    ) -> Result:
        return self.run.sparql(
            sparql,
            reasoner=reasoner,
            timeout=limits.left(),
            max_rows=limits.max_rows,
            **options,
        )

    def _follow_run(self) -> None:
        r"""Takes up the run's graph if an update has replaced it."""
        if self.run.graph is not self._graph:
            self._take_new_graph()
            self._graph = self.run.graph

    def _chosen(self, reasoner: str | None, names: Iterable[str]) -> str:
        name = reasoner or self.settings.reasoners[0]
        if name not in names:
            raise ValueError(
                f'This answerer has the reasoners {", ".join(names)}, and '
                f'not {name!r}'
            )
        return name

    @abstractmethod
    def _reply(
        self,
        question: Question,
        reasoner: str | None,
        reading: int | None,
        limits: Limits,
        options: dict[str, Any],
    ) -> Reply:
        r"""``options`` are ``top``, ``predicted`` and ``explain``."""

    @abstractmethod
    def _outcomes(
        self, questions: Sequence[Question], reasoner: str | None
    ) -> Iterator[Outcome]:
        r"""Leaves out the questions that are refused."""

    @abstractmethod
    def _take_new_graph(self) -> None: ...

    @abstractmethod
    def _saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        r"""Returns the subclass's part of the description, and all tensors."""

    def __repr__(self) -> str:
        return (
            f'Answerer({str(self.run.folder)!r}, '
            f'retriever={self.settings.retriever!r}, '
            f'reasoner={self.settings.reasoners[0]!r})'
        )
