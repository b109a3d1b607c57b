r"""Training queries with a leaf that names no entity, as ``?y`` in
``?x :orbits ?y``. A model must learn where a relation leads from anywhere."""

import numpy as np

from ..graph import Adjacency, exact_answers, sample_batch
from ..query import AnsweredQueries, Operator
from ._settings import BatchSettings

_SHAPES = dict.fromkeys(('1p', '2p', '2i', 'pi'), 1.0)
# Such a leaf reads all facts of its relation, so it gets a limit of its own.
_MAX_FACTS = 2**18


def anchorless_count(settings: BatchSettings, model: object) -> int:
    r"""A model gets such queries only if it is known to embed them."""
    embeds = getattr(model, 'embeds_everything', False)
    if not embeds or settings.shapes is not None:
        return 0
    return int(settings.anchorless_share * settings.batch_size)


def anchorless_queries(
    index: Adjacency, count: int, rng: np.random.Generator
) -> AnsweredQueries:
    r"""Draws up to ``count`` queries, and frees one anchor of each."""
    queries = sample_batch(index, count, rng, _MAX_FACTS, _SHAPES).queries
    lots = rng.random(len(queries.op)) + (queries.op == Operator.ANCHOR)
    best = np.maximum.reduceat(lots, queries.ptr[:-1])
    is_freed = lots == best.repeat(np.diff(queries.ptr))
    queries = queries._replace(
        op=np.where(is_freed, Operator.EVERYTHING, queries.op),
        arg=np.where(is_freed, 0, queries.arg),
    )
    answers = exact_answers(index, queries, _MAX_FACTS)
    answered = AnsweredQueries.plain(queries, answers)
    return answered.take(np.flatnonzero(answers.counts))
