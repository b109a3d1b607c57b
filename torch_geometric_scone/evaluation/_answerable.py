r"""The part of a data set that a model can answer by itself."""

from typing import NamedTuple

import numpy as np

from ..datasets import QueryDataset
from ..loader import whole
from ..models import QueryEmbedding
from ..query import shape_names, to_arrays
from ..reasoning import EmbeddingReasoner


class Answerable(NamedTuple):
    dataset: QueryDataset
    left_out: tuple[str, ...] = ()
    notice: str = ''


def answerable(reasoner: object, dataset: QueryDataset) -> Answerable:
    is_wrapped = isinstance(reasoner, EmbeddingReasoner)
    model = getattr(reasoner, 'model', None) if is_wrapped else reasoner
    if not isinstance(model, QueryEmbedding) or len(dataset) == 0:
        return Answerable(dataset)
    queries = to_arrays(whole(dataset))
    is_kept = model._can_answer(queries)
    if is_kept.all():
        return Answerable(dataset)
    shapes = tuple(dict.fromkeys(shape_names(queries)[~is_kept]))
    return Answerable(
        dataset[np.flatnonzero(is_kept).tolist()],
        shapes,
        f'{type(model).__name__} {model.limitation}, so these shapes are left '
        f'out: {", ".join(shapes)}.',
    )
