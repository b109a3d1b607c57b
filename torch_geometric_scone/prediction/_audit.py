r"""Judges each stated fact by a model and paths that have not seen it.

The facts are split into folds, and each is hidden in turn. A network learns
to tell the hidden facts from copies of them with one end replaced, so its
log-odds :math:`z` estimate :math:`\log p(x | stated) / p(x | wrong)` for the
features :math:`x`. If a share :math:`w` of the stated facts is wrong, Bayes'
rule gives

.. math::
    P(wrong | x) = w \, p(x | wrong) / p(x | stated) = w e^{-z}

The denominator needs no further term, as the stated facts include the wrong.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy.special import softmax
from torch import Tensor

from .._budgets import Budget
from .._jobs import current_job
from .._progress import tracked
from .._ragged import Ragged
from ..graph import KnowledgeGraph, assign_folds
from ..models import ComplEx
from ._examples import Examples
from ._impossible import misplaced_ends, second_values
from ._kinds import EntityKinds
from ._learning import fit_correction
from ._mining import functional_directions, mine_rules
from ._networks import Correction
from ._paths import WeightedFacts, chunks
from ._predictor import log_confidence
from ._ranks import as_tensors, by_slot, model_scores, with_inverses
from ._reasons import REASON_KEYS, Reasons, named, without_rule
from ._rules import BEST, LINKED, NUM_RULE_FEATURES, Rules
from ._slots import LOG_COUNT, LOG_DOMAIN_SHARE, slot_features
from ._tables import fact_table

# The share of the stated facts that is assumed to be wrong.
_WRONG_SHARE = 0.01
# No fact is called wrong with certainty.
_MIN_PROBABILITY = 0.01
_FOLDS, _COPIES = 5, 2
# A copy's wrong target is drawn from the relation's targets by frequency, from
# those uniformly, or from all entities, with these probabilities.
_CORRUPTIONS = (0.48, 0.48, 0.04)
# The log-odds of a relation with n facts shrink by n / (n + _PSEUDO_COUNT).
_PSEUDO_COUNT = 20
_MIN_FACTS = 100
# A target is expected if a rule or the ComplEx gives it more than this.
_SURE = 0.5
# A relation has one value if its sources have fewer than this on average.
_ONE_VALUE = 1.5
# Where one value belongs, this share of the further ones is wrong.
_SURPLUS = 0.98
# The two ends' degrees and slots give six features, and the pair the rest.
_NUM_END_FEATURES = 6
_NUM_FEATURES = NUM_RULE_FEATURES + 12


class Audit:
    r"""The probability that each of a graph's facts is right. ``train``
    makes a ComplEx from a graph's train facts."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        train: Callable[[KnowledgeGraph], ComplEx],
        seed: int,
    ) -> None:
        self.graph, self.facts = graph, graph.facts_up_to('test')
        if len(self.facts) < _MIN_FACTS:
            raise ValueError(
                f'An audit learns what is usual from the graph, and needs at '
                f'least {_MIN_FACTS} facts (got {len(self.facts)})'
            )
        self.index = graph.adjacency('test')
        paths = WeightedFacts.of(self.index)
        self.directions = functional_directions(
            self.index, graph.num_relations
        )
        self.rules = mine_rules(paths, self.directions, seed, effort=0.5)
        self.reason = Reasons(graph, paths, self.rules, self.directions)
        rng = np.random.default_rng((seed, 9))
        directed = with_inverses(self.facts)
        corrupted = _corrupted_targets(directed, graph.num_nodes, rng)
        targets = np.column_stack([directed[:, 2], corrupted])
        fold = assign_folds(self.facts, graph.num_nodes, _FOLDS, rng)

        x = torch.empty(*targets.shape, _NUM_FEATURES)
        self.expected = np.empty(len(directed), np.int64)
        for number in tracked(range(_FOLDS), 'Auditing'):
            current_job().check()
            rest = {'train': self.facts[fold != number]}
            hidden = np.flatnonzero(np.tile(fold == number, 2))
            others = KnowledgeGraph(graph.entities, graph.relations, rest)
            x[hidden], self.expected[hidden] = _Fold(
                others, train(others), self.rules
            ).describe(directed[hidden], targets[hidden])

        copies = np.repeat(directed[:, None], targets.shape[1], axis=1)
        copies[:, :, 2] = targets
        is_true = self.index.are_stated(copies.reshape(-1, 3))
        odds = _log_odds_of_being_stated(x, directed, is_true, graph, seed)
        sizes = np.bincount(directed[:, 1])[directed[:, 1]]
        odds *= sizes / (sizes + _PSEUDO_COUNT)
        # Nothing is known of an entity with no other fact.
        odds[(x[:, 0, :2] == 0).any(dim=1).numpy()] = 0
        # The two ends judge one fact, so their mean is the steadier estimate.
        self.log_odds = odds.reshape(2, -1).mean(axis=0)
        ratio, self.faults = misplaced_ends(graph, self.index, self.facts)
        # The network's verdict on a fact of the wrong kind is no help.
        is_odd = ratio > 0
        self.log_odds[is_odd] = (
            self.log_odds[is_odd].clip(max=0) - ratio[is_odd]
        )
        for rows in second_values(
            graph, self.index, self.facts, self.directions
        ):
            # All values but one are wrong, and the odds say which is right.
            right = softmax(self.log_odds[rows])
            doubt = np.log(_WRONG_SHARE / (_SURPLUS * (1 - right) + 1e-9))
            self.log_odds[rows] = np.minimum(self.log_odds[rows], doubt)
            for row in rows[right < 0.9].tolist():
                self.faults.setdefault(
                    row, f'It is one of {len(rows)} values where one belongs.'
                )
        wrong = _WRONG_SHARE * np.exp(-self.log_odds)
        self.probability = (1 - wrong).clip(min=_MIN_PROBABILITY)

    def table(self, relation: int | None, top: int) -> pd.DataFrame:
        order = np.argsort(self.log_odds, kind='stable')
        if relation is not None:
            order = order[self.facts[order, 1] == relation]
        rows = [
            named(self.graph, *self.facts[row])
            | {'probability': self.probability[row]}
            | self._alternative(row)
            for row in order[:top]
        ]
        columns = ('expected', *REASON_KEYS)
        return fact_table(self.graph, rows, columns, wrong=_WRONG_SHARE)

    def _alternative(self, row: int) -> dict[str, Any]:
        r"""The unstated fact that the other facts point to instead, or else
        a usual path that this fact lacks."""
        if row in self.faults:
            return without_rule(self.faults[row])
        head, relation, tail = self.facts[row].tolist()
        if self.directions[relation // 2] != relation:
            head, relation, row = tail, relation ^ 1, row + len(self.facts)
        fact = head, relation, int(self.expected[row])
        # Where there are several values, one more is no alternative.
        counts = self.index.counts(relation)
        is_single = counts.sum() < _ONE_VALUE * np.count_nonzero(counts)
        if (
            not is_single
            or fact[2] < 0
            or self.index.are_stated(np.array([fact]))[0]
        ):
            return self.reason.against(*self.facts[row % len(self.facts)])
        return {'expected': named(self.graph, *fact)} | self.reason(*fact)


def _corrupted_targets(
    facts: np.ndarray, num_nodes: int, rng: np.random.Generator
) -> np.ndarray:
    r"""Draws a wrong target for each copy of each fact."""
    drawn = rng.integers(num_nodes, size=(len(facts), _COPIES))
    order = np.argsort(facts[:, 1], kind='stable')
    for rows in np.split(order, np.flatnonzero(np.diff(facts[order, 1])) + 1):
        shape, pool = (len(rows), _COPIES), facts[rows, 2]
        ways = [rng.choice(p, shape) for p in (pool, np.unique(pool))]
        kind = rng.choice(len(_CORRUPTIONS), shape, p=_CORRUPTIONS)
        drawn[rows] = np.choose(kind, [*ways, drawn[rows]])
    return drawn


@torch.no_grad()
def _log_odds_of_being_stated(
    x: Tensor,
    facts: np.ndarray,
    is_true: np.ndarray,
    graph: KnowledgeGraph,
    seed: int,
) -> np.ndarray:
    r"""Fits a network to tell facts from their copies, and returns its
    log-odds for the facts. ``x[i]`` has the features of fact ``i``, and then
    those of its copies. A copy that ``is_true`` is left out."""
    count, width, channels = x.shape
    relation = torch.from_numpy(facts[:, 1])
    is_fact = (torch.arange(width) == 0).repeat(count)
    examples = Examples(
        x.view(-1, channels),
        relation.repeat_interleave(width),
        is_fact.float(),
        torch.where(is_fact, 1.0, 1 / _COPIES),
        torch.from_numpy(facts[:, 0] + facts[:, 2]).repeat_interleave(width),
    ).take(is_fact | ~torch.from_numpy(is_true))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Correction(channels, graph.num_relations, 64)

    def loss(batch: Examples) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            network(batch.x, batch.relation), batch.label, reduction='none'
        )

    steps = min(6000, 200 + count // 50)
    fit_correction(network, loss, examples, Budget(steps=steps), 0.1)
    return network(x[:, 0], relation).double().numpy()


class _Fold:
    r"""A graph that lacks one fold, and a model of it."""

    def __init__(
        self, graph: KnowledgeGraph, model: ComplEx, rules: Rules
    ) -> None:
        self.index = graph.adjacency('train')
        self.paths = WeightedFacts.of(self.index)
        self.kinds = EntityKinds.of(self.index, graph.num_relations)
        self.model, self.rules = model, rules

    @torch.no_grad()
    def describe(
        self, facts: np.ndarray, targets: np.ndarray
    ) -> tuple[Tensor, np.ndarray]:
        r"""Returns the features of each fact's slot with its ``targets``,
        and the target that is expected there, or -1."""
        x = np.empty((*targets.shape, _NUM_FEATURES), np.float32)
        expected = np.empty(len(facts), np.int64)
        slots, members = by_slot(facts)
        for rows in chunks(len(slots), self.index.num_nodes):
            chunk = members.take(rows)
            ids = chunk.values
            x[ids, :, _NUM_END_FEATURES:], expected[ids] = self._of_pairs(
                slots[rows], chunk, targets[ids]
            )
        log_degree = np.log1p(self.index.degree)
        x[:, :, 0], x[:, :, 1] = log_degree[facts[:, :1]], log_degree[targets]
        x[:, :, 2:4] = self._of_slots(facts[:, :1], facts[:, 1:2])
        x[:, :, 4:6] = self._of_slots(targets, facts[:, 1:2] ^ 1)
        return torch.from_numpy(x), expected

    def _of_slots(
        self, entities: np.ndarray, relations: np.ndarray
    ) -> np.ndarray:
        keys = relations * self.index.num_nodes + entities
        keys, places = np.unique(keys, return_inverse=True)
        slots = np.column_stack(np.divmod(keys, self.index.num_nodes)[::-1])
        x, _ = slot_features(self.index, self.kinds, slots)
        return x[:, [LOG_COUNT, LOG_DOMAIN_SHARE]][places]

    def _of_pairs(
        self, slots: np.ndarray, members: Ragged, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        size, source = self.index.num_nodes, slots[:, 0]
        cell, rule_features, is_stated = self.rules.fire(self.paths, slots)
        device = self.model.node_emb.weight.device
        scores = model_scores(self.model)(*as_tensors(slots, device)).cpu()
        scores.view(-1)[cell[is_stated]] = -30
        norm = scores.logsumexp(dim=1).numpy()
        favourite = scores.numpy().argmax(axis=1)
        highest = scores.numpy()[np.arange(len(slots)), favourite] - norm

        confidence = rule_features[:, BEST] * ~is_stated
        surest = np.zeros(len(slots), np.float32)
        np.maximum.at(surest, cell // size, confidence)
        expected = np.where(highest > np.log(_SURE), favourite, -1)
        is_surest = (confidence == surest[cell // size]) & (confidence > _SURE)
        expected[cell[is_surest] // size] = cell[is_surest] % size

        row = np.repeat(np.arange(len(slots)), members.counts)[:, None]
        at = np.zeros(len(slots) * size, np.int32)
        at[cell] = np.arange(1, len(cell) + 1)
        fired = np.pad(rule_features, ((1, 0), (0, 0)))[
            at[row * size + targets]
        ]
        score = scores.numpy()[row, targets]
        columns = np.broadcast_arrays(
            score,
            score - norm[row],
            highest[row],
            surest[row],
            fired[:, :, BEST],
            fired[:, :, LINKED],
            targets == source[row],
        )
        rates = log_confidence(torch.from_numpy(fired[:, :, :LINKED])).numpy()
        return np.dstack([*columns, rates]), expected[row[:, 0]]
