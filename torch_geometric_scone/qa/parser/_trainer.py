r"""Trains a parser from questions and their answers. A reading counts as right
if it gives those answers."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ..._budgets import now
from ..._progress import tracked
from ..text import Unanswerable
from ._confidence import usage_key
from ._fitting import ReadingPool
from ._limits import LimitFinder
from ._lookup import SKIPPED_LINK, Lookup
from ._parser import BEAM, GAP_FEATURES, Parser
from ._readings import Reading
from ._supervision import Example, closest, faults, recalls
from ._weights import CONTEXT, Weights, general_weights

_MAX_PASSES, _FIRST_ROUND = 4, 100
_MAX_WRONG, _MAX_RIGHT = 30, 8
# Among the questions for which some reading gives only right answers, this
# share must get all answers, or the graph counts as incomplete.
_MIN_COMPLETE = 0.7
_MIN_SEEN, _BARRED = 40, -8.0
_FIT_SECONDS, _FIT_SHARE = 5.0, 0.15


class ParserTrainer:
    r"""Alternates between searching and fitting, since better weights find
    more of the right readings. ``example`` returns an example by its index."""

    def __init__(
        self, parser: Parser, example: Callable[[int], Example], count: int
    ) -> None:
        self.parser, self.example, self.count = parser, example, count
        self.pool, self._limits = ReadingPool(), LimitFinder(parser.schema)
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
        r"""Trains on at most ``steps`` questions, counting repeats."""
        total = _MAX_PASSES * self.count if steps is None else steps
        last_search = (
            deadline - _FIT_SHARE * (deadline - now())
            if steps is None
            else math.inf
        )
        next_fit = min(_FIRST_ROUND, self.count)
        for step in tracked(range(total), 'Learning'):
            if now() > last_search:
                break
            if step == next_fit or self._has_new_gaps:
                self._fit(last_search)
                next_fit = step + min(step, self.count)
            self._read(step % self.count)
        self._fit(deadline)

    def finish(self) -> None:
        r"""Fits briefly after an interruption, to keep what has been read."""
        self._fit(now() + _FIT_SECONDS)

    def _read(self, at: int) -> None:
        example, readings = self.example(at), list[Reading]()
        with suppress(Unanswerable):
            lookup, readings = self.parser.parse(
                example.text, example.topics, beam=2 * BEAM
            )
        rights = self._judged(at, example, readings)
        is_right = any(rights[:1])
        if readings:
            self._limits.notice(at, lookup, readings, example.compare)
        # An example that has not been learned from shows how far the taught
        # parser can be trusted.
        # Its logistic regression is a choice between two rows.
        if readings and at not in self._uses and self.parser.knowledge.shifts:
            found = self.parser.assess(lookup, readings).features
            trusted = [(name, x) for name, x, _ in found]
            self.pool.add(
                (at,), [(trusted, is_right), ([(CONTEXT, 0)], not is_right)]
            )
        self._uses.setdefault(at, None)
        rights = self._faultless(example, readings, rights)
        if readings and not any(rights) and lookup.has_links:
            more = self._explored(example)
            rights += self._faultless(
                example, more, self._judged(at, example, more)
            )
            readings = readings + more
        rights = closest(example, readings, rights, self.parser.schema)
        if not any(rights):
            return
        right = list(itertools.compress(readings, rights))
        wrong = [r for r, ok in zip(readings, rights, strict=True) if not ok]
        rows = [(_features(r, lookup), True) for r in right[:_MAX_RIGHT]]
        rows += [(_features(r, lookup), False) for r in wrong[:_MAX_WRONG]]
        self.pool.add(at, rows)
        self._uses[at] = {
            usage_key(e, lookup) for e in right[0].parse.entries()
        }

    def _explored(self, example: Example) -> list[Reading]:
        r"""Searches again, with a step for each noun in a chain. The weights
        would rather skip a word that they have not yet learned."""
        weights = Weights(self.parser.weights | {SKIPPED_LINK: _BARRED})
        try:
            return self.parser.parse(
                example.text, example.topics, beam=2 * BEAM, weights=weights
            ).readings
        except Unanswerable:
            return []

    def _faultless(
        self, example: Example, readings: list[Reading], rights: list[bool]
    ) -> list[bool]:
        r"""A reading with a fault has the answers by chance. A query may
        differ from a right one in one term, such as a name's attribute."""
        allowed = 0 if example.terms is None else 1
        return [
            is_right
            and faults(example, reading, self.parser.schema) <= allowed
            for reading, is_right in zip(readings, rights, strict=True)
        ]

    def _judged(
        self, at: int, example: Example, readings: list[Reading]
    ) -> list[bool]:
        r"""Returns which readings are right. In an incomplete graph, a part of
        the answers is enough. There, no reading counts if the likeliest one is
        empty, since it may be right and the others may give answers by chance.
        """
        found = recalls(example, readings, self.parser.schema)
        if any(found) and not self._ignores_gaps:
            was_complete = self._is_complete.get(at, False)
            self._is_complete[at] = was_complete or max(found) == 1
        if self._ignores_gaps and readings:
            is_informative = not readings[0].is_empty
            return [is_informative and recall > 0 for recall in found]
        return [recall == 1 for recall in found]

    @property
    def _has_new_gaps(self) -> bool:
        found = self._is_complete
        if self._ignores_gaps or len(found) < _MIN_SEEN:
            return False
        return sum(found.values()) < _MIN_COMPLETE * len(found)

    def _fit(self, deadline: float) -> None:
        general, parser = general_weights(), self.parser
        if self._has_new_gaps:  # Earlier readings were judged too strictly.
            self.pool, self._ignores_gaps = ReadingPool(), True
            self._uses = dict.fromkeys(self._uses)
        knowledge = dataclasses.replace(
            parser.knowledge, is_incomplete=self._ignores_gaps
        )
        parser.adopt(knowledge)
        fixed = {name: parser.weights[name] for name in GAP_FEATURES}
        start = general if not self.pool.columns else parser.weights
        fitted = self.pool.fit(general | fixed, start | fixed, deadline, fixed)
        shifts = {
            n: round(fitted.get(n, 0) - general.get(n, 0), 3)
            for n in {*fitted, *general} - {*fixed}
        }
        counts = Counter(
            use for uses in self._uses.values() for use in uses or ()
        )
        parser.adopt(
            dataclasses.replace(
                knowledge,
                shifts={name: x for name, x in sorted(shifts.items()) if x},
                familiar=sorted(
                    use for use, count in counts.items() if count > 1
                ),
                limits=self._limits.found(),
            )
        )


def _features(reading: Reading, lookup: Lookup) -> list[tuple[str, float]]:
    r"""Examples leave the context network as it is, and only weigh its sum."""
    features = reading.all_features()
    context = CONTEXT, lookup.scorer.context(features)
    return [context, *((name, x) for name, x, _ in features)]
