from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.nn.kge import KGEModel

from .._ranking import check_scores
from ..engine import Verdict
from ..graph import KnowledgeGraph, exact_answers, members
from ..prediction import Predictor, Probabilities
from ..query import (
    Operator,
    Query,
    QueryArrays,
    Scorer,
    Tree,
    as_batch,
    from_arrays,
    to_arrays,
    to_tree,
    tree_arrays,
)
from ._base import Reasoner
from ._calibration import Calibration
from ._embedded import embedded_degrees
from ._explain import Trace
from ._kge import KGEScorer
from ._predict import CalibratedScores, FactScorer, PredictorScores
from ._walk import Walker


class ExactReasoner(Reasoner):
    r"""Scores 1 for the answers that the graph states, and 0 for the rest.

    Takes the arguments of :class:`Reasoner`.

    Examples:
        >>> graph = KnowledgeGraph.from_triples([('Bern', 'in', 'Europe')])
        >>> ExactReasoner(graph).query('SELECT ?x { ?x :in :Europe }')
              x  probability  known predicted_facts
        0  Bern          1.0   True              []
    """

    predicts = False
    follows_facts = True
    scores_are_degrees = True

    def forward(self, query: Query) -> Tensor:
        graph, index = self.graph, self.graph.adjacency(self.split)
        return _score_by_kind(
            graph.checked_arrays(query),
            self._stated,
            lambda t: torch.tensor(
                members(t, index, graph.value_index)
            ).float(),
        )

    def _stated(self, queries: QueryArrays) -> Tensor:
        answers = exact_answers(self.graph.adjacency(self.split), queries)
        rows = np.repeat(np.arange(queries.size), answers.counts)
        scores = np.zeros((queries.size, self.graph.num_nodes), np.float32)
        scores[rows, answers.values] = 1
        return torch.from_numpy(scores)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.graph, self.split)

    def verdict(self, tree: Tree, predicts: bool = True) -> Verdict:
        return _walked(self._walker, tree, None, beam=0)


class EmbeddingReasoner(Reasoner):
    r"""Scores by the model alone. The facts only mark answers as known.

    A query with numbers gets degrees from 0 to 1 instead. The model scores its
    parts without numbers, and they are joined as fuzzy sets.

    Args:
        model (callable): Maps a batch of queries to scores, as
            :class:`~torch_geometric_scone.SConE` does.
        graph, split: As in :class:`Reasoner`.
    """

    reads_facts = False

    def __init__(
        self, model: Scorer, graph: KnowledgeGraph, split: str = 'test'
    ) -> None:
        super().__init__(graph, split)
        self.model = model

    def refusals(self, queries: QueryArrays) -> tuple[np.ndarray, str]:
        if hasattr(self.model, 'refusals'):
            return self.model.refusals(queries)
        return np.zeros(queries.size, bool), ''

    def forward(self, query: Query) -> Tensor:
        queries = to_arrays(query)
        if not (queries.op == Operator.ATTRIBUTE).any():
            return self._scores(query)
        return _score_by_kind(
            self.graph.checked_arrays(query),
            lambda plain: self._scores(from_arrays(plain)),
            partial(embedded_degrees, self._scores, self.graph.value_index),
        )

    def _scores(self, query: Query) -> Tensor:
        is_batch = isinstance(query, Batch)
        scores = self.model(query if is_batch else as_batch(to_arrays(query)))
        check_scores(scores, to_arrays(query).size, self.graph.num_nodes)
        return scores


