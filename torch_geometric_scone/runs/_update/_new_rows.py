r"""Gives a trained model rows for new entities and relations, and fits them
while all others stay as they are."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from ..._budgets import Budget
from ..._optimize import minimize
from ...batches import call_on
from ...graph import KnowledgeGraph, asked_facts_hidden, inverse_facts
from ...query import as_batch, from_tuples

_STEPS, _SECONDS = 40, 2.0
# A step draws so many facts of the new rows, other facts, and negatives.
_NEW_FACTS, _OTHER_FACTS, _NEGATIVES = 128, 128, 768
# The learning rate, as a share of the old rows' standard deviation.
_RATE = 0.1
# A new entity starts at the mean of so many old ones that are most like it.
_SIBLINGS = 8
# The commonest facts are ignored, until at most so many pairs share a fact.
_MAX_PAIRS = 2e7


def padded(old: Tensor, shape: torch.Size) -> Tensor:
    r"""Fills what a larger shape adds with the mean of the rest."""
    for dim, (size, wanted) in enumerate(zip(old.shape, shape, strict=True)):
        if wanted < size:
            raise ValueError(
                'A weight of the model shrinks as its graph grows'
            )
        if wanted > size:
            mean = (old.sum(dim, keepdim=True) / size).to(old.dtype)
            old = torch.cat(
                [old, mean.repeat_interleave(wanted - size, dim)], dim
            )
    return old


def fresh_entities(old: KnowledgeGraph, new: KnowledgeGraph) -> np.ndarray:
    r"""Those that have gained at least as many train facts as they had."""
    before, after = (
        np.bincount(g.facts['train'][:, ::2].ravel(), minlength=new.num_nodes)
        for g in (old, new)
    )
    return np.flatnonzero((after > before) & (after >= 2 * before))


def grow(
    model: Module,
    weights: dict[str, Tensor],
    old: KnowledgeGraph,
    new: KnowledgeGraph,
    seed: int,
) -> None:
    r"""Loads the weights for ``old`` into a model for ``new``."""
    shapes = {name: x.shape for name, x in model.state_dict().items()}
    model.load_state_dict(
        {k: padded(x, shapes[k]) for k, x in weights.items()}
    )
    entities = fresh_entities(old, new)
    relations = np.arange(old.num_relations, new.num_relations)
    tables = {}
    for name, table in model.named_parameters():
        sizes = (*weights[name].shape[:1], *table.shape[:1])
        is_grown = len(set(sizes)) > 1
        if sizes == (old.num_nodes, new.num_nodes) and 'rel_emb' not in name:
            if is_grown or name.endswith('node_emb.weight'):
                _start_from_siblings(table, old, new, entities)
                tables[table] = entities
        elif sizes == (old.num_relations, new.num_relations):
            tables[table] = relations
    tables = {table: ids for table, ids in tables.items() if len(ids) > 0}
    if tables:
        _fit(model, tables, new, entities, relations, seed)


@torch.no_grad()
def _start_from_siblings(
    table: Tensor, old: KnowledgeGraph, new: KnowledgeGraph, fresh: np.ndarray
) -> None:
    r"""A new entity starts among the old ones that share its rarest facts."""
    is_trained = np.zeros(new.num_nodes, bool)
    is_trained[old.facts['train'][:, ::2]] = True
    fresh, index = fresh[~is_trained[fresh]], new.adjacency('train')
    sizes = index.slot_size
    members = index.slot_matrix()
    slots = members[:, fresh].T.tocsr()
    limit = np.inf
    while (
        sizes[slots.indices].sum(where=sizes[slots.indices] < limit)
        > _MAX_PAIRS
    ):
        limit = min(limit, sizes.max()) / 2
    slots.data *= (sizes < limit)[slots.indices] / np.sqrt(
        sizes[slots.indices]
    )
    slots.eliminate_zeros()
    shares = (slots @ members).multiply(is_trained).tocsr()
    for start, end in itertools.pairwise(shares.indptr):
        likeness = shares.data[start:end]
        if likeness.any():
            # Entities that tie with the last sibling count too.
            likeness[likeness < np.sort(likeness)[-_SIBLINGS:][0]] = 0
            likeness /= likeness.sum()
    shares.eliminate_zeros()
    has_any = np.diff(shares.indptr) > 0
    means = (
        shares[has_any]
        @ table.detach().reshape(len(table), -1).float().cpu().numpy()
    )
    table[fresh[has_any].tolist()] = (
        torch.from_numpy(means).view(-1, *table.shape[1:]).to(table)
    )


def _fit(
    model: Module,
    tables: dict[torch.nn.Parameter, np.ndarray],
    graph: KnowledgeGraph,
    entities: np.ndarray,
    relations: np.ndarray,
    seed: int,
) -> None:
    facts, rng = graph.facts['train'], np.random.default_rng((seed, 9))
    is_new = np.isin(facts[:, ::2], entities).any(axis=1)
    is_new |= np.isin(facts[:, 1], relations)
    pools = [(facts[is_new], _NEW_FACTS), (facts[~is_new], _OTHER_FACTS)]
    flags = {p: p.requires_grad for p in model.parameters()}
    for parameter in flags:
        parameter.requires_grad_(parameter in tables)
    index = {
        t: torch.from_numpy(ids).to(t.device) for t, ids in tables.items()
    }
    rows = {table: table.detach()[ids] for table, ids in index.items()}
    optimizer = torch.optim.Adam(
        {'params': [values], 'lr': _RATE * float(table.detach().std())}
        for table, values in rows.items()
    )

    # The optimiser holds copies of the new rows, so it keeps no moments for
    # the others.
    def gather_grads(*_: object) -> None:
        for table, values in rows.items():
            if table.grad is not None:
                grad = table.grad.index_select(0, index[table])
                values.grad, table.grad = grad.to_dense(), None

    def scatter_rows(*_: object) -> None:
        for table, values in rows.items():
            table.detach()[index[table]] = values

    optimizer.register_step_pre_hook(gather_grads)
    optimizer.register_step_post_hook(scatter_rows)
    steps = max(_STEPS, 4 * math.ceil(is_new.sum() / _NEW_FACTS))
    budget = Budget(_SECONDS * (steps / _STEPS) ** 0.5, steps)
    model.eval().zero_grad()
    minimize(
        lambda: _loss(model, graph, pools, entities, rng),
        optimizer,
        budget.schedule(),
        title='Placing entities',
    )
    for parameter, flag in flags.items():
        parameter.requires_grad_(flag)


def _loss(
    model: Module,
    graph: KnowledgeGraph,
    pools: list[tuple[np.ndarray, int]],
    entities: np.ndarray,
    rng: np.random.Generator,
) -> Tensor:
    r"""The cross-entropy of all facts' two ends, from a sample. Other facts
    must take part, or a new entity would answer everything."""
    drawn = [rng.choice(pool, min(n, len(pool)), False) for pool, n in pools]
    weight = np.concatenate(
        [
            np.full(len(d), len(p) / max(1, len(d)))
            for d, (p, _) in zip(drawn, pools, strict=True)
        ]
    )
    facts = np.concatenate(drawn)
    facts = np.concatenate([facts, inverse_facts(facts)])
    weight = np.tile(weight, 2) / max(1, len(pools[0][0]))

    negatives = rng.integers(graph.num_nodes, size=_NEGATIVES)
    some = rng.permutation(entities)[: _NEGATIVES // 2]
    candidates = np.unique(np.concatenate([facts[:, 2], negatives, some]))
    # Each candidate's score is corrected for its chance of being drawn.
    degree = graph.adjacency('train').degree[candidates]
    draws = degree * _OTHER_FACTS / len(graph.facts['train'])
    chance = -np.expm1(-draws - _NEGATIVES / graph.num_nodes)
    is_fresh = np.isin(candidates, entities)
    chance[is_fresh] = np.maximum(
        chance[is_fresh], len(some) / max(1, len(entities))
    )

    device = next(model.parameters()).device
    queries = from_tuples(
        ('e', ('r',)), [(h, (r,)) for h, r, _ in facts.tolist()]
    )
    tails, listed, bias, weights = (
        torch.from_numpy(array.copy()).to(device)
        for array in (facts[:, 2:], candidates, -np.log(chance), weight)
    )
    with asked_facts_hidden(model, queries, tails):
        scores = call_on(model, as_batch(queries), listed).float()
    column = torch.searchsorted(listed, tails)
    target = scores.gather(1, column)
    total = (scores + bias.float()).scatter(1, column, target).logsumexp(dim=1)
    return ((total - target.squeeze(1)) * weights.float()).sum()
