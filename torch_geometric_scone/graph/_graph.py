import hashlib
import json
import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..query import (
    NO_LIMIT,
    Attribute,
    Named,
    Operator,
    Query,
    QueryArrays,
    Text,
    Tree,
    Value,
    any_of,
    attribute_values,
    check_ids,
    from_tree,
    having,
    node,
    operand_arrays,
    to_arrays,
    to_tree,
    unknown_text,
)
from ..sparql import GraphTerms, Outline, Resolver, Writer, read_tree
from ._adjacency import Adjacency
from ._numeric import members
from ._split import hold_out
from ._traversal import exact_answers

SPLITS = ('train', 'val', 'test')

Triple = tuple[str, str, str]


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise ValueError(f"'split' must be one of {SPLITS} (got {split!r})")


class _Cache(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        r"""A copy of the graph starts with an empty one."""
        return _Cache, ()


class KnowledgeGraph(Named):
    r"""Named entities and relations, and facts divided into splits.

    Entity :obj:`i` is :obj:`entities[i]`. Relation :obj:`2 * i` is
    :obj:`relations[i]`, and :obj:`2 * i + 1` is its inverse, so the inverse of
    any :obj:`r` is :obj:`r ^ 1`.

    Args:
        entities ([str]): The names of the entities.
        relations ([str]): The names of the relations, without inverses.
        facts (Dict[str, ArrayLike]): For :obj:`"train"`, and optionally
            :obj:`"val"` and :obj:`"test"`, rows of (head, relation, tail) ids.
            A fact may be given in either direction or both. It is kept once,
            in the earliest split that has it.
        labels (Dict[str, str], optional): Readable labels by entity name.
        attributes ([(str, str, float or str)], optional): Rows of entity name,
            attribute name, and a number or an ISO date.
        namespaces ((str, str), optional): For a graph from RDF, what turns the
            names of entities and of relations into their IRIs.
        x (torch.Tensor, optional): Node features, with a row for each entity.

    :obj:`prefixes` has those that an RDF file declared.

    Examples:
        >>> graph = KnowledgeGraph.from_triples([('Bern', 'in', 'Europe')])
        >>> query = graph.subjects('in', 'Europe')
        >>> [graph.entities[i] for i in graph.answer(query)]
        ['Bern']
    """

    derived = [*Named.derived, 'terms', 'cache']

    def __init__(
        self,
        entities: Sequence[str],
        relations: Sequence[str],
        facts: Mapping[str, ArrayLike],
        labels: Mapping[str, str] | None = None,
        attributes: Iterable[Attribute] = (),
        namespaces: Sequence[str] = ('', ''),
        x: Tensor | None = None,
    ) -> None:
        super().__init__(entities, relations, namespaces)
        self.labels = dict(labels or {})
        self.values = attribute_values(attributes)
        self.x = x
        for split in facts:
            check_split(split)

        self.facts: dict[str, np.ndarray] = {}
        sizes, seen = self._sizes, list[np.ndarray]()
        for split in SPLITS:
            keys = self._sorted_keys(facts.get(split, ()), sizes)
            for earlier in seen:
                places = earlier.searchsorted(keys).clip(max=len(earlier) - 1)
                keys = keys[earlier[places] != keys]
            if len(keys) > 0:
                seen.append(keys)
            self.facts[split] = rows = np.empty((len(keys), 3), np.int64)
            np.divmod(keys, sizes[2], out=(rows[:, 1], rows[:, 2]))
            np.divmod(rows[:, 1], sizes[1], out=(rows[:, 0], rows[:, 1]))
        if len(self.facts['train']) == 0 < len(seen):
            raise ValueError('The graph has no training facts')
        self._adjacency: dict[str, Adjacency] = {}
        self.is_split_by_pair = False
        # The train facts that the predictor's model has not seen, once an
        # update has made it impossible to draw them again.
        self.withheld: np.ndarray | None = None
        self.rejected = np.empty((0, 3), np.int64)

    def with_facts(
        self,
        facts: Mapping[str, ArrayLike],
        entities: Sequence[str] | None = None,
        relations: Sequence[str] | None = None,
    ) -> 'KnowledgeGraph':
        r"""Keeps the labels, values and IRIs, and the features if the entities
        stay. The rejected facts need their ids to stay."""
        graph = KnowledgeGraph(
            entities or self.entities, relations or self.relations, facts
        )
        graph.take_annotations(self)
        graph.x = self.x if graph.num_nodes == self.num_nodes else None
        if len(self.rejected) > 0 and all(
            new[: len(old)] == old
            for old, new in (
                (self.entities, graph.entities),
                (self.relations, graph.relations),
            )
        ):
            graph.rejected = self.rejected
        return graph

    def fact_keys(self, facts: np.ndarray) -> np.ndarray:
        r"""One number for each fact."""
        return np.ravel_multi_index(tuple(facts.T), self._sizes)

    @property
    def _sizes(self) -> tuple[int, int, int]:
        return self.num_nodes, max(1, self.num_relations), self.num_nodes

    def _sorted_keys(
        self, facts: ArrayLike, sizes: Sequence[int]
    ) -> np.ndarray:
        rows = np.asarray(facts)
        rows = rows if rows.dtype == np.int32 else np.asarray(rows, np.int64)
        if rows.size > 0 and rows.shape[1:] != (3,):
            raise ValueError(
                f'Expected facts of shape [n, 3] (got {list(rows.shape)})'
            )
        head, relation, tail = rows.reshape(-1, 3).T
        check_ids(head, self.num_nodes, 'Entity')
        check_ids(tail, self.num_nodes, 'Entity')
        check_ids(relation, self.num_relations, 'Relation')
        if (flip := relation % 2 == 1).any():
            head, tail = np.where(flip, tail, head), np.where(flip, head, tail)
            relation = relation & ~1
        keys: Any = np.ravel_multi_index((head, relation, tail), sizes)
        keys.sort()
        is_new = np.append(True, keys[1:] != keys[:-1])
        return keys if is_new.all() else keys[is_new]

    @staticmethod
    def from_triples(
        train: Iterable[Triple],
        val: Iterable[Triple] = (),
        test: Iterable[Triple] = (),
    ) -> 'KnowledgeGraph':
        r"""Builds a graph from (head, relation, tail) names. Ids follow the
        sorted names, so the order of the triples does not matter."""
        splits = dict(zip(SPLITS, map(list, (train, val, test)), strict=True))
        triples = [triple for rows in splits.values() for triple in rows]
        entities = sorted({name for h, _, t in triples for name in (h, t)})
        relations = sorted({name for _, name, _ in triples})
        if not triples:
            raise ValueError('The graph has no training facts')
        entity = {name: i for i, name in enumerate(entities)}
        relation = {name: 2 * i for i, name in enumerate(relations)}
        facts = {
            split: [(entity[h], relation[r], entity[t]) for h, r, t in rows]
            for split, rows in splits.items()
        }
        return KnowledgeGraph(entities, relations, facts)

    def split(self, fraction: float = 0.05, seed: int = 0) -> 'KnowledgeGraph':
        r"""Returns this graph with its facts dealt anew into the splits.

        All facts between two entities go to the same split, so no held-out
        fact can be read off its inverse. Every entity and relation keeps a
        training fact, even if less is then held out.

        Args:
            fraction (float, optional): The share of linked pairs for each of
                :obj:`"val"` and :obj:`"test"`. (default: :obj:`0.05`)
            seed (int, optional): The seed. (default: :obj:`0`)
        """
        if not 0 <= fraction < 0.5:
            raise ValueError(
                f"'fraction' must lie in [0, 0.5) (got {fraction})"
            )
        parts = list(self.facts.values())
        facts = np.concatenate(parts, dtype=np.int32, casting='same_kind')
        part = hold_out(facts, self.num_nodes, fraction, seed)
        splits = {split: facts[part == i] for i, split in enumerate(SPLITS)}
        del facts
        graph = self.with_facts(splits)
        graph.is_split_by_pair = True
        return graph

    @property
    def num_nodes(self) -> int:
        r"""The number of entities."""
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        r"""The number of relations, inverses included."""
        return 2 * len(self.relations)

    @property
    def x(self) -> Tensor | None:
        r"""Node features of shape :math:`(N, F)`, if the graph has any."""
        return self._x

    @x.setter
    def x(self, x: Tensor | None) -> None:
        if x is not None:
            x = torch.as_tensor(x).detach().cpu().float()
            if x.dim() != 2 or len(x) != self.num_nodes:
                raise ValueError(
                    f"Expected 'x' of shape [{self.num_nodes}, F] (got "
                    f'{list(x.shape)})'
                )
        self._x = x

    @property
    def rejected(self) -> np.ndarray:
        r"""Rows of head, relation and tail ids of the facts that are known to
        be false. They are never predicted."""
        return self._rejected

    @rejected.setter
    def rejected(self, facts: np.ndarray) -> None:
        keys = self._sorted_keys(facts, self._sizes)
        self._rejected = np.column_stack(np.unravel_index(keys, self._sizes))
        self._rejected_index: Adjacency | None = None

    def are_rejected(self, facts: np.ndarray) -> np.ndarray:
        r"""Takes rows of ids whose relations are no inverses."""
        return np.isin(self.fact_keys(facts), self.fact_keys(self.rejected))

    def rejected_cells(self, source: Tensor, relation: Tensor) -> Tensor:
        r"""The rejected facts' places in a flattened table, which has a row of
        all entities for each source and relation."""
        if len(self.rejected) == 0:
            return source[:0]
        if self._rejected_index is None:
            self._rejected_index = Adjacency.of(
                self.rejected, self.num_nodes, self.num_relations
            )
        slots = zip(source.tolist(), relation.tolist(), strict=True)
        cells = [
            np.int64(row * self.num_nodes) + self._rejected_index.tails(*slot)
            for row, slot in enumerate(slots)
        ]
        return source.new_tensor(
            np.concatenate([np.empty(0, np.int64), *cells])
        )

    def subjects(
        self, relation: str, tail: str | Query | None = None
    ) -> Query:
        r"""The query for the entities that have :obj:`relation` to a named
        entity, to an answer of another query, or by default to anything."""
        return self._start(tail).project(self.relation_id(relation, True))

    def objects(self, head: str | Query | None, relation: str) -> Query:
        r"""The query for the entities that :obj:`relation` leads to from
        :obj:`head`, which is like the :obj:`tail` of :meth:`subjects`."""
        return self._start(head).project(self.relation_id(relation))

    def having(
        self,
        attribute: str,
        *,
        above: Value | None = None,
        at_least: Value | None = None,
        equal: Value | None = None,
        at_most: Value | None = None,
        below: Value | None = None,
    ) -> Query:
        r"""The query for the entities with a value of :obj:`attribute` that
        meets all the given bounds. A date is ISO text or a :class:`date`, and
        a number beside dates is a year. Text and booleans compare too."""
        numbers, given = (
            self.value_index,
            (above, at_least, equal, at_most, below),
        )
        pairs = zip(('>', '>=', '=', '<=', '<'), given, strict=True)
        bounds = {
            symbol: bound for symbol, bound in pairs if bound is not None
        }
        kinds = numbers.kinds(attribute)
        if not bounds:
            return from_tree(any_of([having(index, []) for index in kinds]))
        index = numbers.fitting(kinds, list(bounds.values()))
        tests = [numbers.comparison(index, *pair) for pair in bounds.items()]
        column = numbers.columns[index]
        if (
            isinstance(equal, str)
            and column.is_text
            and not numbers.holds(index, Text(equal))
        ):
            text = unknown_text(attribute, Text(equal), column.levels.tolist())
            warnings.warn(text, stacklevel=2)
        return from_tree(having(index, tests))

    def highest(
        self, attribute: str, among: Query | None = None, count: int | None = 1
    ) -> Query:
        r"""The query for the answers with the highest values, best first.

        Those without a value are left out, one with several counts by its
        best, and a tie at the last place is kept whole.

        Args:
            attribute (str): The attribute's name.
            among (Query, optional): The candidates. (default: all entities)
            count (int, optional): How many to keep, or :obj:`None` to only
                sort them. (default: :obj:`1`)
        """
        return self._extreme(Operator.HIGHEST, attribute, among, count)

    def lowest(
        self, attribute: str, among: Query | None = None, count: int | None = 1
    ) -> Query:
        r"""Like :meth:`highest`, for the lowest values or earliest dates."""
        return self._extreme(Operator.LOWEST, attribute, among, count)

    def _extreme(
        self, op: Operator, name: str, among: Query | None, count: int | None
    ) -> Query:
        if count is not None and not 0 <= operator.index(count) < 2**62:
            raise ValueError(f"'count' cannot be {count}")
        candidates = to_tree(operand_arrays(self._start(among)))
        values = having(self.value_index.kinds(name)[0], [])
        limit = NO_LIMIT if count is None else count
        return from_tree(node(op, candidates, values, arg=limit))

    def _start(self, start: str | Query | None) -> Query:
        if isinstance(start, str):
            return Query.anchor(self.entity_id(start))
        if not isinstance(start, Query | None):
            raise TypeError(
                f'Expected a name as text, a query, or None (got {start!r})'
            )
        return Query.everything() if start is None else start

    @cached_property
    def terms(self) -> GraphTerms:
        r"""The names as the terms that SPARQL matches."""
        return GraphTerms(self)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        r"""What other packages derive from the graph. It is emptied when the
        labels or the values are replaced."""
        return _Cache()

    def parse(self, sparql: str) -> Query:
        r"""Reads a SELECT for the entities of one variable as a tree, in which
        :obj:`:` prefixes this graph's names, and the prefixes of its RDF file
        hold. Any other query raises a :class:`ValueError`."""
        outline = Outline(sparql)
        resolver = Resolver(outline, self.terms)
        resolver.resolve()
        query = from_tree(read_tree(outline, self.terms).tree)
        for hint in resolver.hints:
            warnings.warn(hint, stacklevel=2)
        assert outline.select is not None
        return (
            query
            if outline.select.order
            else query.limited(outline.select.limit)
        )

    def to_sparql(
        self,
        query: Query,
        split: str = 'test',
        *,
        variable: str = '?x',
        value: str | None = None,
    ) -> str:
        r"""Returns SPARQL whose rows are the query's answers, and which
        :meth:`parse` reads back.

        Args:
            query (Query): One query.
            split (str, optional): The last split whose facts count. Where they
                tie at an extreme's last place, its LIMIT is raised to keep
                the tie whole. (default: :obj:`"test"`)
            variable (str, optional): What stands for the answers.
                (default: :obj:`"?x"`)
            value (str, optional): A second variable to select, for the value
                that sorts or filters the answers, if each has only one.
        """
        self.checked_arrays(query)

        def count(tree: Tree) -> int:
            return int(
                members(tree, self.adjacency(split), self.value_index).sum()
            )

        writer = Writer(self.terms, count=count)
        return writer.query(to_tree(query), query.limit, variable, value)

    def edges(self, split: str = 'train') -> tuple[Tensor, Tensor]:
        r"""Returns :obj:`edge_index` and :obj:`edge_type` of one split's
        facts, inverses included."""
        check_split(split)
        head, relation, tail = torch.from_numpy(self.facts[split]).t()
        source, target = torch.cat([head, tail]), torch.cat([tail, head])
        return torch.stack([source, target]), torch.cat(
            [relation, relation ^ 1]
        )

    def answer(self, query: Query, split: str = 'test') -> Tensor:
        r"""Returns the sorted ids of a query's exact answers.

        Args:
            query (Query): One query.
            split (str, optional): The last split whose facts count. By
                default all do. (default: :obj:`"test"`)
        """
        queries, index = self.checked_arrays(query), self.adjacency(split)
        if queries.size != 1:
            raise ValueError('Expected one query, not a batch')
        if queries.has_numbers[0]:
            is_answer = members(to_tree(queries), index, self.value_index)
            return torch.from_numpy(np.flatnonzero(is_answer)[: query.limit])
        answers = exact_answers(index, queries)
        return torch.from_numpy(np.sort(answers.values)[: query.limit]).long()

    def checked_arrays(self, query: Query) -> QueryArrays:
        queries = to_arrays(query)
        queries.check(
            self.num_nodes, self.num_relations, len(self.value_index)
        )
        return queries

    def facts_up_to(self, split: str) -> np.ndarray:
        check_split(split)
        splits = SPLITS[: SPLITS.index(split) + 1]
        return np.concatenate([self.facts[name] for name in splits])

    def adjacency(self, split: str) -> Adjacency:
        if split not in self._adjacency:
            self._adjacency[split] = Adjacency.of(
                self.facts_up_to(split), self.num_nodes, self.num_relations
            )
        return self._adjacency[split]

    def adopt(self, split: str, facts: np.ndarray, index: Adjacency) -> None:
        r"""Replaces a split's facts and its :meth:`adjacency` by copies that
        are held elsewhere, as in a mapped file."""
        if not np.array_equal(facts, self.facts[split]):
            raise ValueError(f'These are not the {split} facts of {self}')
        earlier = SPLITS[: SPLITS.index(split) + 1]
        count = sum(len(self.facts[name]) for name in earlier)
        index.check(self.num_nodes, self.num_relations, count)
        self.facts[split], self._adjacency[split] = facts, index

    @cached_property
    def fingerprint(self) -> str:
        r"""A hash of the names, their ids, and each split's facts."""
        counts = [len(rows) for rows in self.facts.values()]
        header = json.dumps([self.entities, self.relations, counts])
        digest = hashlib.sha256(header.encode())
        for rows in self.facts.values():
            digest.update(np.ascontiguousarray(rows, '<i8').ravel().data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        num_facts = sum(map(len, self.facts.values()))
        return (
            f'{self.__class__.__name__}({self.num_nodes}, '
            f'num_relations={self.num_relations}, num_facts={num_facts})'
        )
