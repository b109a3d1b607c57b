r"""Lets a rule lead through a value that entities share, such as a city.

Each such value becomes a node after the entities, and each attribute a
relation after the others. That a description names an entity is one more
relation. Only rules see them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..graph import Adjacency, KnowledgeGraph
from ..query import TEXT, XSD
from ._entity_text import descriptions
from ._mentions import Mentions
from ._paths import WeightedFacts

# Stands among the attributes, none of which has an empty name.
MENTIONS = ''
_MAX_ATTRIBUTES = 32
# An attribute takes part if this share of its values is shared.
_MIN_SHARED = 0.1
# Decimal numbers are left out, since two of them agree only by chance.
_MEASUREMENTS = [XSD + name for name in ('decimal', 'double', 'float')]


def shared_attributes(graph: KnowledgeGraph) -> list[str]:
    r"""The attributes whose values are shared often enough for rules."""
    values = graph.entity_values
    shared = _shared(values)['attribute'].value_counts()
    totals = values['attribute'].value_counts()[shared.index]
    is_often = shared >= _MIN_SHARED * totals
    shared = shared[is_often & (shared > 0)].sort_index()
    largest = shared.sort_values(ascending=False, kind='stable')
    names = sorted(map(str, largest.index[:_MAX_ATTRIBUTES]))
    return [*names, MENTIONS] if len(descriptions(graph)) > 0 else names


def _shared(values: pd.DataFrame) -> pd.DataFrame:
    r"""The rows whose value several entities have, with its ``key``. Equal
    texts are one value even under different attributes, such as a home's and
    an office's postcode. Small numbers and booleans are not."""
    rows = values[
        ~values['datatype'].isin(_MEASUREMENTS) & (values['value'] != '')
    ]
    rows = rows.drop_duplicates(['entity', 'attribute', 'value'])
    texts = rows['value'].astype(TEXT)
    is_small = texts.str.fullmatch(r'-?\d{1,3}|true|false')
    rows = rows.assign(
        key=texts.mask(is_small, rows['attribute'].astype(TEXT) + '\0' + texts)
    )
    return rows[rows.groupby('key')['entity'].transform('nunique') > 1]


class SharedValues:
    def __init__(
        self, graph: KnowledgeGraph, attributes: Sequence[str]
    ) -> None:
        self.graph, self.attributes = graph, list(attributes)
        self.texts: list[str] = []
        self.facts = np.empty((0, 3), np.int64)
        if attributes:
            values = graph.entity_values
            rows = _shared(values[values['attribute'].isin(attributes)])
            tail, texts = rows['key'].factorize(sort=True)
            owner, names = rows['entity'].factorize()
            ids = np.array([graph.entity_id(str(name)) for name in names], int)
            attribute = pd.Index(rows['attribute'])
            number = pd.Index(attributes).get_indexer(attribute)
            relation = graph.num_relations + 2 * number
            columns = ids[owner], relation, graph.num_nodes + tail
            self.facts = np.column_stack(columns)
            self.texts = [str(key).rpartition('\0')[2] for key in texts]
        if MENTIONS in attributes:
            if Mentions not in graph.cache:
                graph.cache[Mentions] = Mentions(graph)
            self.mentions: Mentions = graph.cache[Mentions]
            link = graph.num_relations + 2 * attributes.index(MENTIONS)
            named = np.insert(self.mentions.pairs, 1, link, axis=1)
            self.facts = np.concatenate([self.facts, named])

    def paths(self, index: Adjacency, stated: np.ndarray) -> WeightedFacts:
        r"""Extends the ``index`` of the ``stated`` facts."""
        if len(self.facts) == 0:
            return WeightedFacts.of(index)
        sizes = (
            self.graph.num_nodes + len(self.texts),
            self.graph.num_relations + 2 * len(self.attributes),
        )
        facts = np.concatenate([stated, self.facts])
        return WeightedFacts.of(Adjacency.of(facts, *sizes))
