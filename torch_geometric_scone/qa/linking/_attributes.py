r"""What the values of a graph's attributes are like."""

from functools import lru_cache

import numpy as np

from ...graph import KnowledgeGraph
from ...query import Text, Tree, any_of
from ..text import lexicon


class Attributes:
    r"""``members`` has the entities of each kind, and a set of kinds is a bit
    mask."""

    def __init__(
        self, graph: KnowledgeGraph, members: list[np.ndarray]
    ) -> None:
        self._graph, self._members = graph, members
        self._columns = graph.value_index.columns
        self.texts_with = lru_cache(2**8)(self._texts_with)
        self.presence_tests = lru_cache(2**12)(self._presence_tests)
        self._owned = lru_cache(2**12)(self._owned_values)

    def sort_of(self, attribute: int) -> str:
        r"""Returns text, date or amount."""
        column = self._columns[attribute]
        if column.levels is not None:
            return 'text'
        return 'date' if column.is_date else 'amount'

    def has_gaps(self, attribute: int, kinds: int) -> bool:
        r"""Whether some entity of the kinds lacks an attribute."""
        return self._owned(attribute, kinds)[0]

    def is_key(self, attribute: int, kinds: int) -> bool:
        r"""Whether no two entities of the kinds share a value."""
        return self._owned(attribute, kinds)[1]

    def _owned_values(self, attribute: int, kinds: int) -> tuple[bool, bool]:
        column = self._columns[attribute]
        is_member = np.zeros(self._graph.num_nodes, bool)
        for at, members in enumerate(self._members):
            if kinds >> at & 1:
                is_member[members] = True
        values = column.value[is_member[column.entity]]
        is_member[column.entity] = False
        return bool(is_member.any()), len(np.unique(values)) == len(values)

    def _texts_with(self, attribute: int, text: str, how: str) -> np.ndarray:
        r"""Marks the texts of an attribute that contain, start with or end
        with another."""
        levels = self._columns[attribute].levels
        texts = levels.str.replace('\0[^\0]*$', '', regex=True).str.lower()
        options = {'regex': False} if how == 'contains' else {}
        return np.asarray(getattr(texts.str, how)(text, **options), bool)

    def _presence_tests(self, attribute: int) -> list[Tree] | None:
        r"""Returns the tests for "has this attribute": a flag such as "active"
        must be true, and a count must be above 0. Returns ``None`` for other
        attributes, for which any value will do."""
        column, numbers = self._columns[attribute], self._graph.value_index
        if not column.is_text:
            is_count = column.levels is None and column.value.min() == 0
            return (
                [numbers.comparison(attribute, '>', 0)] if is_count else None
            )
        texts = [Text.from_level(level) for level in column.levels[:3]]
        if not all(text.text.lower() in lexicon.TRUTHS for text in texts):
            return None
        true = (text for text in texts if lexicon.TRUTHS[text.text.lower()])
        return [
            any_of([numbers.comparison(attribute, '=', text) for text in true])
        ]
