from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ..graph._traversal import exact_answers
from ..query import Query
from ..query._arrays import QueryArrays
from ..query._query import to_arrays
from ..query._tree import to_tree
from ._base import Reasoner, Verdict
from ._explain import explain
from ._scores import Scorer, check_scores
from ._walk import Walker


class ExactReasoner(Reasoner):
    r"""Scores 1 for the answers that the graph states, and 0 for the rest.

    Takes the arguments of :class:`Reasoner`.

    Examples:
        >>> graph = KnowledgeGraph.from_triples([('Bern', 'in', 'Europe')])
        >>> ExactReasoner(graph).query('SELECT ?x { ?x :in :Europe }')
          entity label  score  known
        0   Bern  Bern    1.0   True
    """

    default_top = None

    def forward(self, query: Query) -> Tensor:
        queries = _checked(query, self.graph)
        answers = exact_answers(self.graph._index(self.split), queries)
        rows = np.repeat(np.arange(queries.size), answers.counts)
        scores = np.zeros((queries.size, self.graph.num_nodes), np.float32)
        scores[rows, answers.values] = 1
        return torch.from_numpy(scores)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.graph, self.split)

    def _verdict(self, query: Query) -> Verdict:
        return _walked(self._walker, query)


class EmbeddingReasoner(Reasoner):
    r"""Scores by the model alone. The facts only mark answers as known.

    Args:
        model (callable): Maps a batch of queries to scores, as
            :class:`~torch_geometric_scone.SConE` does.
        graph, split: As in :class:`Reasoner`.
    """

    def __init__(
        self, model: Scorer, graph: KnowledgeGraph, split: str = 'test'
    ) -> None:
        super().__init__(graph, split)
        self.model = model

    def forward(self, query: Query) -> Tensor:
        scores = self.model(query)
        check_scores(scores, to_arrays(query).size, self.graph.num_nodes)
        return scores


class GraphReasoner(Reasoner):
    r"""Walks a query over the graph, and lets a model fill in missing facts.

    Each node of the query is a fuzzy set :math:`x` of entities. Following a
    relation :math:`r` gives

    .. math::
        x'_t = \max_s x_s \, w(s, r, t),

    where :math:`w` is 1 for a stated fact. For the :obj:`beam` likeliest
    sources, any other fact has :math:`w = p / (1 + p)`, where :math:`p` is the
    softmax of the model's one-hop scores times the number of the source's
    stated facts of :math:`r`, or 1. Conjunction is a product, union a maximum,
    and negation :math:`1 - x`.

    A call returns these degrees. :meth:`query` lists the known answers first,
    with the score 1.

    Args:
        model (callable): Maps a batch of one-hop queries to scores.
        graph, split: As in :class:`Reasoner`.
        beam (int, optional): The number of sources to predict from at each
            hop. Stated facts are followed from all. (default: :obj:`16`)
    """

    def __init__(
        self,
        model: Scorer,
        graph: KnowledgeGraph,
        split: str = 'test',
        *,
        beam: int = 16,
    ) -> None:
        super().__init__(graph, split)
        if beam < 1:
            raise ValueError(f"'beam' must be positive (got {beam})")
        self.model = model
        self._walker = Walker(graph, split, model, beam)

    @torch.no_grad()
    def forward(self, query: Query) -> Tensor:
        queries = _checked(query, self.graph)
        scores = torch.empty(queries.size, self.graph.num_nodes)
        for row in range(queries.size):
            tree = to_tree(queries.take(np.array([row])))
            scores[row] = self._walker.walk(tree).degree
        return scores

    def _verdict(self, query: Query) -> Verdict:
        return _walked(self._walker, query)


def _checked(query: Query, graph: KnowledgeGraph) -> QueryArrays:
    queries = to_arrays(query)
    queries.check(graph.num_nodes, graph.num_relations)
    return queries


def _walked(walker: Walker, query: Query) -> Verdict:
    root = walker.walk(to_tree(query))
    # Rounding must not lift a prediction among the known answers.
    score = torch.where(root.known, 1.0, root.degree.clamp(max=1 - 1e-6))
    retrace = partial(explain, walker, root)
    return Verdict(score, root.degree, root.known, score > 0, retrace)
