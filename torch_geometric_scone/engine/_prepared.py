r"""A query on its way to the store."""

import copy
from functools import cache, cached_property

from .._jobs import Limits
from ..query import Operator, Tree
from ..sparql import (
    ENTITY,
    LABEL,
    REIFYING,
    STAND_IN,
    GraphTerms,
    NotATree,
    Outline,
    Resolver,
    Select,
    TreeQuery,
    Writer,
    read_tree,
    repeats_often,
    rewrite_values,
    type_hints,
    unbound_hints,
)
from ._result import Result, boolean_term
from ._store import Row, Rows, Store

_MAX_SORTED = 10_000
_TRIPLE = ['subject', 'predicate', 'object']


class NoPrediction(Exception):
    r"""Completes the sentence "Nothing is predicted, since"."""


class PreparedQuery:
    r"""Its names are resolved and its comparisons rewritten. ``properties``
    has the terms of those that it reads, and is ``None`` if it may read any.
    """

    def __init__(
        self, text: str, terms: GraphTerms, store: Store, limits: Limits
    ) -> None:
        self.terms, self.store, self.limits = terms, store, limits
        self.outline = outline = Outline(text)
        resolver = Resolver(outline, terms)
        self.kinds = resolver.resolve()
        self.hints = resolver.hints + type_hints(outline, self.kinds)
        rewrite_values(outline, self.kinds)
        if outline.select is not None:
            self.hints += unbound_hints(outline.select)
        self.is_ordered = any(token.key == 'ORDER' for token in outline.tokens)
        self.named = {t.text for t in outline.tokens if t.kind == 'iri'}
        steps = [
            step
            for part in outline.parts
            for triple in part.triples + part.quoted
            for step in triple.path.steps()
        ]
        if any(part.quoted for part in outline.parts):
            self.named.add(REIFYING)
        if REIFYING in self.named:  # A branch may ask entities for the same.
            names = filter(None, map(terms.property_names.get, self.named))
            self.named |= {terms.properties[name] for name in names}
        self.follows_any = outline.select is None or outline.form == 'DESCRIBE'
        self.follows_any |= any(
            step.op == '!' or step.tokens[0].kind == 'variable'
            for step in steps
        )
        # A path of no hops matches every node, and a list has properties that
        # the query does not name.
        reads_all = self.follows_any or any(s.op in ('?', '*') for s in steps)
        reads_all |= any(part.kind == 'LIST' for part in outline.parts)
        self.properties: set[str] | None = None
        if not reads_all:
            self.properties = self.named & {*terms.property_names, LABEL}

    @property
    def select(self) -> Select:
        if self.outline.select is None:
            raise NoPrediction('it goes beyond SPARQL 1.1')
        return self.outline.select

    def run(self, likely: bytes = b'') -> Result:
        r"""The standard's answer, on the stated facts and the ``likely``."""
        form = self.outline.form
        answer = self.store.ask(
            self._planned(), self.properties, self.limits, likely
        )
        if not isinstance(answer, Rows):
            return Result(
                'ASK', ['answer'], [(boolean_term(answer),)], self.terms
            )
        if answer.variables is None:
            rows = answer.rows
            if form == 'DESCRIBE':
                rows = self._with_blank_nodes(rows)
            return Result(
                form or 'CONSTRUCT',
                _TRIPLE,
                self._by_name(rows),
                self.terms,
                _TRIPLE[::2],
            )
        names, rows = answer.variables, answer.rows
        select = self.outline.select
        if select is None or '*' in select.clauses:
            # Oxigraph sorts the variables, and people expect their own order.
            tokens = self.outline.tokens
            typed = dict.fromkeys(
                t.text[1:] for t in tokens if t.kind == 'variable'
            )
            order = [names.index(name) for name in typed if name in names]
            names = [names[i] for i in order]
            rows = [tuple([row[i] for i in order]) for row in rows]
        if not self.is_ordered:
            rows = self._by_name(rows)
        entities = [
            n for n in names if ENTITY in self.kinds.of_variable(f'?{n}')
        ]
        return Result('SELECT', names, rows, self.terms, entities)

    @cached_property
    def tree(self) -> TreeQuery | NotATree:
        r"""The query as a tree of one variable, or why it is none."""
        try:
            return read_tree(self.outline, self.terms)
        except NotATree as reason:
            return reason

    def _planned(self) -> Outline:
        r"""The query to send. Three hops through hubs are millions of chains,
        so a DISTINCT tree of plain relations is written hop by hop."""
        select = self.outline.select
        is_set = select is not None and select.clauses == {'DISTINCT'}
        relations = self.properties or set()
        is_plain = all(
            self.terms.kinds(term) == {ENTITY} for term in relations
        )
        if not (
            is_set
            and relations
            and is_plain
            and len(self.outline.selects) == 1
        ):
            return self.outline
        if isinstance(self.tree, NotATree) or not _has_long_chain(
            self.tree.tree
        ):
            return self.outline
        writer = Writer(self.terms, self.terms.entities.__getitem__)
        writer.fresh = iter(lambda: self.outline.variable().text, None)
        outline = Outline(writer.query(self.tree.tree, x=self.tree.variable))
        Resolver(outline, self.terms).resolve()
        # A path of no hops would need the whole graph.
        return (
            self.outline
            if any(t.key == '?' for t in outline.tokens)
            else outline
        )

    def rows_of(self, text: str, reads_all: bool = False) -> list[Row]:
        r"""Runs a query that is made of this one's parts. The limit on rows is
        for the result, and not for these."""
        limits = copy.copy(self.limits)
        limits.max_rows = 2**40
        properties = None if reads_all else self.properties
        answer = self.store.ask(
            self.outline.prologue + text, properties, limits
        )
        assert isinstance(answer, Rows)
        return answer.rows

    def _by_name(self, rows: list[Row]) -> list[Row]:
        r"""The store's order is fixed too, but no order to read a list in."""
        if len(rows) > _MAX_SORTED:
            return rows
        terms, names = self.terms, self.terms.graph.entities

        @cache
        def name(term: str) -> str:
            entity = terms.entity_id(term)
            return term if entity is None else names[entity]

        return sorted(rows, key=lambda row: tuple(map(name, row)))

    def _with_blank_nodes(self, triples: list[Row]) -> list[Row]:
        r"""A description goes on through blank nodes, which the store knows
        only by their stand-ins."""
        described, blank = {row[0] for row in triples}, f'{STAND_IN}_%3A'
        while (
            new := {o for *_, o in triples if o.startswith(blank)} - described
        ):
            described |= new
            triples = triples + self.rows_of(f'DESCRIBE {" ".join(new)}')
        return triples


def _has_long_chain(tree: Tree) -> bool:
    if tree.op == Operator.PROJECTION and repeats_often(tree.operands[0]):
        return True
    return any(map(_has_long_chain, tree.operands))
