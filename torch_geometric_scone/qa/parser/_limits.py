r"""Learns from examples what a word such as "major" means: a limit on an
attribute that tells their answers from the other candidates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..linking import Schema
from ._amount_entries import Limit
from ._entries import SKIP
from ._lookup import Lookup
from ._meaning import ENTITIES
from ._readings import Reading

_MIN_EXAMPLES, _MIN_AGREEMENT = 3, 0.6
_READINGS_TRIED, _MAX_CANDIDATES = 3, 2000


class LimitFinder:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        # For each word, attribute and sign, this holds the interval between
        # each example's answers and its other candidates.
        self._gaps: dict[
            tuple[str, int, int], dict[int, tuple[float, float]]
        ] = defaultdict(dict)

    def notice(
        self,
        at: int,
        lookup: Lookup,
        readings: list[Reading],
        compare: Callable[[Sequence[Sequence[Any]]], tuple[float, float]],
    ) -> None:
        names = self.schema.graph.entities
        for reading in readings[:_READINGS_TRIED]:
            entries = reading.parse.entries()
            words = [
                lookup.words[e.start].text
                for e in entries
                if e.type == SKIP and e.content not in ('grammar', 'light')
            ]
            if (
                not words
                or reading.table.form != ENTITIES
                or len(reading.rows) > _MAX_CANDIDATES
            ):
                continue
            ids = reading.rows[:, 0].astype(int)
            precision, recall = compare([[names[e] for e in ids]])
            if recall == 1 > precision:
                answers = [e for e in ids.tolist() if compare([[names[e]]])[0]]
                for word in words:
                    self._separate(
                        at, word, answers, np.setdiff1d(ids, answers)
                    )
                return

    def _separate(
        self, at: int, word: str, answers: list[int], others: np.ndarray
    ) -> None:
        for attribute, column in enumerate(
            self.schema.graph.value_index.measured_columns
        ):
            inside, outside = (
                column.value[np.isin(column.entity, ids)]
                for ids in (answers, others)
            )
            if (
                len(inside) < len(answers)
                or not len(outside)
                or column.is_date
                or column.levels is not None
            ):
                continue
            for sign in (1, -1):
                low, high = (sign * outside).max(), (sign * inside).min()
                if low < high:
                    self._gaps[word, attribute, sign][at] = low, high

    def found(self) -> dict[str, list[Limit]]:
        limits = defaultdict(list)
        for (word, attribute, sign), gaps in self._gaps.items():
            low, high = np.array(list(gaps.values())).T
            is_inside = (low[None] <= low[:, None]) & (
                low[:, None] < high[None]
            )
            agreeing = is_inside[is_inside.sum(axis=1).argmax()]
            if agreeing.sum() >= max(
                _MIN_EXAMPLES, _MIN_AGREEMENT * len(gaps)
            ):
                value = sign * _roundest(
                    low[agreeing].max(), high[agreeing].min()
                )
                name = self.schema.graph.value_index.names[attribute]
                limits[word].append((name, '>' if sign > 0 else '<', value))
        return dict(limits)


def _roundest(low: float, high: float) -> float:
    middle = (low + high) / 2
    rounded = (float(f'{middle:.{digits}g}') for digits in range(1, 17))
    return next((x for x in rounded if low <= x < high), float(low))
