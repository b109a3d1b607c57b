r"""Names and property paths, from rdflib's nodes to ids."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from rdflib import XSD, Literal, URIRef, Variable

from .._numerals import parse_number
from ..query import (
    BOOLEAN,
    STRING,
    Attributes,
    Operator,
    Text,
    Tree,
    Value,
    Vocabulary,
    any_of,
    node,
)
from ._patterns import Path
from ._syntax import unsupported
from ._tokens import USUAL_PREFIXES


def kind_of(term: Any) -> str:
    r"""The name of a syntax node's rule, or nothing for a plain term."""
    return term.name if isinstance(term, dict) else ''  # type: ignore[attr-defined]


def unwrapped(term: Any) -> Any:
    r"""Steps through the rules that hold nothing but one other."""
    while kind_of(term).endswith('Expression') and list(term) == ['expr']:
        term = term.expr
    while kind_of(term) in ('PathAlternative', 'PathSequence'):
        if len(term.part) > 1:
            break
        term = term.part[0]
    return term


class Terms:
    def __init__(
        self,
        declarations: Any,
        entities: Vocabulary,
        relations: Vocabulary,
        attributes: Attributes,
        prefixes: Mapping[str, str],
    ) -> None:
        self.entities, self.relations = entities, relations
        self.attributes = attributes
        self.prefixes = {**prefixes, **USUAL_PREFIXES}
        self.own_prefix = self.prefixes.pop('', '')
        for declaration in declarations:
            if kind_of(declaration) != 'PrefixDecl':
                raise unsupported('BASE', 'use PREFIX')
            self.prefixes[declaration.prefix or ''] = str(declaration.iri)

    def anchor(self, term: Any) -> Tree:
        return node(Operator.ANCHOR, arg=self._id(term, self.entities))

    def path(self, term: Any) -> Path:
        term = unwrapped(term)
        kind = kind_of(term)
        if isinstance(term, Variable):
            raise unsupported(f'A variable as a relation (?{term})')
        if kind == 'PathNegatedPropertySet':
            raise unsupported('The path operator !')
        if kind == 'PathElt' and term.mod in ('*', '+'):
            raise unsupported(
                f'The path operator {term.mod}', 'write out the hops with /'
            )

        if kind == 'PathElt':
            inner = self.path(term.part)
            if term.mod == '?':
                return lambda start, back: any_of([start, inner(start, back)])
            return inner
        if kind == 'PathEltOrInverse':
            inner = self.path(term.part)
            return lambda start, back: inner(start, not back)
        if kind == 'PathAlternative':
            paths = list(map(self.path, term.part))
            return lambda start, back: any_of([p(start, back) for p in paths])
        if kind == 'PathSequence':
            return in_turn(list(map(self.path, term.part)))
        if not self.knows(term, self.relations) and self.is_attribute(term):
            raise unsupported('An attribute anywhere but at the end of a path')
        relation = 2 * self._id(term, self.relations)
        return lambda start, back: node(
            Operator.PROJECTION, start, arg=relation + back
        )

    def literal(self, term: Any) -> Value | None:
        r"""A bare number, or else a literal's text with its tag."""
        term = unwrapped(term)
        kind = kind_of(term)
        if kind in ('UnaryMinus', 'UnaryPlus'):
            number = self.literal(term.expr)
            if isinstance(number, int | float):
                return -number if kind == 'UnaryMinus' else number
        elif isinstance(term, Literal):
            if term.datatype == XSD.boolean:
                return Text(str(term), BOOLEAN)
            return parse_number(str(term))
        elif kind == 'literal':
            tag: Any = term.datatype or ''
            if term.lang:
                tag = f'@{term.lang.lower()}'
            if kind_of(tag):
                prefix = self.prefixes.get(tag.prefix or '', self.own_prefix)
                tag = prefix + (tag.localname or '')
            return Text(str(term.string), '' if tag == STRING else str(tag))
        return None

    def knows(self, term: Any, names: Vocabulary) -> bool:
        return names.knows(*self.spellings(term, names))

    def is_exactly(self, term: Any, names: Vocabulary) -> bool:
        spellings = self.spellings(term, names)
        return any(names.get(text) is not None for text in spellings)

    def is_attribute(self, term: Any) -> bool:
        r"""A relation's own name wins over an attribute's other spellings."""
        vocabulary = self.attributes.vocabulary
        if self.is_exactly(term, self.relations):
            return self.is_exactly(term, vocabulary)
        return self.knows(term, vocabulary)

    def relation_name(self, term: Any) -> str:
        return self.relations.names[self._id(term, self.relations)]

    def _id(self, term: Any, names: Vocabulary) -> int:
        return names.find(*self.spellings(term, names))

    def spellings(self, term: Any, names: Vocabulary) -> tuple[str, ...]:
        if isinstance(term, URIRef):
            return str(term), unquote(term)
        if kind_of(term) == 'literal' and term.datatype is None:
            return (str(term.string),)
        if kind_of(term) != 'pname':
            raise unsupported(
                'A number, date or other typed value in place of an entity',
                'write an entity as :name or "name"',
            )
        prefix = term.prefix or ''
        local = re.sub(r'\\(.)', r'\1', term.localname or '')
        # A table's names have no IRIs, so there `:` may be declared freely.
        if not prefix and not ('' in self.prefixes and names.namespace):
            declared = self.prefixes.get('', self.own_prefix) + local
            return unquote(local), local, declared
        if prefix not in self.prefixes:
            raise ValueError(
                f'The prefix {prefix}: needs a PREFIX line. A name that holds '
                f'a colon is written <{prefix}:{local}>'
            )
        return (self.prefixes[prefix] + local,)


def in_turn(paths: list[Path]) -> Path:
    def follow(tree: Tree, backwards: bool) -> Tree:
        for path in reversed(paths) if backwards else paths:
            tree = path(tree, backwards)
        return tree

    return follow
