r"""The scorer of facts behind a walk: a predictor, or a calibrated model."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from .._ranking import check_scores
from ..prediction import Probabilities, embedding_reason
from ..query import Scorer, one_hop
from ._calibration import Calibration
from ._evidence import Evidence
from ._facts import StatedFacts, count_cells

# A chance stays below that of a stated fact, and a product of a few stays
# above the denormal numbers, which are slow.
_LOG_ODDS = (-28.0, 12.0)
# Nothing is predicted from a source with a lower share of the beam.
_MIN_SOURCE_WEIGHT = 0.01


class Hop(NamedTuple):
    r"""Where a batch of walks predicts from.

    ``source``, its ``degree`` and its number of stated facts have the shape
    :math:`(B, S)`, and ``relation`` :math:`(B)`. ``targets`` are the cells
    that the relations' stated facts reach, unless the scorer ``is_sparse``.
    """

    source: Tensor
    degree: Tensor
    num_facts: Tensor
    relation: Tensor
    targets: Tensor


class Chances(NamedTuple):
    r"""The chances of the facts from some of a hop's sources, and the ``row``
    and ``column`` of each source. They lead to all entities, or else only to
    the ``targets``."""

    row: Tensor
    column: Tensor
    values: Tensor
    targets: Tensor | None = None


class FactScorer(torch.nn.Module, ABC):
    r"""``negation`` is added to the log-odds of whatever a query negates.
    A scorer that ``is_sparse`` gives chances for few of the entities."""

    negation: float = 0.0
    is_sparse = False

    @abstractmethod
    def forward(self, hop: Hop) -> Chances:
        r"""The chances of stated facts are next to zero."""

    def refine(self, facts: np.ndarray, chances: np.ndarray) -> np.ndarray:
        r"""The final chances of facts to which a walk gave these."""
        return chances

    def reason(
        self, source: int, relation: int, target: int
    ) -> dict[str, Any]:
        return embedding_reason()


class PredictorScores(FactScorer):
    r"""A predictor's probabilities."""

    def __init__(self, probabilities: Probabilities) -> None:
        super().__init__()
        self.probabilities = probabilities
        self.predictor = probabilities.predictor  # So that it moves along.
        self.is_sparse = probabilities.odds.candidates is not None

    def forward(self, hop: Hop) -> Chances:
        weight = hop.degree / hop.degree.sum(dim=1, keepdim=True)
        row, column = (weight >= _MIN_SOURCE_WEIGHT).nonzero().T
        if len(row) == 0:
            size = self.probabilities.index.num_nodes
            return Chances(row, column, weight.new_zeros(0, size))
        slots = torch.stack([hop.source[row, column], hop.relation[row]], 1)
        targets, chances = self.probabilities.scored(
            slots.cpu().numpy(), weight[row, column]
        )
        if targets.is_everything:
            return Chances(row, column, chances)
        ids = torch.from_numpy(targets.ids).to(chances.device)
        distinct, places = ids.unique(return_inverse=True)
        wide = chances.new_zeros(len(ids), len(distinct))
        return Chances(
            row, column, wide.scatter_(1, places, chances), distinct
        )

    def refine(self, facts: np.ndarray, chances: np.ndarray) -> np.ndarray:
        r"""To save time, a walk skips the weak rules of a weak source."""
        if len(facts) == 0:
            return chances
        return self.probabilities.of(facts)

    def reason(
        self, source: int, relation: int, target: int
    ) -> dict[str, Any]:
        return self.probabilities.reason(source, relation, target)


class CalibratedScores(FactScorer):
    r"""Any model's one-hop scores, under a :class:`Calibration`."""

    def __init__(
        self,
        model: Scorer,
        facts: StatedFacts,
        num_relations: int,
        weights: Calibration,
    ) -> None:
        super().__init__()
        self.model = model
        self.evidence = Evidence(facts, num_relations)
        self.weights, self.negation = weights, weights.negation

    def under(self, weights: Calibration) -> 'CalibratedScores':
        r"""The same model and evidence, with other weights."""
        other = copy.copy(self)
        other.weights, other.negation = weights, weights.negation
        return other

    def forward(self, hop: Hop) -> Chances:
        source, _, source_count, relation, targets = hop
        w, evidence, size = (
            self.weights,
            self.evidence,
            self.evidence.num_nodes,
        )
        target_count = count_cells(targets, len(source), size)
        sources = source.flatten()
        relations = relation.repeat_interleave(source.size(1))
        scores = self._log_softmax(sources, relations)
        links = evidence.links(sources, relations)
        stated = scatter(
            scores.flatten()[links.stated].exp(),
            links.stated // size,
            dim_size=len(sources),
        )

        of_source = (
            w.bias
            - w.unstated * (1.001 - stated.view_as(source)).log()
            + w.source_count * source_count.clamp(min=1).log()
            + w.source_new * (source_count == 0)
            + w.source_more * evidence.room_for_more(relation, source_count)
        )
        room = evidence.room_for_more(relation ^ 1, target_count)
        of_target = (
            w.target_count * target_count.clamp(min=1).log()
            + w.target_new * (target_count == 0)
            + w.target_more * room
        )
        odds = w.score * scores.view(*source.shape, size)
        odds += of_source.unsqueeze(2)
        odds += of_target.unsqueeze(1)

        loops = size * torch.arange(len(sources), device=source.device)
        cells = torch.cat([links.other, loops + sources, links.stated])
        changes = [
            w.linked + w.implied * _strength(links.confidence),
            w.loop + w.loop_rate * _strength(evidence.loops[relations]),
            odds.new_full(links.stated.shape, -math.inf),
        ]
        odds.view(-1).index_add_(0, cells, torch.cat(changes))
        row, column = torch.ones_like(source).nonzero().T
        chances = odds.clamp_(*_LOG_ODDS).sigmoid_()
        return Chances(row, column, chances.view(-1, size))

    @torch.no_grad()
    def _log_softmax(self, source: Tensor, relation: Tensor) -> Tensor:
        scores = self.model(one_hop(source, relation))
        check_scores(scores, len(source), self.evidence.num_nodes)
        scores = scores.to(source.device, torch.float32).contiguous()
        # A model may rule entities out with an infinite score.
        return scores.log_softmax(dim=1).clamp_(min=2 * _LOG_ODDS[0])


def _strength(rate: Tensor) -> Tensor:
    r"""A logarithm that is zero at zero."""
    return (100 * rate).log1p()
