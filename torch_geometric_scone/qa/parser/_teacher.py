r"""Teaches a parser from questions and their answers. A reading is taken as
right if it gives those answers."""

import dataclasses
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._progress import tracked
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
_MIN_COMPLETE, _GAP_FACTOR = 0.7, 0.1
_MIN_SEEN = 40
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
        self._ignores_gaps = False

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
        for step in tracked(range(total), 'Learning'):
            if time.monotonic() > last_search:
                break
            if step == next_fit or self._has_new_gaps:
                self._fit(last_search)
                next_fit = step + min(step, self.count)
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
        right = list(itertools.compress(readings, rights))
        wrong = [r for r, own in zip(readings, rights, strict=True) if not own]
        rows = [(r.all_features(), True) for r in right[:_MAX_RIGHT]]
        rows += [(r.all_features(), False) for r in wrong[:_MAX_WRONG]]
        self.evidence.add(at, rows)
        self._uses[at] = {use_of(s, lookup) for s in right[0].sketch.senses()}

    def _judged(
        self, at: int, example: Example, readings: list[Reading]
    ) -> list[bool]:
        r"""In an incomplete graph, a part of the answers is enough. But if the
        likeliest reading gives nothing there, it may be right all the same,
        and a reading that gives answers by chance would mislead."""
        executor, recalls = Executor(self.parser.schema), []
        for own in readings:
            precision = recall = 0.0
            if len(own.answers) <= example.num_answers:
                answers = executor.readable(own.meaning, own.answers)
                precision, recall = example.compare(answers)
            recalls.append(recall * (precision == 1))
        if any(recalls) and not self._ignores_gaps:
            self._is_complete[at] = max(recalls) == 1
        if self._ignores_gaps and readings:
            is_telling = not readings[0].is_empty
            return [is_telling and recall > 0 for recall in recalls]
        rights = [recall == 1 for recall in recalls]
        alike = [
            own and self._has_terms(r, example)
            for own, r in zip(rights, readings, strict=True)
        ]
        return alike if any(alike) else rights

    @property
    def _has_new_gaps(self) -> bool:
        found = self._is_complete
        if self._ignores_gaps or len(found) < _MIN_SEEN:
            return False
        return sum(found.values()) < _MIN_COMPLETE * len(found)

    def _has_terms(self, reading: Reading, example: Example) -> bool:
        names = self.parser.schema.names
        steps = (node.step for node in reading.sketch.nodes if node.step >= 0)
        return example.terms is None or all(
            local_name(names[s // 2]) in example.terms for s in steps
        )

    def _fit(self, deadline: float) -> None:
        general, parser = general_weights(), self.parser
        if self._has_new_gaps:  # All so far is suspect.
            self.evidence, self._ignores_gaps = Evidence(), True
            self._uses = dict.fromkeys(self._uses)
        # With gaps, an empty answer says little against a reading.
        fixed = {
            name: x * _GAP_FACTOR
            for name, x in general.items()
            if self._ignores_gaps
            and name.startswith(('no answer', 'entity lacks'))
        }
        start = general if not self.evidence.columns else parser.weights
        fitted = self.evidence.fit(
            general | fixed, start | fixed, deadline, fixed
        )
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
