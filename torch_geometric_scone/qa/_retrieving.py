from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jobs import Limits
from ..engine import USUAL_COUNT, USUAL_FLOOR
from ..runs import Run
from ._answerer import Answerer, Outcome, Reply
from ._expected import Expected
from ._questions import Question
from ._settings import NUMBER_REASONERS, Settings
from .numbers import LearnedReasoning, SortedReasoning
from .retrieval import (
    CHUNK,
    Corpus,
    LinkedQuestion,
    MentionFinder,
    NetworkReasoning,
    QueryReasoning,
    Ranking,
    Reasoning,
    Retrieval,
    as_read,
    renumbered,
    resolve,
    resolve_all,
)
from .text import Mention, TextEncoder


class RetrievingAnswerer(Answerer):
    r"""Answers through a retriever: by its paths, or by a network."""

    def __init__(
        self, run: Run, retrieval: Retrieval, finder: MentionFinder
    ) -> None:
        super().__init__(run, retrieval.settings, retrieval.encoder)
        self._build(retrieval, finder)

    def _build(self, retrieval: Retrieval, finder: MentionFinder) -> None:
        run = self.run
        self._retrieval, self._finder = retrieval, finder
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

    def _take_new_graph(self) -> None:
        old, first = self._retrieval, self._graph.num_nodes
        names, corpus = renumbered(
            old.corpus, old.graph.entities[first:], first, self.run.graph
        )
        graph = as_read(self.run.graph, names, self.settings)
        weights = self._modules().state_dict()
        self._build(
            Retrieval(graph, old.encoder, corpus, self.settings),
            MentionFinder(graph, self._finder.common, old.encoder.dictionary),
        )
        self._modules().load_state_dict(weights)

    def _reply(
        self,
        question: Question,
        reasoner: str | None,
        reading: int | None,
        limits: Limits,
        options: dict[str, Any],
    ) -> Reply:
        if reading is not None:
            raise ValueError('Only the parser has numbered readings')
        reasoner = self._chosen(reasoner, self._reasonings)
        is_query = self._reasonings[reasoner].is_query
        asked = resolve(self._finder, question, not is_query)
        limits.left()
        # SPARQL can neither run a network nor read passages.
        runs_sparql = is_query and not self._retrieval.corpus.texts
        asked_for = [
            options[n] for n in ('predicted', 'top') if options[n] is not None
        ]
        top = 0 if runs_sparql else self._retrieval.graph.num_nodes
        (ranking,) = self._rank([asked], top, reasoner)
        graph, sparql = self._retrieval.graph, None
        if ranking.query is not None:
            sparql = graph.to_sparql(ranking.query, value='?value')
        if sparql and runs_sparql:
            result = self._run_sparql(sparql, reasoner, limits, **options)
        else:
            num_likely = int(
                (ranking.scores[ranking.num_known :] >= USUAL_FLOOR).sum()
            )
            count = min(asked_for, default=min(USUAL_COUNT, num_likely))
            result = ranking.result(graph, count, options['explain'])
            result.cut(options['top'])
        topics, doubts = (
            self._linked(asked, ranking),
            self._doubts(asked, ranking),
        )
        return Reply(
            result, {'topics': topics, 'sparql': sparql, 'warnings': doubts}
        )

    @torch.no_grad()
    def _doubts(self, asked: LinkedQuestion, ranking: Ranking) -> list[str]:
        if not self.settings.has_paths:
            return []
        graph = self._retrieval.graph
        return [
            f'The question seems to ask for the relation '
            f'{graph.relations[relation // 2]!r}, which does not fit '
            f'{graph.entities[ranking.topics[at]]!r} that way. The answers '
            f'follow another relation'
            for at, relation in self._retrieval.retriever.misfits(
                asked
            ).items()
            if at in ranking.topics and not asked.topics[at].is_class
        ]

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
                attribute = graph.value_index.names[
                    index.attribute_of(step)[0]
                ]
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
        return self._reasonings[self._chosen(name, self._reasonings)]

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

    def _outcomes(
        self, questions: Sequence[Question], reasoner: str | None
    ) -> Iterator[Outcome]:
        needs_topic = not self._reasoning(reasoner).is_query
        linked = resolve_all(
            self._finder, questions, 'counts as a miss', needs_topic
        )
        return self._judged(linked, reasoner)

    def _judged(
        self, questions: Sequence[LinkedQuestion], reasoner: str | None
    ) -> Iterator[Outcome]:
        graph, rankings = (
            self._retrieval.graph,
            self._rank(questions, 1, reasoner),
        )
        for question, ranking in zip(questions, rankings, strict=True):
            chosen = ranking.entities[: ranking.num_chosen]
            is_right = np.isin(chosen, question.answers)
            f1 = (
                2
                * int(is_right.sum())
                / max(1, len(chosen) + question.num_answers)
            )
            known = ranking.entities[: ranking.num_known]
            is_exact = (
                len(known)
                == question.num_answers
                == is_right[: len(known)].sum()
            )
            if ranking.values is not None and len(question.answers) == 0:
                values = ranking.shown_values(graph, known)
                is_exact = Expected(question.given, graph).compare(values) == (
                    1,
                    1,
                )
            is_hit = bool(is_right[:1].any())
            yield Outcome(is_hit, f1, bool(is_exact), has_rows=len(known) > 0)

    def _saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        retrieval = self._retrieval
        return {
            'common_words': sorted(self._finder.common),
            'new_entities': retrieval.graph.entities[
                self.run.graph.num_nodes :
            ],
            'passages': retrieval.corpus.texts,
            'mentions': retrieval.corpus.mentions,
        }, self._modules().state_dict()

    @staticmethod
    def restored(
        run: Run,
        settings: Settings,
        encoder: TextEncoder,
        saved: dict[str, Any],
        tensors: dict[str, Tensor],
        num_nodes: int,
    ) -> 'RetrievingAnswerer':
        r"""``num_nodes`` counts the entities that it was trained with."""
        mentions = [
            [Mention(tuple(entities), *rest) for entities, *rest in rows]
            for rows in saved['mentions']
        ]
        corpus = Corpus(saved['passages'], mentions)
        names, corpus = renumbered(
            corpus, saved['new_entities'], num_nodes, run.graph
        )
        graph = as_read(run.graph, names, settings)
        answerer = RetrievingAnswerer(
            run,
            Retrieval(graph, encoder, corpus, settings),
            MentionFinder(graph, saved['common_words'], encoder.dictionary),
        )
        answerer._modules().load_state_dict(tensors)
        return answerer
