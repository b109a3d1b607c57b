r"""Models that score every entity as an answer to a query."""

from ._base import QueryEmbedding, check_positive as check_positive
from ._complex import ComplEx
from ._cone import ConE
from ._gqe import GQE
from ._query2box import Query2Box
from ._query2particles import Query2Particles
from ._scone import SConE
from ._warm_start import warm_start

__all__ = [
    'GQE',
    'ComplEx',
    'ConE',
    'Query2Box',
    'Query2Particles',
    'QueryEmbedding',
    'SConE',
    'warm_start',
]
