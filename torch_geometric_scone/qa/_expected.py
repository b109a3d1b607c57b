r"""Compares answers with those that a file of questions gives."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence

from .._dates import parse_date
from .._numerals import parse_number
from .._text import words_of
from ..graph import KnowledgeGraph
from ._questions import Question
from .text import NUMBER, lexicon, values_of

_NUMBER = re.compile(NUMBER, re.I)

Columns = Sequence[Sequence[object]]


class Expected:
    r"""Entities count by name or label, numbers as numbers, and dates in any
    spelling."""

    def __init__(self, answers: Sequence[str], graph: KnowledgeGraph) -> None:
        texts, self._labels = dict.fromkeys(answers), graph.labels
        self._spellings = [_spellings(text, graph) for text in texts]
        self._all = {
            form: at
            for at, forms in enumerate(self._spellings)
            for form in forms
        }
        # What is no exact name may differ from one in case or accents.
        self._loose = {
            words_of(t): t for t in texts if t not in graph.entity_names
        }

    def __len__(self) -> int:
        return len(self._spellings)

    def __contains__(self, answer: object) -> bool:
        return self._spelt(answer) in self._all

    def compare(self, answers: Iterable[object]) -> tuple[float, float]:
        r"""Returns the precision and the recall."""
        keys = set(map(self._spelt, answers))
        found = sum(not forms.isdisjoint(keys) for forms in self._spellings)
        if not keys or not self._spellings:
            return (1.0, 1.0) if len(keys) == len(self) else (0.0, 0.0)
        return len(keys & self._all.keys()) / len(keys), found / len(self)

    def compare_table(self, columns: Columns) -> tuple[float, float]:
        r"""Returns the precision and the recall of the closest column."""
        if not self._spellings:
            return self.compare(columns[0])
        found = (
            self.compare(cell for cell in cells if cell is not None)
            for cells in columns
        )
        return max(found, key=lambda pair: (pair[0] * pair[1], pair))

    def place(self, answer: object) -> int:
        r"""Returns which of the given answers this is, or -1."""
        return self._all.get(self._spelt(answer), -1)

    def _spelt(self, answer: object) -> str:
        key = _key(answer)
        if key in self._all or not self._loose or not isinstance(answer, str):
            return key
        names = map(words_of, (key, self._labels.get(key, key)))
        return next(
            (self._loose[n] for n in names if n and n in self._loose), key
        )


class ExpectedRows:
    r"""A table is right if some choice of its columns gives these rows."""

    def __init__(
        self, rows: Sequence[Sequence[str]], graph: KnowledgeGraph
    ) -> None:
        columns = list(zip(*rows, strict=True))
        self._columns = [Expected(cells, graph) for cells in columns]
        self._rows = {
            tuple(map(Expected.place, self._columns, row)) for row in rows
        }

    def __len__(self) -> int:
        return len(self._rows)

    def compare_table(self, columns: Columns) -> tuple[float, float]:
        r"""Returns 1 twice if the table is right, and otherwise 0 twice."""
        fitting = []
        for at, expected in enumerate(self._columns):
            wanted = {row[at] for row in self._rows}
            places = (tuple(map(expected.place, cells)) for cells in columns)
            fitting.append({each for each in places if set(each) == wanted})
        is_right = any(
            set(zip(*choice, strict=True)) == self._rows
            for choice in itertools.product(*fitting)
        )
        return float(is_right), float(is_right)


def expected_for(
    question: Question, graph: KnowledgeGraph
) -> Expected | ExpectedRows:
    if question.rows:
        return ExpectedRows(question.rows, graph)
    return Expected(question.answers, graph)


def _key(answer: object) -> str:
    if answer is None:
        return ''
    if isinstance(answer, bool):
        return str(answer).lower()
    if isinstance(answer, int | float):
        return str(int(answer)) if answer % 1 == 0 else f'{answer:.9g}'
    text = str(answer).strip()
    return (text[:4].isdigit() and parse_date(text)) or text


def _spellings(text: str, graph: KnowledgeGraph) -> set[str]:
    found = {text, _key(text), _key(lexicon.TRUTHS.get(text.lower(), text))}
    if (entity := graph.entity_names.get(text)) is not None:
        found.add(graph.entities[entity])
    else:
        found.update(
            graph.entities[e] for e in graph.entity_names.aliased(text)
        )
    if math.isfinite(number := parse_number(text)):
        found.add(_key(number))
    elif _NUMBER.fullmatch(text):
        found.update(v for v in values_of(text) if isinstance(v, str))
    return found
