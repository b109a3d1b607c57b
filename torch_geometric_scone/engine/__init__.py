r"""Any SPARQL query, on the stated facts and on the likely ones."""

from ._engine import (
    MAX_PREDICTED as MAX_PREDICTED,
    SparqlEngine,
    usual_predicted as usual_predicted,
)
from ._limits import MAX_ROWS as MAX_ROWS, SECONDS as SECONDS, Limits as Limits
from ._result import (
    GRAPH_FORMATS as GRAPH_FORMATS,
    RESULT_FORMATS as RESULT_FORMATS,
    Result,
)

__all__ = ['Result', 'SparqlEngine']
