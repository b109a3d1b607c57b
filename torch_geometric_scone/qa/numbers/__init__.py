r"""Ordinal questions for the networks: sorting, and the numerical modules."""

from ._reasoning import LearnedReasoning as LearnedReasoning
from ._sorting import SortedReasoning as SortedReasoning
from ._trainer import NumberTrainer as NumberTrainer
