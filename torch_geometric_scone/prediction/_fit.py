r"""Learns a predictor from the facts that its model has not seen."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter

from .._budgets import Budget, beyond_budget
from ..graph import Adjacency, KnowledgeGraph
from ..models import ComplEx
from ._check import check_relations
from ._examples import Examples, SlotPool
from ._held_out import held_out_facts, num_facts
from ._kinds import EntityKinds
from ._learning import fit_correction, fit_weights
from ._mining import functional_directions, mine_rules
from ._missing import ASSUMED, estimate_missing
from ._odds import FactOdds
from ._predictor import (
    LOG_NORM,
    LOG_SOFTMAX,
    NUM_END_FEATURES,
    NUM_PAIR_FEATURES,
    REFINE_THRESHOLD,
    SELF_LOOP_FEATURES,
    Predictor,
    check_missing,
)
from ._shared_values import SharedValues, shared_attributes
from ._text_model import fit_text_model

_MIN_HELD_OUT = 30
_MIN_ROWS, _ROWS = 500, 40_000
_MIN_STEPS, _MAX_STEPS = 50, 700
LEAST_EFFORT = 0.05
# How a limited time is divided. Each stage stops when it has done enough.
_STAGES = {'rules': 2, 'slots': 1, 'examples': 4, 'network': 1.5, 'check': 1.5}
# The linear weights have normal priors. These are the standard deviations of
# the part that all relations share, and of each relation's difference from it.
_SHARED_STD, _RELATION_STD = 0.7, 0.15
# One relation has few examples in a batch, so its part takes smaller steps.
_RELATION_STEP = 0.3


@torch.no_grad()
def fit_predictor(
    model: ComplEx,
    graph: KnowledgeGraph,
    *,
    missing: float | None = None,
    use_links: bool = True,
    use_values: bool = True,
    encoder: str | None = None,
    effort: float = 1.0,
    seconds: float | None = None,
    seed: int = 0,
) -> Predictor:
    r"""Mines rules, learns probabilities from the valid facts, and checks
    them relation by relation. No test fact is read.

    Args:
        model (ComplEx): A model that was trained on the train facts only.
        graph (KnowledgeGraph): Its graph.
        missing (float, optional): The share of the true facts that the graph
            lacks. (default: an estimate)
        use_links (bool, optional): Whether it may count for or against a fact
            that another one links the same two entities.
            (default: :obj:`True`)
        use_values (bool, optional): Whether rules may lead through values
            that entities share. (default: :obj:`True`)
        encoder (str, optional): A model of sentence-transformers, through
            which the entities' labels and descriptions inform the predictor.
            Node features do so in any case. (default: :obj:`None`)
        effort (float, optional): Scales the numbers of examples and steps.
            (default: :obj:`1.0`)
        seconds (float, optional): The time to aim at. The fit then does less
            work if it must, so its result depends on the machine. On a graph
            that is large enough for candidates, only the mining of rules is
            cut short. Learning from text comes on top.
            (default: no limit)
        seed (int, optional): Decides all samples. (default: :obj:`0`)
    """
    check_missing(missing)
    sizes = graph.num_nodes, graph.num_relations
    if not isinstance(model, ComplEx):
        raise TypeError(f'Expected a ComplEx (got {type(model).__name__})')
    if (model.num_nodes, model.num_relations) != sizes:
        raise ValueError(f'{model} is not a model of {graph}')
    device, text = model.node_emb.weight.device, None
    held_out = held_out_facts(graph, missing or ASSUMED, seed)
    can_be_fitted = len(held_out.facts) >= _MIN_HELD_OUT
    if (encoder or graph.x is not None) and can_be_fitted:
        with beyond_budget():
            text = fit_text_model(graph, encoder or '', effort, seed, device)
    stages: Iterator[Budget] = (
        part for _, part in Budget(seconds).stages(_STAGES)
    )
    index = Adjacency.of(held_out.stated, *sizes)
    directions = functional_directions(index, graph.num_relations)
    values = SharedValues(
        graph, shared_attributes(graph) if use_values else ()
    )
    paths = values.paths(index, held_out.stated)
    rules = next(stages).with_most_effort(
        lambda effort: mine_rules(paths, directions, seed, effort, use_links),
        min(effort, LEAST_EFFORT),
        effort,
    )
    is_estimated = missing is None
    if missing is None:
        known = graph.adjacency('val')
        missing = estimate_missing(
            graph,
            known,
            EntityKinds.of(known, graph.num_relations),
            values.paths(known, graph.facts_up_to('val')),
            rules,
            directions,
            len(graph.facts['test']) / num_facts(graph),
        ).overall
        held_out = held_out_facts(graph, missing, seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        predictor = Predictor(
            model, rules, directions, missing, use_links, text
        )
    predictor.to(device)
    predictor._is_estimated = is_estimated
    predictor._attributes = values.attributes
    predictor._is_split_by_pair = graph.is_split_by_pair
    counts = np.bincount(held_out.facts[:, 1] // 2, minlength=len(directions))
    predictor._num_held_out.copy_(torch.from_numpy(counts))
    if not can_be_fitted:
        return predictor

    predictor._fitted_gap = held_out.unstated_share
    label_frequency = held_out.label_frequency
    odds = FactOdds(predictor, index, paths)
    pool = SlotPool(odds, held_out, np.random.default_rng((seed, 8)))
    steps = effort**0.5 * len(held_out.facts) / 6
    if odds.candidates is not None:
        # Indexing a large graph takes up the time. What follows costs little
        # beside that, and cutting it short gives false facts high odds.
        stages = itertools.repeat(Budget())

    def network_budget() -> Budget:
        count = int(np.clip(steps, _MIN_STEPS, _MAX_STEPS))
        return Budget(next(stages).seconds, count, least_steps=_MIN_STEPS)

    slots = pool.slot_examples().to(device)
    _fit_slots(predictor, slots, label_frequency, network_budget())
    rows = max(_MIN_ROWS, effort * min(_ROWS, 8 * len(held_out.facts)))
    examples = pool.fact_examples(int(rows), next(stages).deadline())
    examples = examples.to(device)
    model_only = _fit_linear(
        predictor, examples, label_frequency, 150, _model_only_mask(predictor)
    )
    weights = _fit_linear(predictor, examples, label_frequency, 350)
    _set_weights(predictor, weights)
    _fit_network(predictor, examples, label_frequency, network_budget())

    def follow_model(relations: Tensor) -> None:
        predictor._is_refined.copy_(~relations)
        chosen = torch.where(relations.unsqueeze(1), model_only, weights)
        _set_weights(predictor, chosen)

    predictor._checks = check_relations(
        odds, held_out, graph.relations, follow_model, effort, next(stages)
    )
    return predictor


def _positive_unlabelled_loss(
    odds: Tensor, examples: Examples, label_frequency: float
) -> Tensor:
    r"""The negative log-likelihood of being held out or not, for facts with
    these log-odds of being true. Only the share ``label_frequency`` of the
    true ones is held out, so an unlabelled fact need not be false."""
    log_chance = F.logsigmoid(odds) + np.log(label_frequency)
    log_rest = (-log_chance.exp()).log1p()
    return -torch.lerp(log_rest, log_chance, examples.label)


def _fit_slots(
    predictor: Predictor,
    examples: Examples,
    label_frequency: float,
    budget: Budget,
) -> None:
    r"""Fits the number of held-out facts in a slot by Poisson regression."""

    def poisson_loss(batch: Examples) -> Tensor:
        log_rate = predictor._log_expected_missing(
            batch.x, batch.relation
        ) + np.log(label_frequency)
        rate = log_rate.clamp(max=10).exp()
        log_term = (
            torch.xlogy(batch.label, batch.label) - batch.label * log_rate
        )
        return rate - batch.label + log_term

    fit_correction(
        predictor._slot_network, poisson_loss, examples, budget, 0.3
    )


def _model_only_mask(predictor: Predictor) -> Tensor:
    r"""Marks the weights that keep a functional direction's targets in the
    ComplEx's order: those of the source, those of self-loops, and the bias."""
    is_used = torch.zeros(_weights(predictor).size(1))
    is_used[LOG_SOFTMAX:NUM_END_FEATURES] = is_used[-1] = 1
    is_used[-1 - NUM_PAIR_FEATURES :][SELF_LOOP_FEATURES] = 1
    return is_used


