r"""Reasoners, which score every entity, and their explained answers."""

from ._base import Reasoner, best_answers as best_answers
from ._calibration import Calibration
from ._explain import Step as Step, value_step as value_step
from ._hints import hints as hints
from ._reasoners import EmbeddingReasoner, ExactReasoner, GraphReasoner
from ._scores import check_scores as check_scores, one_hop as one_hop
from ._table import answer_table as answer_table, usual_count as usual_count

__all__ = [
    'Calibration',
    'EmbeddingReasoner',
    'ExactReasoner',
    'GraphReasoner',
    'Reasoner',
]
