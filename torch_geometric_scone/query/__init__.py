r"""Queries as trees of operators."""

from ._arrays import (
    MAX_DEPTH as MAX_DEPTH,
    MAX_DISJUNCTS as MAX_DISJUNCTS,
    MAX_OPERATORS as MAX_OPERATORS,
    NO_LIMIT as NO_LIMIT,
    AnsweredQueries as AnsweredQueries,
    Operator,
    QueryArrays as QueryArrays,
    TooLarge as TooLarge,
    arity as arity,
    check_ids as check_ids,
    check_size as check_size,
)
from ._attributes import (
    SYMBOLS as SYMBOLS,
    Attributes as Attributes,
    Value as Value,
    deciding as deciding,
    having as having,
    measured as measured,
    threshold as threshold,
    unknown_text as unknown_text,
)
from ._columns import Text as Text, text_levels as text_levels
from ._extremes import best_of as best_of, fuzzy_best_of as fuzzy_best_of
from ._named import Named as Named, attribute_values as attribute_values
from ._plan import Plan as Plan, make_plan as make_plan
from ._prepared import Prepared as Prepared
from ._query import (
    Query,
    Scorer as Scorer,
    as_batch as as_batch,
    collated as collated,
    from_arrays as from_arrays,
    one_hop as one_hop,
    one_query as one_query,
    operand_arrays as operand_arrays,
    to_answered as to_answered,
    to_arrays as to_arrays,
)
from ._shapes import (
    DE_MORGAN_SHAPES as DE_MORGAN_SHAPES,
    LARGE_SHAPES as LARGE_SHAPES,
    NEGATION_SHAPES as NEGATION_SHAPES,
    PATH_SHAPES as PATH_SHAPES,
    POSITIVE_SHAPES as POSITIVE_SHAPES,
    SHAPES as SHAPES,
    from_tuples as from_tuples,
    have_shape as have_shape,
    named_shape as named_shape,
    named_template as named_template,
    notation as notation,
    shape_names as shape_names,
    template as template,
    to_tuples as to_tuples,
)
from ._traits import (
    COMPLETE as COMPLETE,
    SINGLE_VALUED as SINGLE_VALUED,
    SYMMETRIC as SYMMETRIC,
    TRAITS as TRAITS,
)
from ._tree import (
    Tree as Tree,
    all_of as all_of,
    any_of as any_of,
    by_shape as by_shape,
    from_tree as from_tree,
    has_numbers as has_numbers,
    node as node,
    to_tree as to_tree,
    tree_arrays as tree_arrays,
)
from ._values import (
    BOOLEAN as BOOLEAN,
    CLASS_RELATIONS as CLASS_RELATIONS,
    FACT_COLUMNS as FACT_COLUMNS,
    FACT_VALUE_COLUMNS as FACT_VALUE_COLUMNS,
    LABEL_PROPERTIES as LABEL_PROPERTIES,
    RDF as RDF,
    REIFIES as REIFIES,
    RESOURCE as RESOURCE,
    STRING as STRING,
    TAGGED as TAGGED,
    TEXT as TEXT,
    UNITS as UNITS,
    VALUE_COLUMNS as VALUE_COLUMNS,
    XSD as XSD,
    Attribute as Attribute,
    edge_names as edge_names,
    family as family,
    is_in as is_in,
    joined as joined,
    last_edge_number as last_edge_number,
    literal_of as literal_of,
    measures as measures,
    stacked as stacked,
    unit_of as unit_of,
    value_table as value_table,
    with_edge_names as with_edge_names,
)
from ._vocabulary import (
    IRI as IRI,
    OWN_NAMESPACE as OWN_NAMESPACE,
    Vocabulary as Vocabulary,
    local_name as local_name,
    look_alikes as look_alikes,
    nearest as nearest,
    safe_iri as safe_iri,
    split_iri as split_iri,
    usual_iri as usual_iri,
)

__all__ = ['Operator', 'Query']
