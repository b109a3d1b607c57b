r"""Graphs from files and benchmarks, and data sets of their queries."""

from ._benchmarks import NELL995, FB15k, FB15k_237
from ._dataset import QueryDataset
from ._source import load_graph
from ._triples import read_triples as read_triples
from ._writer import write_benchmark

__all__ = [
    'NELL995',
    'FB15k',
    'FB15k_237',
    'QueryDataset',
    'load_graph',
    'write_benchmark',
]
