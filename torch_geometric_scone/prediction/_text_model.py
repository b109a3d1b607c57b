r"""Scores facts by their entities' text and node features alone."""

from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter

from .._budgets import Budget
from .._device import fastest_precision
from .._optimize import minimize
from ..functional import complex_product
from ..graph import KnowledgeGraph
from ._entity_text import encoded, entity_texts
from ._targets import Targets, scores_of

_HIDDEN, _CHANNELS, _DROPOUT = 768, 384, 0.1
_RANDOM_CHANNELS = 64
_BATCH_SIZE, _PASSES, _STEPS = 512, 16, (100, 4000)
_LEARNING_RATE, _WEIGHT_DECAY = 2e-3, 0.05
# A loss of this weight keeps all of a relation's slots near one log-sum-exp,
# so that their scores can be compared.
_NORM_WEIGHT, _USUAL_NORM = 0.02, 12


class TextModel(torch.nn.Module):
    r"""A ComplEx whose entity embeddings are computed from fixed vectors
    :math:`\mathbf{x}`, as in "Inductive Entity Representations from Text via
    Link Prediction" (Daza et al., WWW 2021), but with a frozen encoder:

    .. math::
        \mathbf{e} \propto \mathbf{W} \mathbf{x} + \mathrm{MLP}(\mathbf{x}),
        \qquad s(h, r, t) = \mathrm{Re} \langle \mathbf{e}_h, \mathbf{w}_r,
        \bar{\mathbf{e}}_t \rangle

    A fact has one score from both ends. ``table`` has the entities'
    embeddings, and ``digests`` the hashes of their texts.
    ``encoder`` is empty if only the node features are read.
    """

    centre: Tensor
    table: Tensor
    digests: Tensor

    def __init__(
        self,
        encoder: str,
        in_channels: int,
        num_nodes: int,
        num_relations: int,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.register_buffer('centre', torch.zeros(in_channels))
        self.register_buffer('table', torch.zeros(num_nodes, _CHANNELS))
        self.register_buffer(
            'digests', torch.zeros(num_nodes, dtype=torch.long)
        )
        self.linear = torch.nn.Linear(in_channels, _CHANNELS, bias=False)
        self.first = torch.nn.Linear(in_channels, _HIDDEN)
        self.last = torch.nn.Linear(_HIDDEN, _CHANNELS)
        real = torch.ones(num_relations // 2, _CHANNELS // 2)
        self.rel_emb = Parameter(torch.cat([real, 0 * real], dim=1))
        self.log_scale = Parameter(torch.full((len(real), 1), 2.5))
        self.bias = Parameter(torch.zeros(len(real)))
        torch.nn.init.orthogonal_(self.linear.weight)
        torch.nn.init.zeros_(self.last.weight)

    def forward(
        self, source: Tensor, relation: Tensor, targets: Targets
    ) -> Tensor:
        r"""Roughly the log-probabilities of the targets."""
        query = self.query(self.table[source], relation)
        scores = scores_of(query, self.table, targets)
        return scores.sub_(_USUAL_NORM + self.bias[relation // 2, None])

    def embed(self, x: Tensor) -> Tensor:
        x = F.normalize(x - self.centre)
        scaled = F.dropout(x, _DROPOUT / 2, self.training) * x.size(1) ** 0.5
        hidden = F.dropout(self.first(scaled).relu(), _DROPOUT, self.training)
        return F.normalize(self.linear(x) + self.last(hidden) / 10).float()

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        r"""What a target's embedding is multiplied with, from a source's."""
        weight = (
            self.rel_emb[relation // 2] * self.log_scale[relation // 2].exp()
        )
        real, imaginary = weight.chunk(2, dim=1)
        sign = 1 - 2 * (relation % 2).unsqueeze(1)
        return complex_product(
            source, torch.cat([real, sign * imaginary], dim=1)
        )

    @torch.no_grad()
    def read(self, graph: KnowledgeGraph) -> None:
        r"""Embeds the graph's entities that are new, or whose text is."""
        texts = entity_texts(graph) if self.encoder else [''] * graph.num_nodes
        digests = _digests(texts).to(self.digests.device)
        added = graph.num_nodes - len(self.table)
        self.table = F.pad(self.table, (0, 0, 0, added))
        rows = (
            (F.pad(self.digests, (0, added)) != digests).nonzero().squeeze(1)
        )
        self.digests = digests
        if len(rows) > 0:
            x = _inputs(graph, texts, rows.tolist(), self.encoder, rows.device)
            self.table[rows] = self.eval().embed(x)


def _digests(texts: list[str]) -> Tensor:
    return torch.from_numpy(
        pd.util.hash_array(np.array(texts, object)).view(np.int64)
    )


def _inputs(
    graph: KnowledgeGraph,
    texts: list[str],
    rows: list[int],
    encoder: str,
    device: torch.device,
) -> Tensor:
    parts = (
        [encoded([texts[i] for i in rows], encoder, device)] if encoder else []
    )
    if graph.x is not None:
        x = graph.x.nan_to_num(0, 0, 0)
        x = x[rows] / x.std(dim=0, correction=0).clamp(min=1e-6).maximum(
            0.1 * x.abs().amax(dim=0)
        )
        parts.append(x / x.size(1) ** 0.5)
        # Nodes without features, such as those of another type, get random
        # ones, or nothing would tell them apart.
        shape = graph.num_nodes, _RANDOM_CHANNELS
        random = np.random.default_rng(0).standard_normal(shape, np.float32)[
            rows
        ]
        parts.append(
            F.normalize(torch.from_numpy(random)) * ~x.any(dim=1, keepdim=True)
        )
    return torch.cat(parts, dim=1).to(device)


@torch.no_grad()
def fit_text_model(
    graph: KnowledgeGraph,
    encoder: str,
    effort: float,
    seed: int,
    device: torch.device,
) -> TextModel:
    r"""Learns from the train facts, by a softmax over a batch's entities."""
    size = graph.num_nodes
    texts = entity_texts(graph) if encoder else [''] * size
    x = _inputs(graph, texts, list(range(size)), encoder, device)
    facts = torch.from_numpy(graph.facts['train']).to(device)
    # How often each entity is among a batch's candidates.
    draws = (
        facts[:, ::2].flatten().bincount(minlength=size) / len(facts)
        + 0.5 / size
    )
    log_chance = (-(-_BATCH_SIZE * draws).expm1()).log()
    is_half = fastest_precision(device) == 'bf16'

    def loss() -> Tensor:
        head, relation, tail = facts[
            torch.randint(len(facts), (_BATCH_SIZE,))
        ].T
        others = torch.randint(size, (_BATCH_SIZE // 2,)).to(device)
        ids, place = torch.cat([head, tail, others]).unique(
            return_inverse=True
        )
        source = place[: 2 * _BATCH_SIZE]
        target, relation = (
            source.roll(_BATCH_SIZE),
            torch.cat([relation, relation ^ 1]),
        )
        with torch.autocast(device.type, torch.bfloat16, is_half):
            table = model.embed(x[ids])
            scores = (model.query(table[source], relation) @ table.T).float()
        # Frequent entities are drawn more often, which the softmax allows for.
        logits = scores - log_chance[ids]
        rows = torch.arange(len(source), device=device)
        logits[rows, source] = -1e4
        logits[rows, target] = true = scores[rows, target]
        norm = logits.logsumexp(dim=1)
        drift = (norm - _USUAL_NORM - model.bias[relation // 2]).square()
        return (norm - true + _NORM_WEIGHT * drift).mean()

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = TextModel(encoder, x.size(1), size, graph.num_relations).to(
            device
        )
        model.centre.copy_(x.mean(dim=0))
        by_relation = [model.rel_emb, model.log_scale, model.bias]
        groups: list[dict[str, Any]] = [
            {'params': [*model.first.parameters(), *model.last.parameters()]},
            {'params': [model.linear.weight], 'lr': _LEARNING_RATE / 3},
            {
                'params': by_relation,
                'lr': 5 * _LEARNING_RATE,
                'weight_decay': 0,
            },
        ]
        optimizer = torch.optim.AdamW(
            groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        steps = int(
            effort**0.5 * np.clip(_PASSES * len(facts) / _BATCH_SIZE, *_STEPS)
        )
        minimize(
            loss,
            optimizer,
            Budget(steps=steps).schedule(),
            warm_up=0.02,
            title='Learning from text',
        )
    model.eval()
    model.table = torch.cat([model.embed(part) for part in x.split(2**14)])
    model.digests = _digests(texts).to(device)
    return model
