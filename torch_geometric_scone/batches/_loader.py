import itertools
from collections.abc import Generator
from contextlib import closing
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.utils.data import Subset

from .._processes import rank, world_size
from .._ragged import Ragged
from ..datasets import QueryDataset
from ..graph import (
    KnowledgeGraph,
    Learned,
    graph_inputs,
    note_learned,
    sample_batch,
    set_graph,
    train_mix,
)
from ..loader import listed
from ..query import (
    AnsweredQueries,
    Operator,
    make_plan,
    named_template,
)
from ._anchorless import anchorless_count, anchorless_queries
from ._batch import TrainBatch
from ._fact_batches import FactBatch, FactEpochs
from ._guesses import GUESS_SHARE, GuessedQueries, Guesses, checked_guesses
from ._negatives import draw_hard_negatives, draw_negatives
from ._prefetch import MAX_WORKERS, prefetched, spare_cores
from ._settings import BatchSettings
from ._stored import StoredQueries

# An online query may read this many facts, so that the cost of a batch does
# not grow with the graph's hubs.
MAX_FACTS_ONLINE = 2**14
# Stages are padded to a multiple of this many rows, since a GPU records a
# graph, and a CPU compiles a bf16 product, for each size that it meets.
_GPU_ROWS, _CPU_ROWS = 64, 16
# Stored queries and facts need few workers. Each worker that samples indexes
# the guessed facts, and all of them together may hold this many.
_FEW_WORKERS, _FACTS_OF_WORKERS = 2, 2**25
_ENTITIES_A_STEP = 2**16
_POPULARITY_BATCHES = 64


