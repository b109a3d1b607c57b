r"""Knowledge graphs: names, facts, and the exact answers to queries."""

from ._adjacency import Adjacency as Adjacency
from ._graph import (
    SPLITS as SPLITS,
    Attribute as Attribute,
    KnowledgeGraph,
    Triple as Triple,
    check_split as check_split,
)
from ._missing import MissingFacts as MissingFacts
from ._numeric import members as members
from ._sampler import (
    NEGATION_RATIO as NEGATION_RATIO,
    answer_for_split as answer_for_split,
    de_morgan_twins as de_morgan_twins,
    sample_batch as sample_batch,
    sample_split as sample_split,
)
from ._split import (
    deal_apart as deal_apart,
    one_per_pair as one_per_pair,
    pair_sizes as pair_sizes,
)
from ._traversal import exact_answers as exact_answers

__all__ = ['KnowledgeGraph']