def _fit_linear(
    predictor: Predictor,
    examples: Examples,
    label_frequency: float,
    steps: int,
    is_used: Tensor | None = None,
) -> Tensor:
    r"""Returns each relation's weights, with the bias last."""
    start = _weights(predictor)
    is_used = (
        torch.ones_like(start[0]) if is_used is None else is_used.to(start)
    )
    x = examples.x[:, : start.size(1) - 1]
    centre = x[examples.label > 0].mean(dim=0)
    x = F.pad(x - centre, (0, 1), value=1)
    start[:, -1] += start[:, :-1] * is_used[:-1] @ centre
    shared = Parameter(torch.zeros_like(start[0]))
    deviation = Parameter(torch.zeros_like(start))
    # The bias has a wider prior than the slopes.
    scale = torch.ones_like(shared)
    scale[-1] = 4

    def weights() -> Tensor:
        return (
            start + scale * (shared + _RELATION_STEP * deviation)
        ) * is_used

    def loss(batch: Examples) -> Tensor:
        chosen = weights().index_select(0, batch.relation // 2)
        return _positive_unlabelled_loss(
            (batch.x * chosen).sum(dim=1), batch, label_frequency
        )

    def penalty() -> Tensor:
        parts = (
            shared / _SHARED_STD,
            _RELATION_STEP * deviation / _RELATION_STD,
        )
        total = parts[0].square().sum() + parts[1].square().sum()
        return total / 2

    trained = [{'params': [shared, deviation]}]
    fit_weights(
        trained,
        loss,
        examples._replace(x=x),
        Budget(steps=steps),
        0.05,
        penalty,
    )
    result = weights()
    result[:, -1] -= result[:, :-1] @ centre
    return result


def _weights(predictor: Predictor) -> Tensor:
    ends, bias = predictor._end_weights.flatten(1), predictor._bias[:, None]
    return torch.cat(
        [ends, predictor._text_weights, predictor._pair_weights, bias], dim=1
    )


def _set_weights(predictor: Predictor, weights: Tensor) -> None:
    ends, text, pairs, bias = weights.split(
        [
            2 * NUM_END_FEATURES,
            predictor._text_weights.size(1),
            NUM_PAIR_FEATURES,
            1,
        ],
        dim=1,
    )
    predictor._end_weights.copy_(ends.unflatten(1, (2, -1)))
    predictor._text_weights.copy_(text)
    predictor._pair_weights.copy_(pairs)
    predictor._bias.copy_(bias.squeeze(1))


def _fit_network(
    predictor: Predictor,
    examples: Examples,
    label_frequency: float,
    budget: Budget,
) -> None:
    r"""Fits the correction to the examples that pass its threshold."""
    weights = _weights(predictor)[examples.relation // 2]
    linear = (examples.x[:, : weights.size(1) - 1] * weights[:, :-1]).sum(
        dim=1
    )
    ends = examples.x[:, : 2 * NUM_END_FEATURES].unflatten(1, (2, -1))
    factors = weights[:, [LOG_SOFTMAX, NUM_END_FEATURES + LOG_SOFTMAX]]
    scores = ((ends[:, :, LOG_SOFTMAX] + ends[:, :, LOG_NORM]) * factors).sum(
        dim=1
    )
    linear += weights[:, -1]
    # These are the columns that `Predictor._refined` reads.
    columns = [
        linear[:, None],
        scores[:, None],
        ends[:, :, LOG_NORM:].flatten(1),
    ]
    x = torch.cat([*columns, examples.x[:, 2 * NUM_END_FEATURES :]], dim=1)
    examples = examples._replace(x=x).take(linear > REFINE_THRESHOLD)

    def loss(batch: Examples) -> Tensor:
        odds = predictor._refined(batch.x, batch.relation)
        return _positive_unlabelled_loss(odds, batch, label_frequency)

    fit_correction(predictor._fact_network, loss, examples, budget, 2.0)
