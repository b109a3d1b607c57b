import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from .._compiled import prepare_for_forks
from ..batches import (
    EpochLoader,
    Guesses,
    Loss,
    TrainBatch,
    TrainLoader,
    softmax_loss,
)
from ..datasets import QueryDataset
from ..evaluation import Metrics, evaluate
from ..graph import KnowledgeGraph
from ..query import (
    Operator,
    Plan,
    Prepared,
    Query,
    QueryArrays,
    check_ids,
    make_plan,
    to_arrays,
)

Method = TypeVar('Method', bound=Callable[..., Tensor])


class QueryEmbedding(torch.nn.Module, ABC):
    r"""The base class of models that embed a query as rows of numbers.

    A subclass says what each operator does to a batch of rows. This class
    runs any mix of queries through them level by level, so that the number of
    calls follows the depth of the queries, not their number or their shapes.
    A query with unions is rewritten to disjunctive normal form, and an entity
    gets its best score among the disjuncts. A subclass without
    :meth:`negate` is trained and evaluated on the other queries.

    Args:
        num_nodes (int): The number of entities.
        num_relations (int): The number of relations, inverses included.
    """

    # Completes a sentence about a query that the model cannot answer.
    limitation = 'cannot negate'

    def __init__(self, num_nodes: int, num_relations: int) -> None:
        super().__init__()
        check_positive(num_nodes=num_nodes, num_relations=num_relations)
        self.num_nodes = num_nodes
        self.num_relations = num_relations

    @abstractmethod
    def anchor(self, node_index: Tensor) -> Tensor:
        r"""Returns one row per entity."""

    def everything(self, count: int) -> Tensor:
        r"""Returns :obj:`count` rows that each stand for all entities."""
        raise ValueError(
            f'{self.__class__.__name__} needs an entity at every leaf of a '
            f'query'
        )

    @abstractmethod
    def project(self, x: Tensor, rel_type: Tensor) -> Tensor:
        r"""Follows one relation from each row."""

    def project_anchors(self, x: Tensor, rel_type: Tensor) -> Tensor:
        r"""Like :meth:`project`, for rows straight from :meth:`anchor`.
        Override it where that allows a shortcut."""
        return self.project(x, rel_type)

    def negate(self, x: Tensor) -> Tensor:
        r"""Returns the complement of each row."""
        raise self._refusal()

    def intersect(self, x: Tensor, ptr: Tensor, max_arity: int) -> Tensor:
        r"""Returns one row per group :obj:`x[ptr[i]:ptr[i + 1]]`. Groups have
        from two to :obj:`max_arity` rows, and every row is in one."""
        raise NotImplementedError(f'{type(self).__name__} cannot intersect')

    @abstractmethod
    def score(self, x: Tensor, candidates: Tensor | None) -> Tensor:
        r"""Scores entities against each row, with :obj:`candidates` as in
        :meth:`forward`."""

    def forward(
        self, query: Query, candidates: Tensor | None = None
    ) -> Tensor:
        r"""Scores entities as answers. Higher is better.

        Args:
            query (Query): One query or a batch of :math:`B`. It may stay on
                the CPU, where it is planned.
            candidates (torch.Tensor, optional): The entities to score: of
                shape :math:`(K)` for all queries alike, or :math:`(B, K)`.
                (default: all entities)

        Returns:
            Scores of shape :math:`(B, K)`; one query is a batch of one.
        """
        plan, parts = self._prepare(query, candidates)
        with self._one_call():
            x = self.execute(plan)
            scores = [self.score_queries(plan, x, part) for part in parts]
        return scores[0] if len(scores) == 1 else torch.cat(scores, dim=1)

    def loader(
        self,
        data: KnowledgeGraph | QueryDataset,
        batch_size: int = 256,
        *,
        num_steps: int | None = None,
        guesses: Guesses | None = None,
        **kwargs: Any,
    ) -> EpochLoader:
        r"""Returns a loader of training batches, for :meth:`loss`.

        The model remembers the graph, so that :meth:`test` can refuse what it
        has learned. If it reads a graph and has none yet, it gets this one.

        Args:
            data (KnowledgeGraph or QueryDataset): A graph or its train split,
                from which queries are sampled afresh. Of any other data set,
                only its own queries are trained on.
            batch_size (int, optional): Queries per batch.
                (default: :obj:`256`)
            num_steps (int, optional): Batches per epoch. (default: enough for
                each stored query, or else one query for each train fact)
            guesses (Guesses, optional): Likely missing facts, as from
                :func:`~torch_geometric_scone.training.guess_facts`. Without
                them, a model learns the missing answers as false.
                (default: :obj:`None`)
            **kwargs (optional): The other
                :class:`~torch_geometric_scone.training.Settings` of batches:
                :obj:`queries`, :obj:`shapes`, :obj:`negation_ratio`,
                :obj:`num_positives`, :obj:`num_negatives`,
                :obj:`shared_negatives`, :obj:`filter_negatives`,
                :obj:`hard_negatives`, :obj:`weigh_queries`,
                :obj:`guess_share`, :obj:`anchorless_share` and :obj:`seed`.
                That follows :func:`torch.manual_seed` by default.
        """
        stream = TrainLoader.for_model(
            self, data, guesses, batch_size=batch_size, **kwargs
        )
        return EpochLoader(stream, num_steps)

    def loss(self, batch: TrainBatch, function: Loss = softmax_loss) -> Tensor:
        r"""Returns the loss of a batch, which is moved to the model's device.

        Args:
            batch (TrainBatch): A batch of :meth:`loader`.
            function (callable, optional): A loss such as the paper's
                :func:`~torch_geometric_scone.training.sigmoid_loss`.
                (default: :func:`~torch_geometric_scone.training.softmax_loss`)
        """
        batch = batch.to(next(self.parameters()).device)
        return function(*batch.scores(self), batch.weight, batch.ignore)

    def test(
        self,
        dataset: QueryDataset | Iterable[Query],
        batch_size: int | None = None,
        log: bool = True,
        **kwargs: Any,
    ) -> Metrics:
        r"""Returns the filtered MRR and Hits@1, 3 and 10 of each query shape.
        In a process group, the ranks share the work, and all must call this.

        Args:
            dataset (QueryDataset or [Query]): Held-out queries.
            batch_size (int, optional): Queries ranked at once. (default: by
                the number of entities)
            log (bool, optional): Whether to show a progress bar.
                (default: :obj:`True`)
            **kwargs (optional): The other arguments of
                :func:`~torch_geometric_scone.evaluation.evaluate`.
        """
        return evaluate(
            self, dataset, batch_size=batch_size, progress=log, **kwargs
        )

    @torch.compiler.disable
    def _prepare(
        self, query: Query, candidates: Tensor | None
    ) -> tuple[Plan, Sequence[Tensor | None]]:
        prepared = Prepared.of(query)
        if prepared is not None and prepared.candidates is candidates:
            plan = prepared.plan if self.takes_padding else self._plan(query)
            return plan, prepared.parts
        plan = self._plan(query)
        if candidates is not None:
            if candidates.shape[:-1] not in [(), (plan.num_queries,)] or (
                candidates.dim() == 0
            ):
                raise ValueError(
                    f'Expected candidates of shape [K] or '
                    f'[{plan.num_queries}, K] (got {list(candidates.shape)})'
                )
            check_ids(candidates.cpu().numpy(), self.num_nodes, 'Entity')
            candidates = candidates.to(plan.data.device)
        return plan, [candidates]

    def embed(self, query: Query) -> tuple[Tensor, Tensor]:
        r"""Returns one row per disjunct, and the query that each belongs to.
        A query without unions has one disjunct."""
        plan = self._plan(query)
        with self._one_call():
            return self.execute(plan), plan.disjuncts[1]

    def _one_call(self) -> AbstractContextManager[None]:
        r"""Holds what the operators of one call share."""
        return nullcontext()

    def _rewritten(self, queries: QueryArrays) -> QueryArrays:
        return queries

    @property
    def takes_padding(self) -> bool:
        r"""Training pads its plans with unused rows and empty groups. A model
        that is not known to ignore them plans anew."""
        return hasattr(self.intersect, 'ignores_padding')

    @property
    def takes_candidates(self) -> bool:
        r"""A subclass's :meth:`forward` may only score all entities."""
        return len(inspect.signature(type(self).forward).parameters) > 2

    @property
    def embeds_everything(self) -> bool:
        return type(self).everything is not QueryEmbedding.everything

    @classmethod
    def can_negate(cls) -> bool:
        return cls.negate is not QueryEmbedding.negate

    def can_answer(self, queries: QueryArrays) -> np.ndarray:
        return self.can_negate() | ~queries.contain(Operator.NEGATION)

    def refusals(self, queries: QueryArrays) -> tuple[np.ndarray, str]:
        r"""Marks the queries that evaluation leaves out, and says why."""
        is_refused, limitation = ~self.can_answer(queries), self.limitation
        if type(self).intersect is QueryEmbedding.intersect:
            joins = ~is_refused & queries.contain(Operator.CONJUNCTION)
            is_refused |= joins
            if joins.any() or limitation == QueryEmbedding.limitation:
                limitation = 'cannot intersect'
        return is_refused, f'{type(self).__name__} {limitation}'

    def _refusal(self) -> ValueError:
        return ValueError(
            f"{type(self).__name__} {self.limitation}. The 'graph' reasoner "
            f'answers any query with it'
        )

    @torch.compiler.disable
    def _plan(self, query: Query) -> Plan:
        prepare_for_forks()
        queries = to_arrays(query)
        queries.check(self.num_nodes, self.num_relations)
        if queries.size == 0:
            raise ValueError('The batch holds no query')
        if not self.can_answer(queries).all():
            raise self._refusal()
        plan = make_plan(self._rewritten(queries))
        return plan.to(next(self.parameters()).device)

    def execute(self, plan: Plan) -> Tensor:
        steps = plan.steps()
        first, _, ids = next(steps)
        is_anchored = first.op == Operator.ANCHOR
        table = self.anchor(ids) if is_anchored else self.everything(len(ids))
        for number, (stage, operands, ids) in enumerate(steps):
            x = table.index_select(0, operands)
            if stage.op == Operator.ANCHOR:
                x = self.anchor(ids)
            elif stage.op == Operator.NEGATION:
                x = self.negate(x)
            elif stage.op == Operator.CONJUNCTION:
                x = self.intersect(x, ids, stage.max_arity)
            elif number == 0 and is_anchored:
                x = self.project_anchors(x, ids)
            else:
                x = self.project(x, ids)
            table = torch.cat([table, x])
        return table.index_select(0, plan.disjuncts[0])

    def score_queries(
        self, plan: Plan, x: Tensor, candidates: Tensor | None
    ) -> Tensor:
        if plan.num_disjuncts == plan.num_queries:
            return self.score(x, candidates)
        _, owner = plan.disjuncts
        if candidates is not None and candidates.dim() == 2:
            candidates = candidates[owner]
        scores = self.score(x, candidates)
        return scatter(scores, owner, 0, plan.num_queries, reduce='max')

    def __repr__(self) -> str:
        text = f'{self.num_nodes}, num_relations={self.num_relations}'
        if hasattr(self, 'hidden_channels'):
            text += f', hidden_channels={self.hidden_channels}'
        return f'{self.__class__.__name__}({text})'


def ignores_padding(intersect: Method) -> Method:
    r"""Marks an ``intersect`` that takes empty groups and rows in none."""
    vars(intersect)['ignores_padding'] = True
    return intersect


def check_positive(**sizes: float) -> None:
    for name, size in sizes.items():
        if not size > 0:
            raise ValueError(f'{name!r} must be positive (got {size})')