class TrainLoader:
    r"""An endless stream of :class:`TrainBatch` objects, or of
    :class:`FactBatch` objects with :obj:`settings.queries == "facts"`.

    :obj:`loader[step]` depends only on the seed, the step and the process's
    rank, so a resumed run sees the batches that it would have seen.

    Args:
        data (KnowledgeGraph or QueryDataset): The graph, or stored training
            queries. A whole split stands for its graph, from which queries
            are sampled afresh, unless :obj:`settings.queries == "stored"`. Of
            any other data set, only its own queries are trained on.
        settings (runs.Settings): The sizes, the sampling options and the seed.
        device (torch.device or str, optional): The device that trains. For a
            GPU, batches are padded, pinned, and prepared ahead by other
            processes.
            (default: :obj:`"cpu"`)
        start (int, optional): The step to iterate from. (default: :obj:`0`)
        model (torch.nn.Module, optional): The model, so that it gets no
            negations if it cannot negate, and remembers the graph that it is
            trained on. :obj:`settings.anchorless_share` needs it too.
            (default: that of the settings)
        guesses (Guesses, optional): Likely missing facts, as from
            :func:`guess_facts`. The sampled queries count them as true by
            their probabilities, and :obj:`settings.guess_share` of a batch
            learns from the answers that need one. (default: :obj:`None`)
    """

    def __init__(
        self,
        data: KnowledgeGraph | QueryDataset,
        settings: BatchSettings,
        device: torch.device | str = 'cpu',
        start: int = 0,
        model: Module | None = None,
        guesses: Guesses | None = None,
    ) -> None:
        if isinstance(data, Subset):
            data = cast(QueryDataset, listed(data))
        if not isinstance(data, KnowledgeGraph | QueryDataset):
            raise TypeError(
                f'Expected a graph or a data set (got {type(data).__name__}). '
                f"load_graph(data) reads a PyG graph or RandomLinkSplit's "
                f'three, and QueryDataset.from_queries a list'
            )
        self.graph = data if isinstance(data, KnowledgeGraph) else data.graph
        self.settings = settings
        self.start = start
        self._for_gpu = torch.device(device).type == 'cuda'
        self._rank, self._world_size = rank(), world_size()
        self._stored = self._facts = None
        self._guessed: GuessedQueries | None = None
        is_whole = isinstance(data, KnowledgeGraph) or data.is_whole_split
        negates = _negates(settings.builder if model is None else model)
        if settings.queries == 'facts':
            if not is_whole:
                raise ValueError(
                    'ComplEx trains on the facts of a graph, not on a choice '
                    'of queries'
                )
            self._facts = FactEpochs(self.graph, settings)
        elif settings.queries == 'online' and is_whole:
            self._shares = _shape_shares(settings, negates)
            self._num_anchorless = anchorless_count(settings, model)
        else:
            if isinstance(data, KnowledgeGraph):
                data = QueryDataset(data, 'train')
            self._stored = StoredQueries(data, settings, negates)
        if model is not None:
            split = (
                'train'
                if self._stored is None
                else cast(QueryDataset, data).split
            )
            note_learned(model, Learned(self.graph, split))
        if guesses is not None:
            self.learn_from(guesses)

    @staticmethod
    def for_model(
        model: Module,
        data: KnowledgeGraph | QueryDataset,
        guesses: Guesses | None,
        **options: Any,
    ) -> 'TrainLoader':
        r"""Fills in the settings that suit a model and its graph."""
        if not options.pop('shuffle', True):
            raise ValueError('Training batches are always drawn at random')
        defaults: dict[str, Any] = {'seed': int(torch.randint(2**62, ()))}
        if guesses is not None:
            defaults['guess_share'] = GUESS_SHARE
        if inputs := graph_inputs(model):
            # A batch's answers are hidden from the graph, so it asks for few.
            defaults['num_positives'] = 1
        settings = BatchSettings(**defaults | options)
        device = next(model.parameters()).device
        loader = TrainLoader(data, settings, device, 0, model, guesses)
        if any(edges.adjacency is None for edges in inputs):
            set_graph(model, loader.graph)
        sizes = loader.graph.num_nodes, loader.graph.num_relations
        if (model.num_nodes, model.num_relations) != sizes:
            raise ValueError(
                f'{model} is not a model of {loader.graph}: make it with '
                f'graph.num_nodes and graph.num_relations, which counts '
                f'inverses'
            )
        return loader

    @property
    def num_examples(self) -> int:
        r"""The number of stored queries, or else of train facts."""
        if self._stored is None:
            return len(self.graph.facts['train'])
        return sum(map(len, self._stored.pools))

    def compact(self) -> None:
        r"""Halves the memory of stored queries' answers. It only helps if the
        data set that they came from is dropped."""
        if self._stored is not None:
            self._stored.compact(self.graph.num_nodes)

    def learn_from(self, guesses: Guesses) -> None:
        r"""Sets :obj:`guesses` after the loader was made."""
        if self._stored is not None or self._facts is not None:
            raise ValueError('Guesses need queries that are sampled afresh')
        guesses = checked_guesses(guesses._asdict(), self.graph)
        self._guessed = GuessedQueries(self.graph, guesses, self.settings)
        vars(self).pop('_popularity', None)

    def __getitem__(self, step: int) -> TrainBatch | FactBatch:
        batch = self.unpinned(step)
        return batch.apply(Tensor.pin_memory) if self._for_gpu else batch

    def __iter__(self) -> Generator[TrainBatch | FactBatch, None, None]:
        if not self._for_gpu:  # The cores are busy with the update itself.
            yield from map(self.__getitem__, itertools.count(self.start))
        count = _FEW_WORKERS
        if self._facts is None and self._stored is None:
            count = max(count, _FACTS_OF_WORKERS // self.num_examples)
        count = min(count, MAX_WORKERS, spare_cores())
        with closing(prefetched(self.unpinned, self.start, count)) as batches:
            for batch in batches:
                yield batch.apply(Tensor.pin_memory)

    def unpinned(self, step: int) -> TrainBatch | FactBatch:
        rng = np.random.default_rng((self.settings.seed, step, self._rank, 1))
        if self._facts is None:
            return self._contrast(*self._queries(step, rng), rng)
        return self._facts.batch(step * self._world_size + self._rank, rng)

    def _queries(
        self, step: int, rng: np.random.Generator
    ) -> tuple[AnsweredQueries, Ragged]:
        r"""Also returns the answers that the positives are drawn from."""
        if self._stored is not None:
            answered = self._stored.batch(step, self._rank, self._world_size)
            return answered, answered.answers
        answered, targets = self._anchored(step, rng)
        # Such a query passes over all entities, so a large graph gets fewer.
        period = 1 + self.graph.num_nodes // _ENTITIES_A_STEP
        if self._num_anchorless == 0 or step % period != period - 1:
            return answered, targets
        free = anchorless_queries(
            self.graph.adjacency('train'), self._num_anchorless, rng
        )
        kept = np.arange(answered.queries.size - free.queries.size)
        return (
            AnsweredQueries.concat([answered.take(kept), free]),
            Ragged.concat([targets.take(kept), free.answers]),
        )

    def _anchored(
        self, step: int, rng: np.random.Generator
    ) -> tuple[AnsweredQueries, Ragged]:
        how = rng, MAX_FACTS_ONLINE, self._shares
        if self._guessed is not None:
            return self._guessed.batch(step, *how)
        answered = sample_batch(
            self.graph.adjacency('train'), self.settings.batch_size, *how
        )
        return answered, answered.answers

    @cached_property
    def _popularity(self) -> np.ndarray:
        r"""How often each entity is drawn as a positive, per batch."""
        rng = np.random.default_rng((self.settings.seed, 4))
        total = np.zeros(self.graph.num_nodes)
        for step in range(_POPULARITY_BATCHES):
            _, answers = self._queries(step, rng)
            shares = np.repeat(1 / answers.counts, answers.counts)
            np.add.at(total, answers.values, shares)
        return total * self.settings.num_positives / _POPULARITY_BATCHES

    def _contrast(
        self,
        answered: AnsweredQueries,
        targets: Ragged,
        rng: np.random.Generator,
    ) -> TrainBatch:
        settings, answers = self.settings, answered.answers
        num_nodes, counts = self.graph.num_nodes, answers.counts
        draws = rng.random((len(counts), settings.num_positives))
        picks = (draws * targets.counts[:, None]).astype(np.int64)
        positive = targets.values[targets.ptr[:-1, None] + picks]
        positive = positive.astype(np.int64)

        if not settings.hard_negatives:
            negative, *rest = draw_negatives(answers, num_nodes, settings, rng)
        else:
            negative, *rest = draw_hard_negatives(
                answers, positive, self._popularity, settings, rng
            )
        weight = np.ones(len(counts), np.float32)
        if settings.weigh_queries:
            weight = (4 + counts.astype(np.float32)) ** -0.5
        rows = _GPU_ROWS if self._for_gpu else _CPU_ROWS
        arrays = [positive, negative, weight, *rest]
        tensors = [None if x is None else torch.from_numpy(x) for x in arrays]
        return TrainBatch._make([make_plan(answered.queries, rows), *tensors])


def _negates(model: object) -> bool:
    r"""Takes a model or what builds it."""
    return getattr(model, 'can_negate', lambda: True)()


def _shape_shares(settings: BatchSettings, negates: bool) -> dict[str, float]:
    shares = settings.shapes or train_mix(settings.negation_ratio)
    if isinstance(shares, list):
        shares = dict.fromkeys(shares, 1.0)
    kept = dict(shares)
    for name in shares:
        if not negates and Operator.NEGATION in named_template(name)[0]:
            kept[name] = 0.0
    if not any(kept.values()):
        raise ValueError('The model cannot negate, and every shape does')
    return kept
