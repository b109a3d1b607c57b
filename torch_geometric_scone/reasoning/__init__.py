r"""Reasoners, which score every entity, and their explained answers."""

from ._base import Reasoner
from ._reasoners import EmbeddingReasoner, ExactReasoner, GraphReasoner

__all__ = ['EmbeddingReasoner', 'ExactReasoner', 'GraphReasoner', 'Reasoner']
