from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from ..query import to_tree
from ..reasoning import answer_table, hints
from ..runs import Run
from ._lines import as_names
from ._questions import Question
from ._settings import NUMBER_REASONERS
from .numbers import LearnedReasoning, SortedReasoning
from .retrieval import (
    CHUNK,
    LinkedQuestion,
    NetworkReasoning,
    QueryReasoning,
    Ranking,
    Reasoning,
    Retrieval,
    as_read,
    renumbered,
    resolve,
)
from .text import Linker


class Answerer:
    r"""Answers questions in natural language about a run's graph.

    :func:`train` and :func:`load` return one.

    Attributes:
        run (Run): The run.
        settings (Settings): How this was built and trained.
    """

    def __init__(self, run: Run, retrieval: Retrieval, linker: Linker) -> None:
        self.run, self.settings = run, retrieval.settings
        self._build(retrieval, linker)

    def _build(self, retrieval: Retrieval, linker: Linker) -> None:
        run, self._graph = self.run, self.run.graph
        self._retrieval, self._linker = retrieval, linker
        self._networks = {
            name: NetworkReasoning(name, retrieval, run)
            for name in self.settings.networks
        }
        self._learned: dict[str, LearnedReasoning] = {}
        self._reasonings: dict[str, Reasoning] = dict(self._networks)
        can_sort = self.settings.has_paths and retrieval.graph.attributes
        for name, (network, kind) in NUMBER_REASONERS.items():
            base = self._networks.get(network)
            if base and kind == 'sort' and can_sort:
                self._reasonings[name] = SortedReasoning(base)
            elif base and name in self.settings.reasoners:
                self._learned[name] = LearnedReasoning(base, kind)
        self._reasonings |= self._learned
        if self.settings.retriever == 'paths':
            self._reasonings['graph'] = QueryReasoning(retrieval, run)
            self._reasonings['exact'] = QueryReasoning(retrieval, None)

    def _modules(self) -> torch.nn.Module:
        trained = self._networks | self._learned
        networks = {name: each.network for name, each in trained.items()}
        encoder = self._retrieval.encoder.model
        return torch.nn.ModuleDict({'encoder': encoder, **networks})

    def _follow_run(self) -> None:
        r"""Takes up the run's graph if an update has replaced it."""
        if self.run.graph is self._graph:
            return
        old, first = self._retrieval, self._graph.num_nodes
        names, corpus = renumbered(
            old.corpus, old.graph.entities[first:], first, self.run.graph
        )
        graph = as_read(self.run.graph, names, self.settings)
        weights = self._modules().state_dict()
        self._build(
            Retrieval(graph, old.encoder, corpus, self.settings),
            Linker(graph, self._linker.common, old.encoder.dictionary),
        )
        self._modules().load_state_dict(weights)

    def ask(
        self,
        question: str,
        top: int = 10,
        *,
        topics: Sequence[str] = (),
        reasoner: str | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        r"""Returns the best answers, with the columns of
        :meth:`~torch_geometric_scone.reasoning.Reasoner.query`.

        Beside its :obj:`"num_known"` and :obj:`"hints"`, :obj:`attrs` has
        :obj:`"topics"`, the :obj:`entity` that each :obj:`mention` was linked
        to, and :obj:`"sparql"`, the query that was run, if any.

        Args:
            question (str): The question. Square brackets may mark its topics.
            top (int, optional): The most answers. (default: :obj:`10`)
            topics ([str], optional): The names of its topics. (default: those
                found in the question)
            reasoner (str, optional): One of :obj:`settings.reasoners`,
                :obj:`"graph"`, :obj:`"exact"`, or a trained network, also with
                :obj:`"+sort"`. (default: the first trained)
            explain (bool, optional): Whether to add :obj:`explanation`.
                (default: :obj:`False`)
        """
        if not isinstance(question, str):
            raise TypeError(f'Expected a question as text (got {question!r})')
        if top < 0:
            raise ValueError(f"'top' cannot be negative (got {top})")
        self._follow_run()
        needs_topic = not self._reasoning(reasoner).is_query
        given = Question(question, (), as_names(topics))
        asked = resolve(self._linker, given, needs_topic)
        (ranking,) = self._rank([asked], top, reasoner)

        graph, ids = self._retrieval.graph, ranking.entities[:top]
        scores = ranking.scores[:top].astype(float)
        known = np.arange(len(ids)) < ranking.num_known
        answers = answer_table(graph, ids, scores, known, ranking.values)
        if explain:
            chains = list(map(ranking.explain, ids.tolist()))
            answers['explanation'] = pd.Series(chains, dtype=object)

        query, unmatched = ranking.query, []
        if query is not None and ranking.num_known == 0:
            unmatched = hints(graph, 'test', to_tree(query))
        answers.attrs = {
            'num_known': ranking.num_known,
            'hints': unmatched,
            'topics': self._linked(asked, ranking),
            'sparql': None if query is None else graph.to_sparql(query),
        }
        return answers

    def _linked(
        self, asked: LinkedQuestion, ranking: Ranking
    ) -> list[dict[str, str]]:
        r"""The topics, and the entity that a value was compared with."""
        graph, index = self._retrieval.graph, self._retrieval.index
        named = [
            (asked.topics[at][1:3], e) for at, e in ranking.topics.items()
        ]
        if asked.amount and ranking.rival:
            rival, step = ranking.rival
            if index.keys(step)[rival] == -np.inf:
                attribute = graph._numbers.names[index.attribute_of(step)[0]]
                raise ValueError(
                    f'{graph.entities[rival]!r} has no {attribute!r} to '
                    f'compare with'
                )
            named.append((asked.amount[:2], rival))
        return [
            {'mention': asked.text[start:end], 'entity': graph.entities[e]}
            for (start, end), e in named
        ]

    def _reasoning(self, name: str | None) -> Reasoning:
        name = name or self.settings.reasoners[0]
        if name not in self._reasonings:
            raise ValueError(
                f'This answerer has the reasoners '
                f'{", ".join(self._reasonings)}, and not {name!r}'
            )
        return self._reasonings[name]

    def _rank(
        self,
        questions: Sequence[LinkedQuestion],
        top: int,
        reasoner: str | None,
    ) -> Iterator[Ranking]:
        reasoning = self._reasoning(reasoner)
        for at in range(0, len(questions), CHUNK):
            chunk = questions[at : at + CHUNK]
            paths = self._retrieval.search(chunk, reasoning.is_query)
            yield from reasoning.rank(chunk, paths, top)

    def __repr__(self) -> str:
        return (
            f'{self.__class__.__name__}({str(self.run.folder)!r}, '
            f'retriever={self.settings.retriever!r}, '
            f'reasoner={self.settings.reasoners[0]!r})'
        )
