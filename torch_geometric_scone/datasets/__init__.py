r"""Graphs from files and benchmarks, and data sets of their queries."""

from ._annotate import annotations_digest as annotations_digest
from ._benchmarks import NELL995, FB15k, FB15k_237
from ._changes import (
    Update as Update,
    changed_graph as changed_graph,
    count_changes as count_changes,
)
from ._dataset import QueryDataset, UncachedQueries as UncachedQueries
from ._declarations import (
    Declarations as Declarations,
    listed_traits as listed_traits,
)
from ._edits import Edits as Edits
from ._listed import (
    split_of as split_of,
    with_easy_answers as with_easy_answers,
)
from ._ogb import OGBFolder as OGBFolder, import_ogb as import_ogb
from ._rdf_writer import write_rdf
from ._sampled import fact_queries as fact_queries, sample_queries
from ._source import (
    DEFAULT_ROOT as DEFAULT_ROOT,
    GraphLike as GraphLike,
    Source as Source,
    load_graph,
    locate as locate,
    open_source as open_source,
    propose_schema,
    query_folder as query_folder,
)
from ._triples import read_triples as read_triples
from ._writer import (
    write_benchmark as write_benchmark,
    write_table as write_table,
)
from .readers import (
    ATTRIBUTES as ATTRIBUTES,
    NeedsSchema as NeedsSchema,
    Notes as Notes,
    Options as Options,
    read_lines as read_lines,
    suffix_of as suffix_of,
)

__all__ = [
    'NELL995',
    'FB15k',
    'FB15k_237',
    'QueryDataset',
    'load_graph',
    'propose_schema',
    'sample_queries',
    'write_rdf',
]
