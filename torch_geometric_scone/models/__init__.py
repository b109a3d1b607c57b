r"""Models that score every entity as an answer to a query."""

from ..graph import GraphInput, graph_inputs as graph_inputs, set_graph
from ._arcone import ArConE
from ._base import (
    QueryEmbedding,
    check_positive as check_positive,
)
from ._complex import ComplEx
from ._cone import ConE
from ._encoded import EncodedEntities as EncodedEntities
from ._gnn_qe import GNNQE
from ._gqe import GQE
from ._query2box import Query2Box
from ._query2particles import Query2Particles
from ._registry import (
    BUILT_IN as BUILT_IN,
    Builder as Builder,
    UnknownModelError as UnknownModelError,
    inherited_arguments as inherited_arguments,
    model_builder as model_builder,
    model_name as model_name,
    model_parameters as model_parameters,
    register_model,
    stand_in as stand_in,
)
from ._scone import SConE, mixed_softmaxes as mixed_softmaxes
from ._spectral_start import spectral_start as spectral_start
from ._warm_start import warm_start

__all__ = [
    'GNNQE',
    'GQE',
    'ArConE',
    'ComplEx',
    'ConE',
    'GraphInput',
    'Query2Box',
    'Query2Particles',
    'QueryEmbedding',
    'SConE',
    'register_model',
    'set_graph',
    'warm_start',
]
