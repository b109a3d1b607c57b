r"""Answers a question by running a trained network over its subgraph."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import scatter

from ..._ragged import offsets
from ...engine import Step
from ...runs import Run
from ..models import NSM, EmbedKGQA, GraftNet
from ..models._common import EXCLUDED
from ..models._embedkgqa import check_predictor
from ._linked import LinkedQuestion
from ._ranking import Ranking
from ._retrieval import Paths, Retrieval
from ._subgraphs import Subgraph, shortest_chains

Network = NSM | GraftNet | EmbedKGQA

# The sets that F1 judges: of a softmax, this mass; of a sigmoid, all above.
_MASS, _THRESHOLD = 0.95, 0.2


class _Batch(NamedTuple):
    entity: Tensor
    edge_index: Tensor
    edge_type: Tensor
    is_topic: Tensor
    is_answer: Tensor
    batch: Tensor


class Belief(NamedTuple):
    r"""What a network makes of each node of one question's subgraph."""

    subgraph: Subgraph
    logits: np.ndarray
    chances: np.ndarray
    states: Tensor


class NetworkReasoning:
    is_query = False

    def __init__(self, name: str, retrieval: Retrieval, run: Run) -> None:
        self.retrieval, self.device = retrieval, retrieval.encoder.device
        settings, width = retrieval.settings, retrieval.encoder.channels
        self.network: Network
        # EmbedKGQA has no states, so its relative probability stands in.
        self.node_channels = (
            1 if name == 'embedkgqa' else settings.hidden_channels
        )
        if name == 'embedkgqa':
            self.network = EmbedKGQA(
                width, check_predictor(run.require_model())
            )
            if unknown := retrieval.graph.num_nodes - run.graph.num_nodes:
                table = self.network.entities
                self.network.entities = F.pad(table, (0, 0, 0, unknown))
        else:
            kind = NSM if name == 'nsm' else GraftNet
            self.network = kind(
                width, settings.hidden_channels, settings.max_hops
            )
        self.network.to(self.device).eval()

    def loss(
        self,
        questions: Sequence[LinkedQuestion],
        subgraphs: Sequence[Subgraph],
    ) -> Tensor:
        logits, _, batch = self._logits(questions, subgraphs)
        return self.network.loss(logits, batch.is_answer, batch.batch)

    def rank(
        self,
        questions: Sequence[LinkedQuestion],
        paths: Sequence[Paths],
        top: int,
    ) -> list[Ranking]:
        return list(map(self.ranking, self.beliefs(questions, paths)))

    @torch.no_grad()
    def beliefs(
        self, questions: Sequence[LinkedQuestion], paths: Sequence[Paths]
    ) -> list[Belief]:
        subgraphs = self.retrieval.subgraphs(questions, paths)
        logits, states, batch = self._logits(questions, subgraphs)
        chances = self.network.probability(logits, batch.batch)
        logits = logits.masked_fill(batch.is_topic, EXCLUDED)
        if states is None:
            best = scatter(chances, batch.batch, reduce='max')[batch.batch]
            states = (chances / best).unsqueeze(1)
        sizes = [len(subgraph.nodes) for subgraph in subgraphs]
        rows = torch.stack([logits, chances]).cpu().split(sizes, dim=1)
        return [
            Belief(subgraph, pair[0].numpy(), pair[1].numpy(), x)
            for subgraph, pair, x in zip(
                subgraphs, rows, states.split(sizes), strict=True
            )
        ]

    def ranking(self, belief: Belief) -> Ranking:
        subgraph, logits, chances, _ = belief
        order = np.argsort(-logits)[: np.count_nonzero(logits > EXCLUDED)]
        scores = chances[order]
        if isinstance(self.network, GraftNet):
            num_chosen = max(1, int((scores > _THRESHOLD).sum()))
        else:
            num_chosen = 1 + int((scores.cumsum() <= _MASS).sum())
        return Ranking(
            subgraph.nodes[order],
            scores,
            0,
            num_chosen,
            dict(enumerate(subgraph.topics)),
            None,
            partial(self._explain, subgraph),
        )

    def _explain(self, subgraph: Subgraph, entity: int) -> list[Step]:
        graph, corpus = self.retrieval.graph, self.retrieval.corpus
        rows = shortest_chains(subgraph, entity)
        return [subgraph.edges.step(row, graph, corpus) for row in rows]

    def _logits(
        self,
        questions: Sequence[LinkedQuestion],
        subgraphs: Sequence[Subgraph],
    ) -> tuple[Tensor, Tensor | None, _Batch]:
        encoder, network = self.retrieval.encoder, self.network
        b = _Batch(
            *(t.to(self.device) for t in _collate(questions, subgraphs))
        )
        text = encoder.states([question.wording for question in questions])
        if not isinstance(network, EmbedKGQA):
            names = encoder.vectors(self.retrieval.retriever.names[:-1])
            rel_attr = names.to(self.device) * math.sqrt(encoder.channels)
            graph = b.edge_index, b.edge_type, rel_attr, b.is_topic, b.batch
            logits, states = network(*text, *graph, return_emb=True)
            return logits, states, b

        candidates, column = None, b.entity
        if len(b.entity) < len(network.entities):
            candidates, column = b.entity.unique(return_inverse=True)
        topics = b.entity[b.is_topic], b.batch[b.is_topic]
        scores = network(*text, *topics, candidates)
        logits = scores.flatten().gather(0, b.batch * scores.size(1) + column)
        return logits.masked_fill(b.is_topic, EXCLUDED), None, b


def _collate(
    questions: Sequence[LinkedQuestion], subgraphs: Sequence[Subgraph]
) -> list[Tensor]:
    r"""The fields of a batch, with an inverse for every edge."""
    sizes = np.array([len(subgraph.nodes) for subgraph in subgraphs])
    ptr, ends = offsets(sizes), []
    marks = np.zeros((2, ptr[-1]), bool)
    for start, question, (nodes, edges, topics) in zip(
        ptr[:-1], questions, subgraphs, strict=True
    ):
        ends.append(start + nodes.searchsorted([edges.source, edges.target]))
        marked = [np.array(topics, int), question.answers]
        for mark, ids in zip(marks, marked, strict=True):
            places = nodes[:-1].searchsorted(ids)
            mark[start + places[nodes[places] == ids]] = True
    forward = np.concatenate(ends, axis=1)
    relation = np.concatenate([s.edges.relation for s in subgraphs])
    arrays = [
        np.concatenate([subgraph.nodes for subgraph in subgraphs]),
        np.concatenate([forward, forward[::-1]], axis=1),
        np.concatenate([relation, relation ^ 1]),
        *marks,
        np.arange(len(sizes)).repeat(sizes),
    ]
    return list(map(torch.from_numpy, arrays))
