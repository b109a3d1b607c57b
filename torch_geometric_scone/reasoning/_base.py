from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ..graph._graph import check_split
from ..query import Query
from ..query._query import one_query
from ..query._tree import to_tree
from ._explain import Step
from ._hints import hints


class Verdict(NamedTuple):
    r"""One query's result. Entities are ranked by ``score`` and then by
    ``tie_break``, and only those that ``is_answer`` marks are listed."""

    score: Tensor
    tie_break: Tensor
    known: Tensor
    is_answer: Tensor
    explain: Callable[[int], list[Step]] | None


class Reasoner(torch.nn.Module, ABC):
    r"""The base class of the ways to answer queries on a graph.

    Calling a reasoner scores every entity for a batch of queries, so
    :func:`~torch_geometric_scone.training.evaluate` takes any of them.
    :meth:`query` ranks and names the answers to one query.

    Args:
        graph (KnowledgeGraph): The graph.
        split (str, optional): The last split whose facts count as stated. By
            default all do. To evaluate, use :obj:`"train"`.
            (default: :obj:`"test"`)
    """

    default_top: int | None = 10

    def __init__(self, graph: KnowledgeGraph, split: str = 'test') -> None:
        super().__init__()
        check_split(split)
        self.graph = graph
        self.split = split

    @abstractmethod
    def forward(self, query: Query) -> Tensor:
        r"""Returns scores of shape :math:`(B, N)`. Higher is better."""

    @torch.no_grad()
    def query(
        self,
        query: str | Query,
        top: int | None = None,
        *,
        explain: bool = False,
    ) -> pd.DataFrame:
        r"""Returns the best answers to a query, best first.

        The columns are :obj:`entity`, its :obj:`label` (or else its name
        again), :obj:`score`, and :obj:`known`: whether the stated facts alone
        make it an answer. :obj:`attrs["num_known"]` counts all such entities,
        listed or not. If there is none, :obj:`attrs["hints"]` names the hops
        that match no fact, such as one in the wrong direction.

        Args:
            query (str or Query): SPARQL, or one query.
            top (int, optional): The most answers to return, within the
                query's LIMIT. (default: the LIMIT, or else 10, or else all
                for the exact reasoner)
            explain (bool, optional): Whether to add :obj:`explanation`, the
                list of steps behind each answer. (default: :obj:`False`)
        """
        if top is not None and top < 0:
            raise ValueError(f"'top' cannot be negative (got {top})")
        graph = self.graph
        query = graph.parse(query) if isinstance(query, str) else query
        one_query(query).check(graph.num_nodes, graph.num_relations)
        limits = [count for count in (top, query.limit) if count is not None]

        verdict = self._verdict(query)
        ids = _best(verdict, min(limits, default=self.default_top))
        names = [graph.entities[i] for i in ids]
        labels = [graph.labels.get(name, name) for name in names]
        answers = pd.DataFrame(
            {
                'entity': pd.Series(names, dtype=str),
                'label': pd.Series(labels, dtype=str),
                'score': verdict.score.double().numpy()[ids],
                'known': verdict.known.numpy()[ids],
            }
        )
        answers.attrs['num_known'] = int(verdict.known.sum())
        answers.attrs['hints'] = []
        if answers.attrs['num_known'] == 0:
            answers.attrs['hints'] = hints(graph, self.split, to_tree(query))
        if explain:
            if verdict.explain is None:
                raise ValueError(
                    "Only the 'graph' and 'exact' reasoners follow chains of "
                    'facts, so only they can explain'
                )
            chains = list(map(verdict.explain, ids.tolist()))
            answers['explanation'] = pd.Series(chains, dtype=object)
        return answers

    def _verdict(self, query: Query) -> Verdict:
        score = self(query)[0].float().cpu()
        known = torch.zeros(len(score), dtype=torch.bool)
        known[self.graph._all_answers(query, self.split)] = True
        return Verdict(score, known, known, torch.ones_like(known), None)

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}({self.graph}, split={self.split!r})'


def _best(verdict: Verdict, count: int | None) -> np.ndarray:
    score, tie_break = verdict.score.numpy(), verdict.tie_break.float().numpy()
    ids = np.flatnonzero(verdict.is_answer.numpy())
    if count is not None and 0 < count < len(ids):  # Spares a full sort.
        ids = ids[score[ids] >= np.partition(score[ids], -count)[-count]]
    return ids[np.lexsort((-tie_break[ids], -score[ids]))][:count]
