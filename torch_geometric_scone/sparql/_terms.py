r"""Names and property paths, from rdflib's nodes to ids."""

import re
from typing import Any
from urllib.parse import unquote

from rdflib import OWL, RDF, RDFS, URIRef, Variable

from ..query import Attributes, Operator, Tree, Vocabulary, any_of, node
from ._patterns import Path
from ._syntax import unsupported

_PREFIXES = {'rdf': str(RDF), 'rdfs': str(RDFS), 'owl': str(OWL)}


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
    ) -> None:
        self.entities, self.relations = entities, relations
        self.attributes = attributes
        self.prefixes = dict(_PREFIXES)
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
            return _in_turn(list(map(self.path, term.part)))
        if not self._knows(term, self.relations) and self._knows(
            term, self.attributes.vocabulary
        ):
            raise unsupported('An attribute anywhere but at the end of a path')
        relation = 2 * self._id(term, self.relations)
        return lambda start, back: node(
            Operator.PROJECTION, start, arg=relation + back
        )

    def to_value(
        self, path: Any, is_wanted: bool
    ) -> tuple[Path | None, int] | None:
        r"""If a path ends in an attribute, returns the hops before that, and
        its id. A relation of the same name wins unless a value ``is_wanted``.
        """
        path = unwrapped(path)
        *hops, last = path.part if kind_of(path) == 'PathSequence' else [path]
        if kind_of(last) != 'PathElt' or last.mod is not None:
            return None
        if kind_of(last.part) not in ('', 'pname'):
            return None
        is_attribute = self._knows(last.part, self.attributes.vocabulary)
        is_relation = self._knows(last.part, self.relations)
        if not is_wanted and (is_relation or not is_attribute):
            return None
        if is_relation and not is_attribute:
            name = self.relations.names[self._id(last.part, self.relations)]
            raise ValueError(
                f'{name!r} leads to entities, which are written as :name or '
                f'"name" and have no order. Only the numbers and dates of '
                f'attributes (--attributes) can be compared'
            )
        spellings = self._spellings(last.part, self.attributes.vocabulary)
        before = _in_turn(list(map(self.path, hops))) if hops else None
        return before, self.attributes.find(*spellings)

    def _knows(self, term: Any, names: Vocabulary) -> bool:
        return names.knows(*self._spellings(term, names))

    def _id(self, term: Any, names: Vocabulary) -> int:
        return names.find(*self._spellings(term, names))

    def _spellings(self, term: Any, names: Vocabulary) -> tuple[str, ...]:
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
            declared = self.prefixes.get('', '') + local
            return unquote(local), local, declared
        if prefix not in self.prefixes:
            raise ValueError(
                f'The prefix {prefix}: needs a PREFIX line. A name that holds '
                f'a colon is written <{prefix}:{local}>'
            )
        return (self.prefixes[prefix] + local,)


def _in_turn(paths: list[Path]) -> Path:
    def follow(tree: Tree, backwards: bool) -> Tree:
        for path in reversed(paths) if backwards else paths:
            tree = path(tree, backwards)
        return tree

    return follow
