r"""What was read from files, before it becomes a graph or changes one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...graph import KnowledgeGraph, Named
from ...query import FACT_COLUMNS


class Facts(NamedTuple):
    r"""Three columns of names."""

    split: str
    head: Any
    relation: Any
    tail: Any


class Rows(NamedTuple):
    r"""Rows that an update gives by their keys, and the properties that it
    gives anew for them. Only a schema's key ``is_whole``: it alone stands for
    its row in a removal."""

    names: list[str]
    properties: list[str]
    is_whole: bool = True


class EdgeKey(NamedTuple):
    r"""The ``ends`` and ``attributes`` that tell a relation's edges apart, and
    all the attributes that an update has ``given`` anew."""

    ends: list[str]
    attributes: list[str]
    given: list[str]


class WholeTable(NamedTuple):
    r"""A table of a database, by its class or its relation. One of edges has
    no ``names`` of rows."""

    database: str
    kind: str
    names: list[str] | None
    size: int
    has_key: bool


class Statements(Named):
    r"""Unlike a graph's, the facts may repeat."""

    def __init__(
        self,
        entities: Sequence[str],
        relations: Sequence[str],
        facts: Mapping[str, np.ndarray],
    ) -> None:
        super().__init__(entities, relations, ('', ''))
        self.facts = dict(facts)
        self.x: Any = None
        # The names in the rows that are marked as false.
        self.false_facts = pd.DataFrame(columns=FACT_COLUMNS)
        self.is_rdf = False
        # True if no header or option gave the columns their roles.
        self.is_doubtful = False
        # For an update: the names that tables of nodes give, and those whose
        # labels we picked.
        self.declared: set[str] = set()
        self.picked: set[str] = set()
        self.rows: list[Rows] = []
        self.edge_keys: dict[str, EdgeKey] = {}
        self.whole_tables: list[WholeTable] = []

    @staticmethod
    def of(
        facts: Sequence[Facts], entities: Iterable[Any] = ()
    ) -> 'Statements':
        r"""Also takes columns of further entities. Ids follow the sorted
        names, so the order of the facts does not matter."""
        ends = [column for each in facts for column in (each.head, each.tail)]
        names, ids = _numbered([*ends, *entities])
        relations, kinds = _numbered([each.relation for each in facts])
        sizes = Counter({'train': 0})
        for each in facts:
            sizes[each.split] += len(each.head)
        rows = {
            split: np.empty((n, 3), np.int32) for split, n in sizes.items()
        }
        free = dict(rows)
        for i, each in enumerate(facts):
            part, free[each.split] = np.split(
                free[each.split], [len(each.head)]
            )
            np.stack(
                [ids[2 * i], 2 * kinds[i], ids[2 * i + 1]], axis=1, out=part
            )
        return Statements(names, relations, rows)

    @staticmethod
    def among(graph: KnowledgeGraph, facts: np.ndarray) -> 'Statements':
        r"""Some of a graph's facts, by its own names."""
        head, relation, tail = facts.T.tolist()
        heads, tails = ([graph.entities[i] for i in x] for x in (head, tail))
        kinds = [graph.relations[r // 2] for r in relation]
        return Statements.of([Facts('train', heads, kinds, tails)])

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
    r"""Returns the sorted names, and each column as their ids. A column that
    is given twice, and a name that fills one, are looked at once."""
    arrays: dict[int, Any] = {}
    picks: dict[int, Any] = {}
    for column in columns:
        key, picks[id(column)] = id(column), slice(None)
        if isinstance(getattr(column, 'dtype', None), pd.CategoricalDtype):
            coded: Any = pd.Categorical(column)
            is_used = (
                np.bincount(coded.codes, minlength=len(coded.categories)) > 0
            )
            column = coded.categories[is_used].tolist()
            picks[key] = (
                coded.codes
                if is_used.all()
                else (is_used.cumsum() - 1)[coded.codes]
            )
        arrays[key] = pa.array(column, pa.large_string())
    chunks = [c for a in arrays.values() for c in getattr(a, 'chunks', [a])]
    coded = pa.chunked_array(chunks, pa.large_string()).dictionary_encode()
    if len(coded) == 0:
        return [], [np.empty(0, np.int32) for _ in columns]
    names = coded.chunk(0).dictionary
    codes = np.concatenate([c.indices.to_numpy() for c in coded.chunks])
    del coded
    pa.default_memory_pool().release_unused()  # The hash table is large.
    order = pc.sort_indices(names).to_numpy()
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    cuts = np.cumsum([*map(len, arrays.values())])[:-1]
    ids = dict(zip(arrays, np.split(ranks[codes], cuts), strict=True))
    listed = []
    for start in range(0, len(order), 2**16):
        listed += names.take(order[start : start + 2**16]).to_pylist()
    del names
    pa.default_memory_pool().release_unused()
    return listed, [ids[id(column)][picks[id(column)]] for column in columns]
