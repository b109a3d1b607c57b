r"""Teaches a parser from questions and their answers. A reading is taken as
right if it gives those answers."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from tqdm import tqdm

from ..text import Unanswerable, local_name
from ._doubts import use_of
from ._learning import Evidence
from ._limits import LimitFinder
from ._meaning import Executor
from ._parser import BEAM, Parser
from ._readings import Reading
from ._weights import general_weights

_MAX_PASSES, _FIRST_ROUND = 4, 100
_MAX_WRONG, _MAX_RIGHT = 30, 8
# A graph counts as incomplete if fewer questions than this get all of their
# answers, of those that get a part of them and nothing else.
_MIN_COMPLETE = 0.7
_FIT_SECONDS, _FIT_SHARE = 5.0, 0.15


class Example(NamedTuple):
    r"""``compare`` gives the precision and recall of some answers. ``terms``
    are the names in its SPARQL, if it came with that."""

    text: str
    topics: Sequence[str]
    num_answers: int
    compare: Callable[[Iterable[object]], tuple[float, float]]
    terms: set[str] | None


class Teacher:
    r"""Searches and fits in turns, since better weights find more of the right
    readings. ``example`` returns one by its number."""

    def __init__(
        self, parser: Parser, example: Callable[[int], Example], count: int
    ) -> None:
        self.parser, self.example, self.count = parser, example, count
        self.evidence, self._limits = Evidence(), LimitFinder(parser.schema)
        self._uses: dict[int, set[str] | None] = {}
        self._is_complete: dict[int, bool] = {}

    @property
    def num_read(self) -> int:
        return len(self._uses)

    @property
    def num_solved(self) -> int:
        return sum(uses is not None for uses in self._uses.values())

    def summary(self) -> str:
        if not self.num_read:
            return (
                'The budget was too small to learn from any of the questions'
            )
        return (
            f'The parser read {self.num_read:,} of the {self.count:,} '
            f'examples, and learned from the {self.num_solved:,} whose '
            f'answers it could reach'
        )

    def run(self, steps: int | None, deadline: float) -> None:
        r"""``steps`` is the most questions to read."""
        total = _MAX_PASSES * self.count if steps is None else steps
        last_search = (
            deadline - _FIT_SHARE * (deadline - time.monotonic())
            if steps is None
            else math.inf
        )
        next_fit = min(_FIRST_ROUND, self.count)
        for step in tqdm(
            range(total), unit=' questions', disable=None, leave=False
        ):
            if time.monotonic() > last_search:
                break
            if step == next_fit:
                self._fit(last_search)
                next_fit += min(step, self.count)
            self._read(step % self.count)
        self._fit(deadline)

    def finish(self) -> None:
        r"""After an interruption, a short fit keeps what has been read."""
        self._fit(time.monotonic() + _FIT_SECONDS)

    def _read(self, at: int) -> None:
        example, readings = self.example(at), list[Reading]()
        with suppress(Unanswerable):
            lookup, readings = self.parser.parse(
                example.text, example.topics, beam=2 * BEAM
            )
        rights = self._judged(at, example, readings)
        self._uses.setdefault(at, None)
        if readings:
            self._limits.notice(at, lookup, readings, example.compare)
        if not any(rights):
            return
        right = [r for r, own in zip(readings, rights, strict=True) if own]
        wrong = [
            r for r, own in zip(readings, rights, strict=True) if own is False
        ]
        rows = [(r.all_features(), True) for r in right[:_MAX_RIGHT]]
        self.evidence.add(
            at, rows + [(r.all_features(), False) for r in wrong[:_MAX_WRONG]]
        )
        self._uses[at] = {use_of(s, lookup) for s in right[0].sketch.senses()}

    def _judged(
        self, at: int, example: Example, readings: list[Reading]
    ) -> list[bool | None]:
        r"""In an incomplete graph, the reading that gives most of the answers
        is right, and one that gives nothing may be."""
        executor, recalls = Executor(self.parser.schema), []
        for reading in readings:
            precision = recall = 0.0
            if len(reading.answers) <= example.num_answers:
                precision, recall = example.compare(
                    executor.readable(reading.meaning, reading.answers)
                )
            recalls.append(recall * (precision == 1))
        best = max(recalls, default=0)
        if best > 0:
            self._is_complete[at] = best == 1
        if self._has_gaps and best > 0:
            return [
                x == best or (None if len(r.answers) == 0 else False)
                for x, r in zip(recalls, readings, strict=True)
            ]
        rights = [recall == 1 for recall in recalls]
        alike = [
            own and self._has_terms(r, example)
            for own, r in zip(rights, readings, strict=True)
        ]
        return list(alike if any(alike) else rights)

    @property
    def _has_gaps(self) -> bool:
        found = self._is_complete
        return len(found) >= 20 and sum(found.values()) < _MIN_COMPLETE * len(
            found
        )

    def _has_terms(self, reading: Reading, example: Example) -> bool:
        names = self.parser.schema.names
        steps = (node.step for node in reading.sketch.nodes if node.step >= 0)
        return example.terms is None or all(
            local_name(names[s // 2]) in example.terms for s in steps
        )

    def _fit(self, deadline: float) -> None:
        general, parser = general_weights(), self.parser
        prior = dict(general)
        if (
            self._has_gaps
        ):  # Then an empty answer says little against a reading.
            prior |= {
                n: x / 4
                for n, x in general.items()
                if n.startswith(('no answer', 'entity lacks'))
            }
        fitted = self.evidence.fit(prior, parser.weights, deadline)
        shifts = {
            n: round(fitted.get(n, 0) - general.get(n, 0), 3)
            for n in {*fitted, *general}
        }
        counts = Counter(
            use for uses in self._uses.values() for use in uses or ()
        )
        parser.adopt(
            dataclasses.replace(
                parser.knowledge,
                shifts={name: x for name, x in sorted(shifts.items()) if x},
                familiar=sorted(
                    use for use, count in counts.items() if count > 1
                ),
                limits=self._limits.found(),
            )
        )
