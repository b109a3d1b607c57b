r"""Entity linking, for the parser and the retrievers alike.

``_schema`` finds the kinds of entity in a graph, and ``_edges`` adds its edges
to them. ``_attributes`` describes their values. ``_names`` matches a text's
words with names in the graph, and ``_topics`` locates the entities that a user
gives.
"""

from ._edges import HEAD as HEAD, with_edge_entities as with_edge_entities
from ._kinds import Kind as Kind
from ._names import (
    ENTITY as ENTITY,
    Match as Match,
    Name as Name,
    NameIndex as NameIndex,
    entity_names as entity_names,
    key_of as key_of,
    value_names as value_names,
    words_in_long_names as words_in_long_names,
)
from ._numeric_texts import with_numeric_texts as with_numeric_texts
from ._possessives import unchained as unchained
from ._schema import Schema as Schema
from ._topics import Topic as Topic, Topics as Topics
