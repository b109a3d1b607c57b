r"""What was read from files, before it becomes a graph or changes one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...graph import KnowledgeGraph, Named


class Facts(NamedTuple):
    r"""Three columns of names."""

    split: str
    head: Any
    relation: Any
    tail: Any


class Statements(Named):
    r"""Unlike a graph's, the facts may repeat. For an update, ``replaced`` has
    entities and the properties that are given anew for them. ``edge_keys`` has
    by relation the ends and the attributes that tell its edges apart, and all
    attributes that are given."""

    def __init__(
        self,
        entities: Sequence[str],
        relations: Sequence[str],
        facts: Mapping[str, np.ndarray],
    ) -> None:
        super().__init__(entities, relations, ('', ''))
        self.facts = dict(facts)
        self.x: Any = None
        self.is_rdf = False
        # True if no header or option gave the columns their roles.
        self.is_doubtful = False
        # The names that tables of nodes give, and the labels picked for them.
        self.declared: set[str] = set()
        self.picked: set[str] = set()
        self.replaced: list[tuple[list[str], list[str]]] = []
        self.edge_keys: dict[str, tuple[list[str], list[str], list[str]]] = {}

    @staticmethod
    def of(
        facts: Sequence[Facts], entities: Iterable[Any] = ()
    ) -> 'Statements':
        r"""Also takes columns of further entities. Ids follow the sorted names,
        so the order of the facts does not matter."""
        ends = [column for each in facts for column in (each.head, each.tail)]
        names, ids = _numbered([*ends, *entities])
        relations, kinds = _numbered([each.relation for each in facts])
        rows: dict[str, list[np.ndarray]] = {
            'train': [np.empty((0, 3), np.int32)]
        }
        for i, each in enumerate(facts):
            columns = [ids[2 * i], 2 * kinds[i], ids[2 * i + 1]]
            rows.setdefault(each.split, []).append(np.stack(columns, axis=1))
        return Statements(
            names, relations, {s: np.concatenate(r) for s, r in rows.items()}
        )

    @property
    def num_facts(self) -> int:
        return sum(map(len, self.facts.values()))

    def graph(self) -> KnowledgeGraph:
        graph = KnowledgeGraph(self.entities, self.relations, self.facts)
        graph.take_annotations(self)
        return graph


def best_labels(
    values: pd.DataFrame, properties: Sequence[str]
) -> dict[str, str]:
    r"""Picks an English or untagged value of the earliest property."""
    rows = values[
        values['attribute'].isin(properties) & (values['value'] != '')
    ]
    rows = rows.astype(str)
    rows = rows.assign(
        is_foreign=~rows['language'].str.fullmatch('(en(-.*)?)?', case=False),
        rank=rows['attribute'].map(list(properties).index),
    )
    rows = rows.sort_values(['is_foreign', 'rank', 'value'])
    rows = rows.drop_duplicates('entity').sort_index()
    return dict(
        zip(rows['entity'].tolist(), rows['value'].tolist(), strict=True)
    )


def _numbered(columns: Sequence[Any]) -> tuple[list[str], list[np.ndarray]]:
    r"""Returns the sorted names, and each column as their ids."""
    chunks: list[Any] = []
    picks: list[Any] = []
    for column in columns:  # A name that fills a column is numbered once.
        pick: Any = slice(None)
        if isinstance(getattr(column, 'dtype', None), pd.CategoricalDtype):
            coded = pd.Categorical(column).remove_unused_categories()
            column, pick = coded.categories.tolist(), coded.codes
        array = pa.array(column, pa.large_string())
        chunks += getattr(array, 'chunks', [array])
        picks.append((len(array), pick))
    coded = pa.chunked_array(chunks, pa.large_string()).dictionary_encode()
    if len(coded) == 0:
        return [], [np.empty(0, np.int32) for _ in columns]
    names = coded.chunk(0).dictionary
    order = pc.sort_indices(names).to_numpy()
    codes = np.concatenate([c.indices.to_numpy() for c in coded.chunks])
    ids = np.argsort(order).astype(np.int32)[codes]
    parts = np.split(ids, np.cumsum([size for size, _ in picks])[:-1])
    found = [part[pick] for part, (_, pick) in zip(parts, picks, strict=True)]
    return names.take(order).to_pylist(), found
