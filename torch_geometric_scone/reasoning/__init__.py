r"""Reasoners, which score every entity, and their explained answers."""

from ._base import Reasoner
from ._calibration import Calibration
from ._explain import value_step as value_step
from ._predict import CalibratedScores as CalibratedScores
from ._reasoners import EmbeddingReasoner, ExactReasoner, GraphReasoner

__all__ = [
    'Calibration',
    'EmbeddingReasoner',
    'ExactReasoner',
    'GraphReasoner',
    'Reasoner',
]
