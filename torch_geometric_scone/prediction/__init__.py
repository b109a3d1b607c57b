r"""Probabilities for the facts that a graph lacks, and their reasons.

:class:`Predictor` gives the formula and its sources. These terms recur:

* A fact is *stated* if the graph has it, and *missing* if it is true but not
  stated. Relation ``r ^ 1`` is the inverse of ``r``. A fact leads from its
  *source* to its *target*, which for an inverse are its tail and its head.
* A *slot* is a source and a relation, and a *row* has a value for each of the
  slot's targets: all entities, or on a large graph its *candidates*. A *cell*
  is a position in flattened rows, so it stands for one fact.
* The *functional direction* of a relation is whichever of it and its inverse
  has fewer targets for each source: person to birthplace, not the reverse.
"""

from ._audit import Audit as Audit
from ._entity_text import has_text as has_text
from ._extension import extended_predictor as extended_predictor
from ._fit import LEAST_EFFORT as LEAST_EFFORT, fit_predictor
from ._held_out import (
    with_single_gaps as with_single_gaps,
    withheld_facts as withheld_facts,
)
from ._predictor import (
    UNFITTED as UNFITTED,
    Predictor,
    check_missing as check_missing,
)
from ._probabilities import Probabilities as Probabilities
from ._ranks import fact_ranks as fact_ranks
from ._reasons import embedding_reason as embedding_reason, named as named
from ._reliability import reliability as reliability
from ._search import (
    expected_missing as expected_missing,
    likeliest as likeliest,
    search_priority as search_priority,
)
from ._tables import (
    assumptions as assumptions,
    checked_top as checked_top,
    complete as complete,
    score as score,
    trust_warnings as trust_warnings,
)
from ._verdicts import learn_verdicts as learn_verdicts

__all__ = ['Predictor', 'fit_predictor']
