import math
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from ._batch import TrainBatch
from ._fact_batches import FactBatch
from ._loader import TrainLoader


class EpochLoader:
    r"""Cuts a :class:`TrainLoader`'s stream into epochs, as a model's
    :meth:`~torch_geometric_scone.models.QueryEmbedding.loader` returns it.
    Each iteration gives the next :obj:`len(loader)` batches.

    Args:
        stream (TrainLoader): The batches.
        num_steps (int, optional): The batches of an epoch. (default: enough
            for each stored query, or else one query for each train fact)
    """

    def __init__(
        self, stream: TrainLoader, num_steps: int | None = None
    ) -> None:
        if num_steps is None:
            size = stream.settings.batch_size
            num_steps = math.ceil(stream.num_examples / size)
        if num_steps < 1:
            raise ValueError(f"'num_steps' must be positive (got {num_steps})")
        self.stream, self.num_steps = stream, num_steps

    def __len__(self) -> int:
        return self.num_steps

    def __iter__(self) -> Iterator[TrainBatch | FactBatch]:
        with closing(iter(self.stream)) as batches:
            for batch in islice(batches, self.num_steps):
                self.stream.start += 1
                yield batch

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(num_steps={self.num_steps})'
