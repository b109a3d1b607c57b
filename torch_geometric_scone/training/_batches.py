import itertools
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datasets import QueryDataset
from ..graph import KnowledgeGraph
from ..graph._sampler import sample_batch
from ..models import QueryEmbedding
from ..query._arrays import AnsweredQueries
from ..query._plan import Plan, make_plan
from ._negatives import draw_negatives
from ._processes import rank, world_size
from ._settings import Settings
from ._stored import StoredQueries

# An online query may read this many facts, so that the cost of a batch does
# not grow with the graph's hubs.
MAX_FACTS_ONLINE = 2**14
# Stages are padded to a multiple of this many rows, since a GPU records a
# graph, and a CPU compiles a bf16 product, for each size that it meets.
_GPU_ROWS, _CPU_ROWS = 64, 16
_GPU_WORKERS = 3


class TrainBatch(NamedTuple):
    r"""Planned queries, with entities to contrast.

    :obj:`weight` and :obj:`ignore` are the losses' arguments of those names.
    """

    plan: Plan
    positive: Tensor
    negative: Tensor
    weight: Tensor
    ignore: Tensor | None

    def to(self, device: torch.device | str) -> 'TrainBatch':
        r"""Moves the batch to a device."""
        return self._apply(lambda x: x.to(device, non_blocking=True))

    def scores(self, model: QueryEmbedding) -> tuple[Tensor, Tensor]:
        r"""Returns the model's scores of the positives and the negatives."""
        x = model._execute(self.plan)
        if self.negative.dim() == 1:
            return (
                model._score_queries(self.plan, x, self.positive),
                model._score_queries(self.plan, x, self.negative),
            )
        both = torch.cat([self.positive, self.negative], dim=1)
        scores = model._score_queries(self.plan, x, both)
        split = self.positive.size(1)
        return scores[:, :split], scores[:, split:]

    def _tensors(self) -> list[Tensor]:
        return [self.plan.data, *(x for x in self[1:] if x is not None)]

    def _apply(self, function: Callable[[Tensor], Tensor]) -> 'TrainBatch':
        return TrainBatch(
            self.plan._replace(data=function(self.plan.data)),
            function(self.positive),
            function(self.negative),
            function(self.weight),
            None if self.ignore is None else function(self.ignore),
        )


class TrainLoader:
    r"""An endless stream of :class:`TrainBatch` objects.

    :obj:`loader[step]` depends only on the seed, the step and the process's
    rank, so a resumed run sees the batches that it would have seen.

    Args:
        data (KnowledgeGraph or QueryDataset): The graph, or stored training
            queries. With :obj:`settings.queries == "online"`, only the graph's
            training facts are used.
        settings (Settings): The sizes, the sampling options and the seed.
        device (torch.device or str, optional): The device that trains. For a
            GPU, batches are padded, pinned, and prepared ahead on threads.
            (default: :obj:`"cpu"`)
        start (int, optional): The step to iterate from. (default: :obj:`0`)
    """

    def __init__(
        self,
        data: KnowledgeGraph | QueryDataset,
        settings: Settings,
        device: torch.device | str = 'cpu',
        start: int = 0,
    ) -> None:
        self.graph = data if isinstance(data, KnowledgeGraph) else data.graph
        self.settings = settings
        self.start = start
        self._for_gpu = torch.device(device).type == 'cuda'
        self._rank, self._world_size = rank(), world_size()
        self._stored = None
        if settings.queries == 'online':
            self._adjacency = self.graph._index('train')
        else:
            if isinstance(data, KnowledgeGraph):
                data = QueryDataset(data, 'train')
            self._stored = StoredQueries(data, settings)

    def __getitem__(self, step: int) -> TrainBatch:
        settings = self.settings
        rng = np.random.default_rng((settings.seed, step, self._rank, 1))
        if self._stored is not None:
            answered = self._stored.batch(step, self._rank, self._world_size)
        else:
            answered = sample_batch(
                self._adjacency,
                settings.batch_size,
                rng,
                MAX_FACTS_ONLINE,
                settings.negation_ratio,
            )
        plan = make_plan(
            answered.queries, _GPU_ROWS if self._for_gpu else _CPU_ROWS
        )
        batch = self._contrast(plan, answered, rng)
        return batch._apply(Tensor.pin_memory) if self._for_gpu else batch

    def __iter__(self) -> Generator[TrainBatch, None, None]:
        steps = itertools.count(self.start)
        if not self._for_gpu:  # The cores are busy with the update itself.
            yield from map(self.__getitem__, steps)
        with ThreadPoolExecutor(_GPU_WORKERS) as pool:
            jobs = (pool.submit(self.__getitem__, step) for step in steps)
            ahead = deque(itertools.islice(jobs, 4 * _GPU_WORKERS))
            for job in jobs:
                ahead.append(job)
                yield ahead.popleft().result()

    def _contrast(
        self, plan: Plan, answered: AnsweredQueries, rng: np.random.Generator
    ) -> TrainBatch:
        settings, answers = self.settings, answered.answers
        num_nodes, counts = self.graph.num_nodes, answers.counts
        draws = rng.random((len(counts), settings.num_positives))
        picks = (draws * counts[:, None]).astype(np.int64)
        positive = answers.values[answers.ptr[:-1, None] + picks]

        negative, ignore = draw_negatives(answers, num_nodes, settings, rng)
        weight = np.ones(len(counts), np.float32)
        if settings.weigh_queries:
            weight = (4 + counts.astype(np.float32)) ** -0.5
        return TrainBatch(
            plan,
            torch.from_numpy(positive.astype(np.int64)),
            torch.from_numpy(negative),
            torch.from_numpy(weight),
            None if ignore is None else torch.from_numpy(ignore),
        )
