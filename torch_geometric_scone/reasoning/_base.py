import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._compiled import prepare_for_forks
from ..engine import Result, SparqlEngine, Verdict
from ..graph import KnowledgeGraph, check_split
from ..prediction import Probabilities
from ..query import Query, Tree, from_tree, has_numbers


class Reasoner(torch.nn.Module, ABC):
    r"""The base class of the ways to answer queries on a graph.

    Calling a reasoner scores every entity for a batch of queries, so
    :func:`~torch_geometric_scone.training.evaluate` takes any of them.
    :meth:`query` gives the table of one query.

    Args:
        graph (KnowledgeGraph): The graph.
        split (str, optional): The last split whose facts count as stated. By
            default all do. To evaluate, use :obj:`"train"`.
            (default: :obj:`"test"`)
    """

    predicts = True
    follows_facts = False
    reads_facts = True
    scores_are_degrees = False

    def __init__(self, graph: KnowledgeGraph, split: str = 'test') -> None:
        super().__init__()
        check_split(split)
        prepare_for_forks()
        self.graph = graph
        self.split = split

    @abstractmethod
    def forward(self, query: Query) -> Tensor:
        r"""Returns scores of shape :math:`(B, N)`. Higher is better."""

    @property
    def probabilities(self) -> Probabilities | None:
        r"""Those of single facts, if the scores are probabilities."""
        return None

    def query(
        self, query: str | Query, top: int | None = None, **options: Any
    ) -> pd.DataFrame:
        r"""Returns the table of :meth:`result`, and warns of its hints."""
        result = self.result(query, top, **options)
        for hint in result.hints:
            warnings.warn(hint, stacklevel=2)
        return result.to_frame()

    def result(
        self, query: str | Query, top: int | None = None, **options: Any
    ) -> Result:
        r"""Returns all known rows of a query, and then the predicted ones.

        Args:
            query (str or Query): SPARQL, or one query. That selects
                :obj:`entity`, and the :obj:`value` that sorts or filters it.
            top (int, optional): The most rows to return.
            **options (optional): Those of
                :meth:`~torch_geometric_scone.engine.SparqlEngine.query`.
        """
        if not isinstance(query, str):
            query = self.graph.to_sparql(
                query, self.split, variable='?entity', value='?value'
            )
        engine = SparqlEngine.of(self.graph, self.split)
        return engine.query(query, self, top=top, **options)

    @torch.no_grad()
    def verdict(self, tree: Tree, predicts: bool = True) -> Verdict:
        r"""Scores one tree for the engine. Without :obj:`predicts`, only the
        known answers matter."""
        query = from_tree(tree)
        score = self(query)[0].double().cpu().numpy()
        known = np.zeros(len(score), bool)
        known[self.graph.answer(query, self.split).numpy()] = True
        # The scores of a query with numbers are degrees, and 0 fails a test.
        is_listed = score > 0 if has_numbers(tree) else np.ones_like(known)
        return Verdict(score, known, is_listed, None)

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}({self.graph}, split={self.split!r})'
