r"""SPARQL text in and out: the outline of any query, the terms that its names
stand for, and the tree of operators that some queries are."""

from ._outline import Outline as Outline
from ._patterns import NotATree as NotATree
from ._reader import TreeQuery as TreeQuery, read_tree as read_tree
from ._resolver import Resolver as Resolver
from ._rewriting import rewrite_values as rewrite_values
from ._scopes import unbound_hints as unbound_hints
from ._syntax import (
    AGGREGATES as AGGREGATES,
    Expression as Expression,
    Part as Part,
    Path as Path,
    Select as Select,
    Term as Term,
    Triple as Triple,
)
from ._terms import (
    ENTITY as ENTITY,
    LABEL as LABEL,
    REIFYING as REIFYING,
    STAND_IN as STAND_IN,
    GraphTerms as GraphTerms,
    iri_term as iri_term,
    original_term as original_term,
    parts_of_triple as parts_of_triple,
)
from ._tokens import (
    USUAL_PREFIXES as USUAL_PREFIXES,
    split_queries as split_queries,
    text_of as text_of,
    unescaped as unescaped,
    variables_of as variables_of,
)
from ._type_errors import type_hints as type_hints
from ._writer import (
    Writer as Writer,
    braced as braced,
    indented as indented,
    readable as readable,
    repeats_often as repeats_often,
    spell as spell,
)
