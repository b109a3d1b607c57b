r"""Comparisons of models and reasoners, as a grid of runs over seeds."""

from ._formats import format_comparison as format_comparison
from ._grid import compare as compare
