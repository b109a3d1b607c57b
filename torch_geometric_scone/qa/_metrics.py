r"""How often an answerer is right, and the coverage of its subgraphs."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from .._progress import tracked
from ._answerer import Answerer, Outcome
from ._parsing import ParsingAnswerer
from ._questions import Question, Questions, answered, as_questions
from ._retrieving import RetrievingAnswerer
from .retrieval import (
    CHUNK,
    LinkedQuestion,
    MentionFinder,
    PageRank,
    resolve_all,
)

_KINDS = ('ordinal', 'ordinal and simple', 'other')


def evaluate(
    answerer: Answerer,
    questions: Questions,
    *,
    reasoner: str | None = None,
    link: bool = False,
    max_questions: int | None = None,
) -> dict[str, float]:
    r"""Returns :obj:`"hits@1"` and :obj:`"f1"`, from 0 to 1, as means over
    the :obj:`"questions"` that have answers.

    Over all questions, also those whose answer is nothing, three shares add
    up to 1. A question is :obj:`"exact"` if it was answered, and some choice
    of the known rows' columns gives its answers or its rows. Any other is
    :obj:`"declined"` if no row was offered as known, and else :obj:`"wrong"`.
    Of the questions whose best reading is exact, :obj:`"doubted"` is the share
    that the parser declined.

    :obj:`"failures"` counts those with answers that could not be asked, which
    are misses, and :obj:`"without_answers"` the others. If some
    questions are marked as ordinal, Hits@1 is also given for
    :obj:`"hits@1 ordinal"`, :obj:`"hits@1 ordinal and simple"` and
    :obj:`"hits@1 other"`, where there are such.

    Args:
        answerer (Answerer): The answerer.
        questions (str or [str] or [Question]): Files of questions, or these.
        reasoner (str, optional): As in :meth:`Answerer.ask`.
        link (bool, optional): Whether to ignore the given topics, and find
            them in the text. (default: :obj:`False`)
        max_questions (int, optional): The size of a fixed random choice to
            ask. (default: all)
    """
    answerer._follow_run()
    every = [answered(q, answerer.run.sparql) for q in as_questions(questions)]
    if not every or (max_questions is not None and max_questions < 1):
        raise ValueError('There are no questions to evaluate on')
    groups = defaultdict(list)
    for question in _chosen(every, max_questions):
        kind = 'ordinal' if 'ordinal' in question.marks else 'other'
        if kind == 'ordinal' and 'simple' in question.marks:
            kind = 'ordinal and simple'
        groups[kind].append(question)
    chosen = sum(map(len, groups.values()))
    empty = [question for question in every if not _has_answers(question)]
    share = chosen / (len(every) - len(empty)) if chosen else 1
    groups['empty'] = empty[: round(share * len(empty))][:max_questions]
    outcomes: dict[str, list[Outcome]] = {}
    for kind, group in groups.items():
        group = [q._replace(topics=()) if link else q for q in group]
        found = answerer._outcomes(group, reasoner)
        outcomes[kind] = list(tracked(found, 'Asking', len(group)))

    def mean(part: str, field: int) -> float:
        kinds = [kind for kind in groups if kind != 'empty' and part in kind]
        total = sum(o[field] for kind in kinds for o in outcomes[kind])
        return total / sum(len(groups[kind]) for kind in kinds)

    metrics = {'hits@1': mean('', 0), 'f1': mean('', 1)} if chosen else {}
    for name in _KINDS if groups.keys() - {'other', 'empty'} else ():
        if any(name in kind for kind in groups):
            metrics[f'hits@1 {name}'] = mean(name, 0)
    asked = [outcome for group in outcomes.values() for outcome in group]
    right = [outcome.is_declined for outcome in asked if outcome.is_exact]
    exact = len(right) - sum(right)
    wrong = sum(outcome.has_rows and not outcome.is_exact for outcome in asked)
    count = chosen + len(groups['empty'])
    return metrics | {
        'exact': exact / count,
        'declined': (count - exact - wrong) / count,
        'wrong': wrong / count,
        'doubted': sum(right) / max(1, len(right)),
        'questions': chosen,
        'failures': chosen - len(asked) + len(outcomes['empty']),
        'without_answers': len(empty),
    }


def coverage(
    answerer: Answerer,
    questions: Questions,
    *,
    beams: Iterable[int] = (1, 2, 3, 5, 10),
    sizes: Iterable[int] = (10, 20, 50, 100, 200, 500, 1000, 2000),
    max_questions: int | None = None,
) -> pd.DataFrame:
    r"""Returns how often a subgraph holds an answer, and how large it is.

    A row has a :obj:`retriever` and its :obj:`setting`, the mean number of
    :obj:`nodes`, and the :obj:`coverage`, from 0 to 1. A topic does not count
    as an answer, and a question that cannot be asked is not covered.

    Args:
        answerer, questions, max_questions: As in :func:`evaluate`.
        beams ([int], optional): The numbers of paths to keep, however
            unlikely. They are left out if the answerer retrieves no paths.
            For the parser, they are numbers of readings, whose answers count.
        sizes ([int], optional): The numbers of entities that PageRank keeps.
    """
    answerer._follow_run()
    sizes = list(sizes)
    beams = (
        list(beams) if answerer.settings.retriever in (None, 'paths') else []
    )
    if min(beams + sizes, default=0) < 1:
        raise ValueError("'beams' and 'sizes' must be positive")
    every = [answered(q, answerer.run.sparql) for q in as_questions(questions)]
    if not (chosen := _chosen(every, max_questions)):
        raise ValueError('There are no questions with answers to evaluate on')
    if isinstance(answerer, RetrievingAnswerer):
        finder, pagerank = answerer._finder, answerer._retrieval.pagerank
    else:
        finder = MentionFinder(
            answerer.run.graph, (), answerer._encoder.dictionary
        )
        pagerank = PageRank(answerer.run.graph)
    asked = resolve_all(finder, chosen, 'counts as a miss', needs_topic=True)
    keys = [('paths', b) for b in beams] + [('pagerank', s) for s in sizes]
    sums = {key: np.zeros(2) for key in keys}

    def add(
        key: tuple[str, int], question: LinkedQuestion, nodes: np.ndarray
    ) -> None:
        answers = np.setdiff1d(question.answers, question.entities)
        sums[key] += len(nodes), bool(np.isin(answers, nodes).any())

    for at in tracked(range(0, len(asked), CHUNK), 'Retrieving'):
        chunk = asked[at : at + CHUNK]
        for beam, one, nodes in _subgraphs(answerer, chunk, set(beams)):
            add(('paths', beam), one, nodes)
        topics = [question.entities for question in chunk]
        ranked = pagerank.ranked(topics, max(sizes, default=1))
        for size in set(sizes):
            for one, nodes in zip(chunk, ranked, strict=True):
                add(('pagerank', size), one, nodes[:size])
    rows = [
        (*key, nodes / max(1, len(asked)), covered / len(chosen))
        for key, (nodes, covered) in sums.items()
    ]
    columns = ['retriever', 'setting', 'nodes', 'coverage']
    return pd.DataFrame(rows, columns=columns)


def _subgraphs(
    answerer: Answerer, questions: Sequence[LinkedQuestion], beams: set[int]
) -> Iterator[tuple[int, LinkedQuestion, np.ndarray]]:
    if isinstance(answerer, ParsingAnswerer):
        for one in questions:
            found = answerer._reached(one.text, one.entities)
            for beam in beams:
                yield (
                    beam,
                    one,
                    np.unique(np.concatenate([one.entities, *found[:beam]])),
                )
        return
    assert isinstance(answerer, RetrievingAnswerer)
    retrieval = answerer._retrieval
    for beam in beams:
        paths = retrieval.retriever.search(
            questions,
            gap_cost=retrieval.gap_cost(False),
            beam=beam,
            min_chance=0,
        )
        for one, best in zip(questions, paths, strict=True):
            yield beam, one, retrieval.trees(one, best).nodes


def _has_answers(question: Question) -> bool:
    return bool(question.answers or question.rows)


def _chosen(questions: list[Question], limit: int | None) -> list[Question]:
    questions = [question for question in questions if _has_answers(question)]
    if limit is not None and limit < len(questions):
        questions = random.Random(0).sample(questions, limit)
    return questions
