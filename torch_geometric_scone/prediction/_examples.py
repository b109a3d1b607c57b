r"""Weighted samples that stand for all slots and all unstated facts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..graph import Adjacency
from ._gaps import Gaps
from ._odds import FactOdds
from ._paths import chunks
from ._predictor import NORM, SLOT_LACK
from ._slots import LACK, slot_features

_SLOTS = 150_000
# Of a row's best guesses, the one at rank k is taken with the chance 6 / k.
_SURE_RANKS, _RANKED, _UNIFORM = 6, 200, 12


class Examples(NamedTuple):
    r"""``found`` is how many held-out facts each is, and ``weight`` how many
    like it it stands for. Those of one ``group`` are not independent."""

    x: Tensor
    relation: Tensor
    found: Tensor
    weight: Tensor
    group: Tensor

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def take(self, rows: Tensor) -> 'Examples':
        return Examples(*(part[rows] for part in self))

    def to(self, device: torch.device) -> 'Examples':
        return Examples(*(part.to(device) for part in self))


class Targets(NamedTuple):
    r"""The held-out facts of a relation, or of an inverse one."""

    relation: int
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray


def by_relation(gaps: Gaps, num_relations: int) -> Iterator[Targets]:
    for relation in range(num_relations):
        rows = gaps.facts[:, 1] == relation & ~1
        head, _, tail = gaps.facts[rows].T
        ends = (tail, head) if relation % 2 else (head, tail)
        yield Targets(relation, *ends, gaps.weight[rows])


def quotas(gaps: Gaps, num_relations: int, total: float) -> np.ndarray:
    r"""Shares out a number of examples, favouring the rarer relations."""
    sizes = np.bincount(gaps.stated[:, 1], minlength=num_relations)[::2]
    shares = np.repeat(sizes**0.7, 2)
    return np.maximum(4, total * shares / shares.sum())


def _draw_slots(
    lack: np.ndarray, found: np.ndarray, quota: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns entities and their weights. A third of the quota goes to slots
    with a held-out fact, and the rest favours those that are likely to."""
    is_found = found > 0
    chance = sum(part / part.sum() for part in (lack, np.sqrt(lack)))
    chance = np.where(is_found, 1 / max(1, is_found.sum()), chance)
    chance = (chance * quota / 3).clip(max=1)
    drawn = np.flatnonzero(rng.random(len(chance)) < chance)
    return drawn, (1 / chance[drawn]).astype(np.float32)


def slot_examples(
    index: Adjacency, gaps: Gaps, num_relations: int, rng: np.random.Generator
) -> Examples:
    quota = quotas(gaps, num_relations, _SLOTS)

    def draw(targets: Targets, rng: np.random.Generator) -> Examples:
        relation, source, _, weight = targets
        x = slot_features(index, relation)
        found = np.bincount(source, weight, len(x)).astype(np.float32)
        lack = np.exp(x[:, LACK])
        drawn, weight = _draw_slots(lack, found, quota[relation], rng)
        relations = np.full(len(drawn), relation)
        arrays = x[drawn], relations, found[drawn], weight, drawn
        return Examples(*map(torch.from_numpy, arrays))

    jobs = by_relation(gaps, num_relations), rng.spawn(num_relations)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return Examples.concat(list(pool.map(draw, *jobs)))


def fact_examples(
    odds: FactOdds, targets: Targets, quota: float, rng: np.random.Generator
) -> Iterator[Examples]:
    size = odds.index.num_nodes
    lack = (
        odds.slots([targets.relation])[0][:, SLOT_LACK - NORM]
        .exp()
        .cpu()
        .numpy()
    )
    found = np.bincount(targets.source, minlength=size)
    sources, weights = _draw_slots(lack, found, quota, rng)
    for chunk in chunks(len(sources), size):
        yield _draw_facts(odds, targets, sources[chunk], weights[chunk], rng)


def _draw_facts(
    odds: FactOdds,
    targets: Targets,
    sources: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> Examples:
    r"""Takes the held-out facts of some sorted sources, and of the others
    mostly the likely ones."""
    size, count = odds.index.num_nodes, len(sources)
    source = torch.from_numpy(sources).to(odds.device)
    rows = odds.rows(source, torch.full_like(source, targets.relation))
    best = rows.guess.topk(min(_RANKED, size)).indices.cpu().numpy()
    starts = size * np.arange(count)[:, None]
    best += starts
    chance = (_SURE_RANKS / np.arange(1, best.shape[1] + 1)).clip(max=1)
    is_drawn = rng.random(best.shape) < chance
    anywhere = (starts + rng.integers(size, size=(count, _UNIFORM))).ravel()
    anywhere = anywhere[~np.isin(anywhere, best, kind='table')]
    is_own = np.isin(targets.source, sources)
    held_out = size * np.searchsorted(sources, targets.source[is_own])
    held_out += targets.target[is_own]

    cells = np.concatenate([held_out, best[is_drawn], anywhere])
    chance = np.concatenate(
        [
            np.ones(len(held_out)),
            np.broadcast_to(chance, best.shape)[is_drawn],
            np.full(len(anywhere), _UNIFORM / size),
        ]
    )
    found = np.zeros(len(cells), np.float32)
    found[: len(held_out)] = targets.weight[is_own]
    is_false = ~np.isin(cells, np.append(held_out, rows.stated.cpu().numpy()))
    kept = np.flatnonzero(is_false | (found > 0))
    kept = kept[np.argsort(cells[kept], kind='stable')]
    cells, chance, found = cells[kept], chance[kept], found[kept]
    row = cells // size
    # Each fact can be drawn from both of its ends.
    weight = (weights[row] / chance / 2).astype(np.float32)
    x = odds.features(rows, torch.from_numpy(cells).to(odds.device))
    relation = np.full(len(cells), targets.relation)
    is_narrow = odds.predictor._side(rows.relation[:1]).item() == 0
    group = sources[row] if is_narrow else cells % size
    arrays = relation, found, weight, group
    return Examples(x.cpu(), *map(torch.from_numpy, arrays))
