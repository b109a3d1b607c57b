r"""The one way from SPARQL to a table: Oxigraph gives the known rows, and a
reasoner adds predicted ones."""

from ._engine import (
    MAX_PREDICTED as MAX_PREDICTED,
    USUAL_COUNT as USUAL_COUNT,
    USUAL_FLOOR as USUAL_FLOOR,
    SparqlEngine,
)
from ._reasoner import Step as Step, Verdict as Verdict
from ._result import (
    GRAPH_FORMATS as GRAPH_FORMATS,
    RESULT_FORMATS as RESULT_FORMATS,
    Result,
)

__all__ = ['Result', 'SparqlEngine']
