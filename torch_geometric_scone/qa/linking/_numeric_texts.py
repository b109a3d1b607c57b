r"""Reads texts such as "43" as numbers. Databases often hold amounts in
columns of text, and questions compare and add them all the same."""

import re

from ...graph import KnowledgeGraph
from ...query import STRING, XSD
from ..text import is_code, name_text

# A leading zero or more digits show a code.
_NUMBER = r'-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?'


def with_numeric_texts(
    graph: KnowledgeGraph,
) -> tuple[KnowledgeGraph, dict[str, str]]:
    r"""Returns a graph in which such attributes hold numbers, and the XSD type
    to cast each of them to, by its name."""
    values, casts = graph.values, {}
    has_text = values.loc[values['datatype'] == STRING, 'attribute'].unique()
    rows = values[values['attribute'].isin(has_text)]
    for name, texts in rows.groupby('attribute', observed=True)['value']:
        words = name_text(graph, str(name)).split()
        if (
            name not in graph.relations
            and not is_code(words)
            and re.fullmatch(_NUMBER, texts.iloc[0])
            and texts.str.fullmatch(_NUMBER).all()
            # The versions 1.1 and 1.10 would become one.
            and texts.astype(float).nunique() == texts.nunique()
        ):
            is_whole = not texts.str.contains('.', regex=False).any()
            casts[str(name)] = 'integer' if is_whole else 'decimal'
    if not casts:
        return graph, {}
    view = graph.with_facts({'train': graph.facts_up_to('test')})
    types = {name: XSD + cast for name, cast in casts.items()}
    datatypes = values['attribute'].astype(object).map(types)
    view.values = values.assign(
        datatype=datatypes.where(datatypes.notna(), values['datatype'])
    )
    return view, casts
