import hashlib
import os
import pickle
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from torch_geometric.data import InMemoryDataset
from torch_geometric.data.collate import collate

from .._files import PathLike, atomic_write
from .._log import logger
from ..graph import (
    SAMPLER_VERSION,
    KnowledgeGraph,
    check_split,
    de_morgan_twins,
    sample_split,
)
from ..loader import ANSWER_KEYS, whole
from ..query import (
    SHAPES,
    AnsweredQueries,
    Query,
    collated,
    have_shape,
    shape_names,
    to_arrays,
)
from ._layout import query_files, query_lists, read_queries
from ._listed import answer_listed
from ._source import GraphLike, Source, open_source

FORMAT_VERSION = 1

_NO_PREPROCESSING = repr([None, None])

Transform = Callable[[Query], Query]


def cache_dir() -> Path:
    default = platformdirs.user_cache_dir('torch_geometric_scone')
    return Path(os.environ.get('SCONE_CACHE_DIR') or default)


class QueryDataset(InMemoryDataset):
    r"""The logical queries of one split of a knowledge graph, with answers.

    Queries are read where a benchmark folder has them, and sampled by the
    benchmarks' protocol otherwise; :obj:`origin` says which (:obj:`"read"` or
    :obj:`"sampled"`). Answers without a file are computed. :obj:`graph` is
    the :class:`~torch_geometric_scone.KnowledgeGraph`.

    Processed data is rebuilt whenever its source or its arguments change.
    Nothing is written to :obj:`root`.

    Args:
        root (str or KnowledgeGraph): A graph, or anything that
            :func:`load_graph` reads.
        split (str, optional): :obj:`"train"`, :obj:`"val"` or :obj:`"test"`.
            (default: :obj:`"train"`)
        transform (callable, optional): Transforms a query on every access.
        pre_transform (callable, optional): Transforms each query once.
        pre_filter (callable, optional): Says whether to keep a query. The
            results of both are cached if both are objects with a :obj:`repr`
            of their own, as :pyg:`PyG`'s transforms are. Plain functions run
            each time that the data set is made.
        force_reload (bool, optional): Whether to process the data again.
            (default: :obj:`False`)
        de_morgan (bool, optional): Whether to include the union queries a
            second time, in De Morgan's form. (default: :obj:`False`)
        seed (int, optional): Decides the sampled queries, and the split of a
            graph that comes without one, as in training. (default: :obj:`0`)
        processed_dir (str, optional): Where processed data lives. (default:
            under :obj:`$SCONE_CACHE_DIR`, or else the user's cache folder)
    """

    def __init__(
        self,
        root: GraphLike | Source,
        split: str = 'train',
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Callable[[Query], bool] | None = None,
        force_reload: bool = False,
        *,
        de_morgan: bool = False,
        seed: int = 0,
        processed_dir: PathLike | None = None,
    ) -> None:
        check_split(split)
        if isinstance(root, KnowledgeGraph):
            root = Source(root, name=root.fingerprint)
        elif not isinstance(root, Source):
            root = open_source(root, seed=seed)
            root.notes.warn(root.warnings())
        self._source = root
        self._processed_dir = processed_dir
        self.graph = self._source.graph
        self.split = split
        self.de_morgan = de_morgan
        self.seed = seed
        super().__init__(
            self._source.name.replace('://', '-'),  # PyG would open a URL.
            transform,
            pre_transform,
            pre_filter,
            force_reload=force_reload,
        )

        stored = None if force_reload else self._stored()
        if stored is None:
            self.process()
            stored = torch.load(self.processed_paths[0], weights_only=True)
        data, slices = stored['data'], stored['slices']
        if self._preprocessing is None:
            data, slices = self._preprocess(data, slices)
        self.data, self.slices = Query(**data), slices

    @staticmethod
    def from_queries(
        graph: KnowledgeGraph,
        queries: Iterable[Query | str],
        split: str | None = None,
    ) -> 'QueryDataset':
        r"""Returns a data set of your own queries, which is not cached.

        Args:
            graph (KnowledgeGraph): The graph that they ask about.
            queries ([Query or str]): Queries or SPARQL. Either all carry an
                :obj:`answer`, or none does and the answers are computed. Where
                :obj:`easy_answer` is left out, it has the query's other
                answers in the graph.
            split (str, optional): The split whose answers are computed. Those
                of a held-out split are the ones that need its facts.
                (default: that of the carried answers, or :obj:`"train"`)
        """
        check_split(split or 'train')
        answered, split = answer_listed(graph, queries, split)
        return UncachedQueries(graph, split, answered, 'given')

    def get(self, idx: int) -> Query:
        query = super().get(idx)
        for key in ANSWER_KEYS.intersection(query.keys()):
            query[key] = query[key].long()
        return query

    def __getattr__(self, key: str) -> Any:
        value = super().__getattr__(key)
        return value.long() if key in ANSWER_KEYS else value

    @property
    def origin(self) -> str:
        return 'read' if self._source.has_queries(self.split) else 'sampled'

    def select(
        self, *shapes: str, per_shape: int | None = None
    ) -> 'QueryDataset':
        r"""Returns a subset, in the same order.

        Args:
            *shapes (str): The shapes to keep, such as :obj:`"2i"`.
                (default: all)
            per_shape (int, optional): Keeps a fixed random choice of at most
                so many queries of each shape. (default: all)
        """
        names = np.empty(0, object)
        if len(self) > 0:
            names = shape_names(to_arrays(whole(self)))
        order = np.random.default_rng(0).permutation(len(names))
        is_kept = np.zeros(len(names), bool)
        for shape in shapes or set(names):
            has_shape = have_shape(names, shape) if shapes else names == shape
            if not has_shape.any() and shape not in SHAPES:
                raise ValueError(f'There is no query shape {shape!r}')
            is_kept[order[has_shape[order]][:per_shape]] = True
        return self[np.flatnonzero(is_kept).tolist()]

    @property
    def raw_dir(self) -> str:
        return str(self._source.folder or self.root)

    @property
    def raw_file_names(self) -> list[str]:
        if self.origin == 'sampled':
            return []
        folder = Path(self.raw_dir)
        paths = (
            query_lists(folder, self.split)
            + query_files(folder, self.split)[1:]
        )
        return [path.name for path in paths if path.exists()]

    @property
    def processed_dir(self) -> str:
        if self._processed_dir is not None:
            return str(self._processed_dir)
        return str(cache_dir() / _digest(self._source.name)[:16])

    @property
    def processed_file_names(self) -> str:
        described = self._preprocessing or _NO_PREPROCESSING
        variant = _digest(self.de_morgan, self.seed, described)[:8]
        return f'{self.split}-{variant}.v{FORMAT_VERSION}.pt'

    @cached_property
    def _preprocessing(self) -> str | None:
        r"""The cache key of ``pre_transform`` and ``pre_filter``. A plain
        function has none, since it may read any variable."""
        functions = [self.pre_transform, self.pre_filter]
        described = repr(functions)
        if described == _NO_PREPROCESSING:
            return described
        if ' at 0x' in described:
            return None
        try:
            return _digest(described, pickle.dumps(functions))
        except (AttributeError, TypeError, pickle.PicklingError):
            return None

    @property
    def is_whole_split(self) -> bool:
        return self._indices is None and self.pre_filter is None

    def _process(self) -> None:
        r"""Left to the constructor: :pyg:`PyG` would not notice a changed
        source, and would unpickle its marker files without restriction."""

    def process(self) -> None:
        verb = 'Reading' if self.origin == 'read' else 'Sampling'
        logger.info(f'{verb} {self.split} queries...')
        fingerprint = self._fingerprint()
        data, slices = collated(self._answered_queries())
        if self._preprocessing not in (None, _NO_PREPROCESSING):
            data, slices = self._preprocess(data, slices)

        path = Path(self.processed_paths[0])
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {'source': fingerprint, 'data': data, 'slices': slices}
        with atomic_write(path) as file:
            try:
                torch.save({'format': FORMAT_VERSION, **content}, file)
            except RuntimeError as error:  # Torch raises it for a full disk.
                raise error.__context__ or error from None

    def _answered_queries(self) -> AnsweredQueries:
        if self.origin == 'read':
            folder = Path(self.raw_dir)
            return read_queries(folder, self.graph, self.split, self.de_morgan)
        by_shape = sample_split(self.graph, self.split, self.seed)
        if self.de_morgan:
            by_shape |= de_morgan_twins(by_shape)
        return AnsweredQueries.concat(list(by_shape.values()))

    def _preprocess(self, data: Any, slices: Any) -> tuple[Any, Any]:
        self.data, self.slices = Query(**data), slices
        queries = [self.get(i) for i in range(self.len())]
        if self.pre_filter is not None:
            queries = [query for query in queries if self.pre_filter(query)]
        if self.pre_transform is not None:
            queries = [self.pre_transform(query) for query in queries]
        if not queries:
            return collated(AnsweredQueries.concat([]))
        data, slices, _ = collate(
            Query, queries, increment=False, add_batch=False
        )
        return data.to_dict(), dict(slices)

    def _fingerprint(self) -> str:
        digests = [self.graph.fingerprint, *self.raw_file_names]
        if self.origin == 'sampled':
            digests.append(f'sampler {SAMPLER_VERSION}')
        for path in self.raw_paths:
            with open(path, 'rb') as file:
                digests.append(hashlib.file_digest(file, 'sha256').hexdigest())
        return _digest(*digests)

    def _stored(self) -> dict[str, Any] | None:
        r"""Returns the processed data, if it is whole and up to date."""
        try:
            stored = torch.load(self.processed_paths[0], weights_only=True)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError):
            return None
        return stored if stored['source'] == self._fingerprint() else None


class UncachedQueries(QueryDataset):
    def __init__(
        self,
        graph: KnowledgeGraph,
        split: str,
        answered: AnsweredQueries,
        origin: str,
    ) -> None:
        self.graph, self.split, self._origin = graph, split, origin
        InMemoryDataset.__init__(self)
        data, self.slices = collated(answered)
        self.data = Query(**data)

    @property
    def origin(self) -> str:
        return self._origin

    @property
    def is_whole_split(self) -> bool:
        return False


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
