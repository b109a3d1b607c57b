r"""Trains an answerer that has a retriever."""

import random

from .._budgets import Budget, until
from .._log import logger
from ..graph import KnowledgeGraph
from ..runs import Run
from ._answerer import STOPPED
from ._questions import Question, answered
from ._retriever_stages import Stages
from ._retrieving import RetrievingAnswerer
from ._settings import NUMBER_REASONERS, Settings
from .models._embedkgqa import check_predictor
from .retrieval import (
    Corpus,
    LinkedQuestion,
    MentionFinder,
    Passage,
    Retrieval,
    as_read,
    resolve_all,
)
from .supervision import ordinal_questions, pseudo_questions
from .text import TextEncoder

# Of the time, the most that goes to making each kind of question.
_GENERATION_SHARE = 0.15
_FEW_UPDATES = 5


def check_run(run: Run, settings: Settings) -> None:
    if 'embedkgqa' in settings.networks:
        check_predictor(run.require_model())
    has_numbers = run.graph.attributes and 'numbers' not in settings.without
    for name in settings.reasoners:
        if name in NUMBER_REASONERS and not has_numbers:
            raise ValueError(
                f'{name} needs a graph with numbers or dates, which are not '
                f'left out'
            )


class RetrieverTrainer:
    r"""Without ``examples``, it learns from questions that it generates."""

    def __init__(
        self,
        run: Run,
        settings: Settings,
        encoder: TextEncoder,
        examples: list[Question] | None,
        checks: list[Question],
        passages: list[Passage],
    ) -> None:
        finder = _finder(run.graph, passages, encoder, settings)

        def linked(questions: list[Question]) -> list[LinkedQuestion]:
            return _usable(
                finder, [answered(q, run.sparql) for q in questions]
            )

        self._examples = [] if examples is None else linked(examples)
        self._checks = linked(checks) if checks else []
        finder.learn_common_words(question[:2] for question in self._examples)
        corpus = Corpus.linked(passages, finder)
        retrieval = Retrieval(finder.graph, encoder, corpus, settings)
        self.answerer = RetrievingAnswerer(run, retrieval, finder)

    def learn(self, budget: Budget) -> None:
        stages, settings = self._stages(budget), self.answerer.settings
        stages.run(budget)
        parts = ['the retriever'] if settings.has_paths else []
        if short := [
            part
            for part in (*parts, *settings.networks)
            if stages.updates[part] < _FEW_UPDATES
        ]:
            self.answerer._shortfall = (
                f'The budget was too small to train {" and ".join(short)}, so '
                f'the answers may be arbitrary'
            )

    def stop(self) -> None:
        self.answerer._shortfall = STOPPED

    def validate(self, deadline: float) -> None:
        answerer = self.answerer
        for reasoner in answerer.settings.reasoners:
            is_query = answerer._reasoning(reasoner).is_query
            asked = [q for q in self._checks if is_query or q.entities]
            outcomes = until(deadline, answerer._judged(asked, reasoner))
            if hits := [outcome.is_hit for outcome in outcomes]:
                logger.info(
                    f'Hits@1 of {reasoner} on {len(hits):,} valid questions: '
                    f'{100 * sum(hits) / len(hits):.1f}'
                )

    def _stages(self, budget: Budget) -> Stages:
        r"""Generates the questions that the stages need."""
        answerer, settings = self.answerer, self.answerer.settings
        finder, retrieval = answerer._finder, answerer._retrieval
        pseudo, ordinal = [], []
        if not self._examples or settings.pretraining:
            deadline = budget.deadline(_GENERATION_SHARE)
            pseudo = pseudo_questions(retrieval, finder, deadline)
        if settings.has_paths:
            deadline = budget.deadline(_GENERATION_SHARE)
            ordinal = ordinal_questions(retrieval, finder, deadline)
        finder.learn_common_words(question[:2] for question, _ in ordinal)
        if self._examples:
            return Stages(answerer, self._examples, pseudo, ordinal, False)
        finder.learn_common_words(question[:2] for question, _ in pseudo)
        if ordinal:
            pseudo += ordinal
            random.Random(settings.seed).shuffle(pseudo)
        return Stages(answerer, [q for q, _ in pseudo], pseudo, [], True)


def _finder(
    graph: KnowledgeGraph,
    passages: list[Passage],
    encoder: TextEncoder,
    settings: Settings,
) -> MentionFinder:
    finder = MentionFinder(
        as_read(graph, [], settings), (), encoder.dictionary
    )
    listed = dict.fromkeys(name for p in passages for name in p.entities)
    if new := [name for name in listed if not finder.named(name)]:
        logger.info(
            f'The passages add entities that the graph lacks: {len(new):,} in '
            f'all, such as {new[0][:80]!r}.'
        )
        finder = MentionFinder(
            as_read(graph, new, settings), (), encoder.dictionary
        )
    return finder


def _usable(
    finder: MentionFinder, questions: list[Question]
) -> list[LinkedQuestion]:
    asked = resolve_all(finder, questions, 'is left out')
    usable = [question for question in asked if len(question.answers) > 0]
    if not usable:
        raise ValueError(
            'No question has both a topic and an answer in the graph. Are the '
            'questions about this graph?'
        )
    if len(usable) < len(asked):
        logger.info(
            f'Left out {len(asked) - len(usable):,} questions with no answer '
            f'in the graph.'
        )
    return usable
