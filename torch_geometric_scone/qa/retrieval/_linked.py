r"""Questions with their names turned into ids, and what can fail in that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._log import logger
from ..._text import printable, words_of
from .._questions import Question
from .._refusals import Refusals, title_of
from ..text import (
    ANYTHING,
    MAX_TOPICS,
    Mention,
    Unanswerable,
    cleaned,
    masks,
    replaced,
    signs_in,
)
from ._amounts import Amount, amount_in, quantity_spans, remainder
from ._mentions import MentionFinder

NO_TOPIC = Mention((ANYTHING,))
# No path says these, so the nearest one would answer another question.
_NEGATION_OR_UNION = re.compile(
    r'\b(?:no(?!\.)|not|cannot|never|without|except|excluding|neither|n?or'
    r"|\w+n['’]t|(?:do|does|did|is|are|was|were|has|have)nt)\b",
    re.IGNORECASE,
)


class LinkedQuestion(NamedTuple):
    r"""``num_answers`` also counts the answers that the graph lacks, and
    ``given`` has them all as text."""

    text: str
    topics: list[Mention]
    answers: np.ndarray
    num_answers: int
    amount: Amount | None = None
    given: tuple[str, ...] = ()

    @property
    def wordings(self) -> list[str]:
        r"""The text as the search from each topic reads it."""
        number = {}
        if self.amount:
            number[self.amount[:2]] = 'N' if self.amount.bounds else ''
        return [
            replaced(self.text, masks(topic, self.topics) | number)
            for topic in self.topics
        ]

    @property
    def wording(self) -> str:
        return self.wordings[0]

    @property
    def entities(self) -> list[int]:
        r"""The likeliest entity of each topic."""
        return [t.entities[0] for t in self.topics if t != NO_TOPIC]

    @property
    def needs_number(self) -> bool:
        return self.amount is not None or NO_TOPIC in self.topics


def resolve(
    finder: MentionFinder, question: Question, needs_topic: bool = False
) -> LinkedQuestion:
    r"""Raises :class:`Unanswerable` if there is nothing to search from. An
    ordinal question can do without a topic, unless it ``needs_topic``."""
    text = cleaned(question.text)
    topics, amount = finder.topics(text, question.topics), None
    has_class = False
    if finder.graph.attributes:
        amount = amount_in(text, topics, finder.graph)
        if amount:
            topics = [t for t in topics if not amount.overlaps(t[1:3])]
        topics = topics or finder.classes(text)
        if not topics and not needs_topic and (amount or signs_in(text)):
            topics = [NO_TOPIC]
        if not question.topics and _lacks_scope(finder, text, topics, amount):
            has_class, topics = any(t.is_class for t in topics), []
    if not topics:
        cause = 'names no entity of the graph'
        raise Unanswerable(
            f'{cause}, only a class' if has_class else cause,
            f'. A name in [square brackets] is always looked up'
            f'{finder.nearest(text)}',
        )
    if len(topics) > MAX_TOPICS:
        topics = [topic for topic in topics if topic.is_sure] or topics
    if len(topics) > MAX_TOPICS:
        raise Unanswerable(f'has more than the limit of {MAX_TOPICS} topics')
    _refuse_logic(finder, text, topics)
    if question.rows:
        raise Unanswerable('asks for a table, which only the parser gives')
    found = [finder.named(n) for n in dict.fromkeys(question.answers)]
    answers = np.unique(np.array([ids[0] for ids in found if ids], int))
    return LinkedQuestion(
        text,
        topics,
        answers,
        len(answers) + found.count(()),
        amount,
        question.answers,
    )


def _refuse_logic(
    finder: MentionFinder, text: str, topics: list[Mention]
) -> None:
    r"""Such a word may be part of a name, of a relation, or of a bound such
    as "no more than 10"."""
    for match in _NEGATION_OR_UNION.finditer(text):
        spans = [*(topic[1:3] for topic in topics), *quantity_spans(text)]
        is_part = any(start <= match.start() < end for start, end in spans)
        pair = words_of(text[match.start() :])[:2]
        if not is_part and pair not in finder.relation_word_pairs:
            raise Unanswerable(
                'has a negation or a union, which only the parser reads',
                f' ({match[0]!r}). Ask it in SPARQL, or train an answerer '
                f'without a retriever',
            )


def _lacks_scope(
    finder: MentionFinder,
    text: str,
    topics: list[Mention],
    amount: Amount | None,
) -> bool:
    r"""The largest city in an unknown place is not the largest of all."""
    is_general = all(t.is_class or t == NO_TOPIC for t in topics)
    return is_general and finder.may_name_more(remainder(text, topics, amount))


def resolve_all(
    finder: MentionFinder,
    questions: Iterable[Question],
    fate: str,
    needs_topic: bool = False,
) -> list[LinkedQuestion]:
    r"""Leaves out the failures, and says what failed and why."""
    resolved = []
    refusals, lacking = Refusals(), []
    for question in questions:
        try:
            asked = resolve(finder, question, needs_topic)
        except Unanswerable as error:
            refusals.add(question, error.cause)
            continue
        resolved.append(asked)
        if asked.num_answers > len(asked.answers):
            name = next(n for n in question.answers if not finder.named(n))
            lacking.append(f'{name[:80]!r} of {title_of(question)!r}')
    refusals.report(fate)
    if lacking:
        example = f'{len(lacking):,} in all, such as {lacking[0]}'
        logger.info(printable(f'An answer is not in the graph: {example}.'))
    return resolved


def varied_first(
    questions: Sequence[LinkedQuestion], per_wording: int | None = None
) -> list[LinkedQuestion]:
    r"""Orders questions so that each wording comes once before any repeats."""
    seen: dict[str, int] = defaultdict(int)
    turns = []
    for question in questions:
        turns.append(seen[wording := question.wording])
        seen[wording] += 1
    order = sorted(range(len(questions)), key=turns.__getitem__)
    limit = per_wording or len(questions)
    return [questions[i] for i in order if turns[i] < limit]
