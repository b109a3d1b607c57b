r"""Finds entities by some words of their names and labels."""

import bisect
import math
from collections import defaultdict

import numpy as np
from rapidfuzz import fuzz, process

from .._text import words_of
from ..graph import KnowledgeGraph
from ..query import local_name

_MAX_WORDS = 12
# What a typed word counts for if it is the start of a word, or a slip for one.
_PREFIX, _SLIP = 0.8, 0.6
_LEAST_SIMILARITY = 75


def _words(text: str) -> tuple[str, ...]:
    return words_of(local_name(text))


class NameSearch:
    r"""An inverted index, in which a rare word counts for more than a common
    one. Of equal matches, the entity with the most facts comes first."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._names, self._size = graph.entity_names, graph.num_nodes
        self._degree = graph.adjacency('test').degree
        self._holders: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(graph.entities):
            for word in {*_words(name), *_words(graph.labels.get(name, ''))}:
                self._holders[word].append(index)
        self._sorted = sorted(self._holders)

    def nearest(self, text: str, count: int) -> list[int]:
        scores = np.zeros(self._size, np.float32)
        for word in set(_words(text)[:_MAX_WORDS]):
            match = self._match(word)
            holders = max(1, int(np.count_nonzero(match)))
            scores += match * math.log1p(self._size / holders)
        found = np.flatnonzero(scores)
        best = found[np.lexsort((-self._degree[found], -scores[found]))]
        exact = self._names.get(text), *self._names.aliased(text)
        ids = dict.fromkeys([*exact, *best[:count].tolist()])
        return [index for index in ids if index is not None][:count]

    def _match(self, word: str) -> np.ndarray:
        r"""How well each entity's best word fits a typed one."""
        match = np.zeros(self._size, np.float32)
        first = bisect.bisect_left(self._sorted, word)
        last = bisect.bisect_left(self._sorted, word + '\U0010ffff')
        longer = self._sorted[first:last]
        match[[i for other in longer for i in self._holders[other]]] = _PREFIX
        match[self._holders.get(word, [])] = 1
        if not longer:
            slips = process.extract(
                word,
                self._sorted,
                scorer=fuzz.ratio,
                score_cutoff=_LEAST_SIMILARITY,
            )
            for other, similarity, _ in reversed(slips):
                match[self._holders[other]] = _SLIP * similarity / 100
        return match
