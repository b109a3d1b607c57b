r"""The layers that SConE is assembled from."""

from ._aggregation import ConeIntersection
from ._embedding import ConeEmbedding
from ._projection import RelationProjection

__all__ = ['ConeEmbedding', 'ConeIntersection', 'RelationProjection']