class GraphReasoner(Reasoner):
    r"""Walks a query over the graph, and lets a model fill in missing facts.

    Each node of the query is a fuzzy set :math:`x` of entities. Following a
    relation :math:`r` gives

    .. math::
        x'_t = 1 - \prod_s (1 - x_s \, w(s, r, t)),

    where :math:`w` is 1 for a stated fact. From the :obj:`beam` likeliest
    sources, any other fact has the probability that a :obj:`predictor` gives
    it, or else the chance that a :class:`Calibration` makes of the model's
    one-hop scores. Conjunction, union and negation are those of independent
    events.

    A call returns these degrees, and walks all queries of one shape together,
    on the model's device.

    Args:
        model (callable): Maps a batch of one-hop queries to scores, or is a
            :class:`torch_geometric.nn.kge.KGEModel`. That has either the
            graph's relation ids, or one for each of :obj:`graph.relations`.
        graph, split: As in :class:`Reasoner`.
        beam (int, optional): The number of sources to predict from at each
            hop. Stated facts are followed from all. (default: :obj:`8` with a
            predictor, and :obj:`16` without)
        calibration (Calibration, optional): The weights of the model's scores.
            (default: neutral ones)
        predictor (Predictor, optional): Is asked in place of the model.
            (default: :obj:`None`)
        missing (float, optional): The share of the true facts that the graph
            is assumed to lack. (default: the predictor's)
    """

    follows_facts = True
    scores_are_degrees = True

    def __init__(
        self,
        model: Scorer,
        graph: KnowledgeGraph,
        split: str = 'test',
        *,
        beam: int | None = None,
        calibration: Calibration | None = None,
        predictor: Predictor | None = None,
        missing: float | None = None,
    ) -> None:
        super().__init__(graph, split)
        if beam is None:
            # A predictor's rows cost more, and further ones add little.
            beam = 16 if predictor is None else 8
        if beam < 1:
            raise ValueError(f"'beam' must be positive (got {beam})")
        self.model = model
        self.beam = beam
        self.walker = Walker(graph, split)
        self.scorer: FactScorer
        if predictor is not None:
            if calibration is not None:
                raise ValueError(
                    "'calibration' has no effect with a predictor"
                )
            self.scorer = PredictorScores(
                Probabilities(predictor, graph, split, missing)
            )
        elif missing is not None:
            raise ValueError("'missing' has no effect without a predictor")
        else:
            self.scorer = CalibratedScores(
                KGEScorer(model, graph)
                if isinstance(model, KGEModel)
                else model,
                self.walker.facts,
                graph.num_relations,
                calibration or Calibration(),
            )
        if (first := next(self.scorer.parameters(), None)) is not None:
            self.walker.to(first.device)
            self.scorer.to(first.device)

    @property
    def probabilities(self) -> Probabilities | None:
        return getattr(self.scorer, 'probabilities', None)

    @property
    def calibration(self) -> Calibration | None:
        r"""The weights of the model's scores, unless a predictor is asked."""
        return getattr(self.scorer, 'weights', None)

    @torch.no_grad()
    def forward(self, query: Query) -> Tensor:
        walker, scorer, beam = self.walker, self.scorer, self.beam
        return _score_by_kind(
            self.graph.checked_arrays(query),
            lambda queries: walker.degrees(queries, scorer, beam),
            lambda t: walker(t, tree_arrays(t).arg[None], scorer, beam).degree[
                0
            ],
        )

    def verdict(self, tree: Tree, predicts: bool = True) -> Verdict:
        return _walked(
            self.walker, tree, self.scorer if predicts else None, self.beam
        )


def _score_by_kind(
    queries: QueryArrays,
    plain: Callable[[QueryArrays], Tensor],
    numeric: Callable[[Tree], Tensor],
) -> Tensor:
    r"""Scores the queries with numbers singly, and all others together."""
    has_numbers = queries.has_numbers
    if not has_numbers.any():
        return plain(queries)
    numeric_rows, others = (
        np.flatnonzero(has_numbers),
        np.flatnonzero(~has_numbers),
    )
    rows = [
        numeric(to_tree(queries.take(row))) for row in numeric_rows[:, None]
    ]
    if len(others) > 0:
        rows += list(plain(queries.take(others)))
    order = np.argsort(np.concatenate([numeric_rows, others]))
    return torch.stack([rows[i].to(rows[-1]) for i in order])


@torch.no_grad()
def _walked(
    walker: Walker, tree: Tree, scorer: FactScorer | None, beam: int
) -> Verdict:
    root = walker(tree, tree_arrays(tree).arg[None], scorer, beam, trace=True)
    trace = Trace(root, walker.graph, walker.facts.index, scorer)
    # Rounding must not lift a prediction among the known answers.
    score = np.where(trace.known, 1, trace.degree.clip(max=1 - 1e-6))
    return Verdict(score, trace.known, score > 0, trace.steps)
