r"""The layers that SConE is assembled from."""

from ._aggregation import ConeIntersection
from ._branches import (
    Perceptron as Perceptron,
    RelationDiagonal as RelationDiagonal,
    RelationMLP as RelationMLP,
    RelationResidual as RelationResidual,
    side_by_side as side_by_side,
)
from ._embedding import ConeEmbedding, embedding_range as embedding_range
from ._groups import (
    by_position as by_position,
    group_mean as group_mean,
    group_softmax as group_softmax,
)
from ._messages import relational_sum as relational_sum
from ._projection import RelationProjection
from ._shrink import Shrink as Shrink

__all__ = ['ConeEmbedding', 'ConeIntersection', 'RelationProjection']
