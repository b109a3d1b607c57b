from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from ._plan import Plan
from ._query import Query

# PyG keeps an attribute whose name starts with `_` out of a query's data.
_PREPARED = '_prepared'


class Prepared(NamedTuple):
    r"""What training has worked out for one call. The columns of
    ``candidates`` are the ``parts``, of which a shared one is scored faster.
    """

    plan: Plan
    candidates: Tensor
    parts: Sequence[Tensor]

    def attach_to(self, query: Query) -> None:
        r"""Spares a model the planning when it is called on ``query``."""
        setattr(query, _PREPARED, self)

    @staticmethod
    def of(query: Query) -> 'Prepared | None':
        return getattr(query, _PREPARED, None)
