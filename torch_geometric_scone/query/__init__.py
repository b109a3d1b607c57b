r"""Queries as trees of operators."""

from ._arrays import MAX_DEPTH, MAX_DISJUNCTS, MAX_OPERATORS, Operator
from ._query import Query

__all__ = ['MAX_DEPTH', 'MAX_DISJUNCTS', 'MAX_OPERATORS', 'Operator', 'Query']
