r"""Hits@1 and F1 of an answerer, and the coverage of its subgraphs."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from tqdm import tqdm

from ._answerer import Answerer
from ._questions import Question, Questions, as_questions
from .retrieval import CHUNK, LinkedQuestion, resolve_all

_FATE = 'counts as a miss'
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

    :obj:`"failures"` counts those of them that could not be asked, which are
    misses. Those :obj:`"without_answers"` are only counted. If some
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
    needs_topic = not answerer._reasoning(reasoner).is_query
    every = as_questions(questions)
    chosen, kinds = _chosen(every, max_questions), defaultdict(list)
    for question in chosen:
        kind = 'ordinal' if 'ordinal' in question.marks else 'other'
        kind += ' and simple' * ({'ordinal', 'simple'} <= {*question.marks})
        kinds[kind].append(question._replace(topics=()) if link else question)
    sums = {}
    for kind, own in kinds.items():
        asked = resolve_all(answerer._linker, own, _FATE, needs_topic)
        both = totals(answerer, asked, reasoner)
        sums[kind] = np.array([*both, len(asked), len(own)])

    hits, f1, num_asked, _ = np.sum(list(sums.values()), axis=0).tolist()
    metrics = {'hits@1': hits / len(chosen), 'f1': f1 / len(chosen)}
    for name in _KINDS if kinds.keys() != {'other'} else ():
        if rows := [row for kind, row in sums.items() if name in kind]:
            right, *_, count = np.sum(rows, axis=0).tolist()
            metrics[f'hits@1 {name}'] = right / count
    return metrics | {
        'questions': len(chosen),
        'failures': len(chosen) - int(num_asked),
        'without_answers': sum(not question.answers for question in every),
    }


def totals(
    answerer: Answerer,
    questions: Sequence[LinkedQuestion],
    reasoner: str | None,
) -> tuple[float, float]:
    r"""The sums of Hits@1 and of F1."""
    hits = f1 = 0.0
    rankings = answerer._rank(questions, 1, reasoner)
    shown = tqdm(questions, unit=' questions', disable=None, leave=False)
    for question, ranking in zip(shown, rankings, strict=True):
        chosen = ranking.entities[: ranking.num_chosen]
        is_right = np.isin(chosen, question.answers)
        hits += int(is_right[:1].sum())
        f1 += 2 * int(is_right.sum()) / (len(chosen) + question.num_answers)
    return hits, f1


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
        sizes ([int], optional): The numbers of entities that PageRank keeps.
    """
    answerer._follow_run()
    retrieval, sizes = answerer._retrieval, list(sizes)
    beams = list(beams) if answerer.settings.retriever == 'paths' else []
    if min(beams + sizes, default=0) < 1:
        raise ValueError("'beams' and 'sizes' must be positive")
    chosen = _chosen(as_questions(questions), max_questions)
    asked = resolve_all(answerer._linker, chosen, _FATE, needs_topic=True)
    keys = [('paths', b) for b in beams] + [('pagerank', s) for s in sizes]
    sums = {key: np.zeros(2) for key in keys}

    def add(
        key: tuple[str, int], question: LinkedQuestion, nodes: np.ndarray
    ) -> None:
        answers = np.setdiff1d(question.answers, question.entities)
        sums[key] += len(nodes), bool(np.isin(answers, nodes).any())

    for at in tqdm(range(0, len(asked), CHUNK), disable=None, leave=False):
        chunk, cost = asked[at : at + CHUNK], retrieval.gap_cost(False)
        for beam in set(beams):
            found = retrieval.retriever.search(
                chunk, gap_cost=cost, beam=beam, min_chance=0
            )
            for one, paths in zip(chunk, found, strict=True):
                add(('paths', beam), one, retrieval.trees(one, paths).nodes)
        topics = [question.entities for question in chunk]
        ranked = retrieval.pagerank.ranked(topics, max(sizes, default=1))
        for size in set(sizes):
            for one, nodes in zip(chunk, ranked, strict=True):
                add(('pagerank', size), one, nodes[:size])
    rows = [
        (*key, nodes / max(1, len(asked)), covered / len(chosen))
        for key, (nodes, covered) in sums.items()
    ]
    columns = ['retriever', 'setting', 'nodes', 'coverage']
    return pd.DataFrame(rows, columns=columns)


def _chosen(questions: list[Question], limit: int | None) -> list[Question]:
    questions = [question for question in questions if question.answers]
    if limit is not None and limit < len(questions):
        questions = random.Random(0).sample(questions, limit)
    if not questions:
        raise ValueError('There are no questions with answers to evaluate on')
    return questions
