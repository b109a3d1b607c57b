r"""Knowledge graphs: names, facts, and the exact answers to queries."""

from ..query import Named as Named, attribute_values as attribute_values
from ._adjacency import Adjacency as Adjacency, find_slot as find_slot
from ._asked import asked_edges as asked_edges
from ._balanced import (
    BALANCED_PAIRS as BALANCED_PAIRS,
    sample_balanced as sample_balanced,
)
from ._graph import (
    SPLITS as SPLITS,
    KnowledgeGraph,
    Triple as Triple,
    check_split as check_split,
)
from ._input import (
    GraphInput as GraphInput,
    asked_facts_hidden as asked_facts_hidden,
    graph_inputs as graph_inputs,
    set_graph as set_graph,
)
from ._learned import (
    Learned as Learned,
    learned_by as learned_by,
    note_learned as note_learned,
)
from ._missing import MissingFacts as MissingFacts
from ._ntriples import NTriples as NTriples
from ._numeric import members as members
from ._sampler import (
    MAX_CHANGED_ANSWERS as MAX_CHANGED_ANSWERS,
    NEGATION_RATIO as NEGATION_RATIO,
    SAMPLER_VERSION as SAMPLER_VERSION,
    answer_for_split as answer_for_split,
    de_morgan_twins as de_morgan_twins,
    one_hop_queries as one_hop_queries,
    other_answers as other_answers,
    sample_batch as sample_batch,
    sample_shape as sample_shape,
    sample_split as sample_split,
    train_mix as train_mix,
)
from ._split import (
    assign_folds as assign_folds,
    inverse_facts as inverse_facts,
    one_per_pair as one_per_pair,
    pair_keys as pair_keys,
    pair_sizes as pair_sizes,
)
from ._traversal import (
    are_among as are_among,
    difference as difference,
    exact_answers as exact_answers,
)

__all__ = ['KnowledgeGraph']
