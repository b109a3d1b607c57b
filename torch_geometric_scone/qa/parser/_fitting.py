r"""Fits weights under which the right readings of questions are likeliest."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from scipy import optimize, sparse

from ..._budgets import now
from ._weights import PER_GRAPH

# These are the prior's standard deviations for a general weight and for a
# weight of one graph.
_SPREADS = 0.7, 1.0
_MAX_KEPT, _MAX_ITERATIONS = 60, 100


class ReadingPool:
    r"""Holds the right and wrong readings of each training question. Readings
    of earlier searches stay, so that a corrected mistake does not come back.
    """

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self._rows: dict[
            object, dict[bytes, tuple[np.ndarray, np.ndarray, bool]]
        ] = {}

    def add(
        self,
        question: object,
        readings: Iterable[tuple[Iterable[tuple[str, float]], bool]],
    ) -> None:
        rows = self._rows.setdefault(question, {})
        for features, is_right in reversed(list(readings)):
            names, values = zip(*features, strict=True)
            ids = [
                self.columns.setdefault(n, len(self.columns)) for n in names
            ]
            row = (
                np.array(ids, np.int32),
                np.array(values, np.float32),
                is_right,
            )
            key = (
                row[0].tobytes()
                + row[1].round(2).tobytes()
                + bytes([is_right])
            )
            rows.pop(key, None)
            rows[key] = row
        for key in [k for k, row in rows.items() if not row[2]][:-_MAX_KEPT]:
            del rows[key]

    def fit(
        self,
        prior: Mapping[str, float],
        start: Mapping[str, float],
        deadline: float = np.inf,
        fixed: Collection[str] = (),
    ) -> dict[str, float]:
        r"""Maximises the marginal likelihood of the right readings, with a
        Gaussian around the ``prior``. The ``fixed`` weights keep their prior.
        """
        usable = {
            q: list(rows.values())
            for q, rows in self._rows.items()
            if any(row[2] for row in rows.values())
        }
        if not usable:
            return dict(start)
        ids, values, rights = zip(
            *(r for rows in usable.values() for r in rows), strict=True
        )
        ptr = np.cumsum([0, *map(len, ids)])
        names, is_right = list(self.columns), np.array(rights)
        table = sparse.csr_array(
            (np.concatenate(values).astype(float), np.concatenate(ids), ptr),
            (len(ids), len(names)),
        )
        table.sum_duplicates()
        counts = np.array(list(map(len, usable.values())))
        firsts = counts.cumsum() - counts
        centre = np.array([prior.get(name, 0.0) for name in names])
        spread = np.array(
            [
                _SPREADS[n.startswith(PER_GRAPH)] * (n not in fixed)
                for n in names
            ]
        )

        def softmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            top = np.maximum.reduceat(scores, firsts)
            odds = np.exp(scores - top.repeat(counts))
            total = np.add.reduceat(odds, firsts)
            return odds / total.repeat(counts), np.log(total) + top

        def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
            scores = table @ (centre + spread * shift)
            every, log_every = softmax(scores)
            right, log_right = softmax(np.where(is_right, scores, -np.inf))
            gradient = (every - right) @ table
            return (
                log_every - log_right
            ).sum() + shift @ shift / 2, spread * gradient + shift

        def stop(_: np.ndarray) -> None:
            if now() > deadline:
                raise StopIteration

        first = np.array([start.get(name, 0.0) for name in names]) - centre
        result = optimize.minimize(
            loss,
            first / spread.clip(1e-9) * (spread > 0),
            jac=True,
            method='L-BFGS-B',
            callback=stop,
            options={'maxiter': _MAX_ITERATIONS, 'ftol': 1e-6},
        )
        fitted = zip(
            names, (centre + spread * result.x).round(3).tolist(), strict=True
        )
        return {
            n: x
            for n, x in (dict(prior) | dict(fitted)).items()
            if abs(x) >= 0.005
        }
