import numpy as np

from .._compiled import compiled
from .._ragged import Ragged
from ._settings import BatchSettings

_ATTEMPTS = 32


def draw_negatives(
    answers: Ragged,
    num_nodes: int,
    settings: BatchSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray | None, None]:
    r"""Returns uniform negatives and, if filtering, which ones to ignore."""
    count, ignore = settings.num_negatives, None
    if settings.shared_negatives:
        negative = rng.choice(num_nodes, min(count, num_nodes), replace=False)
        if settings.filter_negatives:
            ignore = _mark_shared(*answers, negative, num_nodes)
    else:
        negative = rng.integers(num_nodes, size=(len(answers.counts), count))
        if settings.filter_negatives:
            ignore = _redraw_answers(*answers, negative, num_nodes, rng)
    return negative, ignore, None


def draw_hard_negatives(
    answers: Ragged,
    positive: np.ndarray,
    popularity: np.ndarray,
    settings: BatchSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    r"""Fills the positives up to a fixed number with uniform entities, as
    :func:`filled_up` does."""
    num_nodes, popular = len(popularity), np.unique(positive)
    count = min(positive.size + settings.num_negatives, num_nodes)
    negative, log_chance = filled_up(popular, count, popularity, rng)
    ignore = None
    if settings.filter_negatives:
        ignore = _mark_shared(*answers, negative, num_nodes)
    return negative, ignore, log_chance


def filled_up(
    drawn: np.ndarray,
    count: int,
    popularity: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Adds uniform entities to distinct ones until there are ``count``, and
    sorts them. Also returns the log of each one's chance to be among them, if
    it is ``drawn`` ``popularity`` times on average."""
    num_nodes = len(popularity)
    uniform = rng.choice(num_nodes, count, replace=False)
    uniform = uniform[~np.isin(uniform, drawn)][: count - len(drawn)]
    entities = np.sort(np.concatenate([drawn, uniform]))
    passed_over = (num_nodes - count) / max(1, num_nodes - len(drawn))
    chance = 1 - np.exp(-popularity[entities]) * passed_over
    return entities, np.log(chance).astype(np.float32)


@compiled(nogil=True)
def _mark_shared(
    answers: np.ndarray,
    ptr: np.ndarray,
    negative: np.ndarray,
    num_nodes: int,
) -> np.ndarray:
    r"""Marks the shared negatives that answer each query."""
    place = np.zeros(num_nodes, np.int32)
    for column, entity in enumerate(negative):
        place[entity] = column + 1
    is_answer = np.zeros((len(ptr) - 1, len(negative)), np.bool_)
    for query in range(len(ptr) - 1):
        for entity in answers[ptr[query] : ptr[query + 1]]:
            if place[entity] > 0:
                is_answer[query, place[entity] - 1] = True
    return is_answer


@compiled(nogil=True)
def _redraw_answers(
    answers: np.ndarray,
    ptr: np.ndarray,
    negative: np.ndarray,
    num_nodes: int,
    rng: np.random.Generator,
) -> np.ndarray:
    r"""Redraws each query's negatives that answer it, and marks any that
    still do, as when nearly every entity is an answer."""
    last_answered = np.full(num_nodes, -1, np.int32)
    is_answer = np.zeros(negative.shape, np.bool_)
    for query, row in enumerate(negative):
        for entity in answers[ptr[query] : ptr[query + 1]]:
            last_answered[entity] = query
        for column in range(len(row)):
            for _ in range(_ATTEMPTS):
                if last_answered[row[column]] != query:
                    break
                row[column] = int(rng.random() * num_nodes)
            is_answer[query, column] = last_answered[row[column]] == query
    return is_answer
