r"""Cone algebra and distances on tensors."""

from ._circular import circular_overlap as circular_overlap
from ._complex import complex_product as complex_product
from ._cone import Cone
from ._distance import DistanceParts, distance, distance_parts, widen as widen
from ._logic import (
    IntersectionCase,
    check_conjunction as check_conjunction,
    choose as choose,
    intersection,
    intersection_case,
    negation,
    union,
)
from ._mean_distance import (
    distance_from_trig as distance_from_trig,
    mean_distance,
)
from ._pairwise import fused_distance as fused_distance, pairwise_distance

__all__ = [
    'Cone',
    'DistanceParts',
    'IntersectionCase',
    'distance',
    'distance_parts',
    'intersection',
    'intersection_case',
    'mean_distance',
    'negation',
    'pairwise_distance',
    'union',
]
