from collections.abc import Callable
from pathlib import Path

from .._files import PathLike
from ..graph import check_split
from ..query import Query
from ._dataset import QueryDataset, Transform
from ._download import fetch_benchmark
from ._source import DEFAULT_ROOT


class _Benchmark(QueryDataset):
    name: str

    def __init__(
        self,
        root: PathLike = DEFAULT_ROOT,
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
        check_split(split)  # Before a download of more than a gigabyte.
        super().__init__(
            fetch_benchmark(self.name, Path(root).expanduser()),
            split,
            transform,
            pre_transform,
            pre_filter,
            force_reload,
            de_morgan=de_morgan,
            seed=seed,
            processed_dir=processed_dir,
        )


class FB15k(_Benchmark):
    r"""The FB15k queries from the `"Beta Embeddings for Multi-Hop Logical
    Reasoning in Knowledge Graphs" <https://arxiv.org/abs/2010.11465>`_ paper.

    Takes the arguments of :class:`QueryDataset`. :obj:`root` is the folder
    that holds :obj:`FB15k-betae`, or that it is downloaded to.

    **STATS:**

    .. list-table::
        :header-rows: 1

        * - #entities
          - #relations with inverses
        * - 14,951
          - 2,690
    """

    name = 'FB15k'


class FB15k_237(_Benchmark):
    r"""The FB15k-237 queries from the same paper as :class:`FB15k`.

    Takes the arguments of :class:`QueryDataset`. :obj:`root` is the folder
    that holds :obj:`FB15k-237-betae`, or that it is downloaded to.

    **STATS:**

    .. list-table::
        :header-rows: 1

        * - #entities
          - #relations with inverses
          - #training facts
        * - 14,505
          - 474
          - 272,115
    """

    name = 'FB15k-237'


class NELL995(_Benchmark):
    r"""The NELL995 queries from the same paper as :class:`FB15k`.

    Takes the arguments of :class:`QueryDataset`. :obj:`root` is the folder
    that holds :obj:`NELL-betae`, or that it is downloaded to.

    **STATS:**

    .. list-table::
        :header-rows: 1

        * - #entities
          - #relations with inverses
          - #training facts
        * - 63,361
          - 400
          - 114,213
    """

    name = 'NELL995'
