r"""Replaces the short ways to write a name by the term that the store has."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urljoin

from ..query import OWN_NAMESPACE, XSD, unknown_text
from ._edges import resolve_edges
from ._kinds import ANY, VariableKinds, properties_at
from ._outline import Outline
from ._syntax import MEMBERSHIPS, Term, literal_in
from ._terms import ENTITY, TAGGED_TEXT, TEXT, GraphTerms, kind_of
from ._tokens import USUAL_PREFIXES, Token
from ._writer import spell

_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:')
_MAX_HINTS = 5
# Most stores have these beside the standard's casts, and Oxigraph has not.
_INTEGER_CASTS = [f'<{XSD}{name}>' for name in ('int', 'long', 'short')]


class Resolver:
    r"""Rewrites one query's tokens. A name that any store would take stays as
    it is if the graph lacks it, and gets a hint, as does one within
    OPTIONAL. Others raise an error."""

    def __init__(self, outline: Outline, terms: GraphTerms) -> None:
        self.outline, self.terms, self.graph = outline, terms, terms.graph
        self.hints: list[str] = []
        self.base = ''
        self.edges: set[str] = set()  # Those that the query names.
        self.prefixes = {**self.graph.prefixes, **USUAL_PREFIXES}
        self.files_prefix = self.prefixes.pop('', '')
        for _, *prefix, iri in outline.declarations:
            if prefix:
                self.prefixes[prefix[0].text[:-1]] = self._absolute(
                    iri.content
                )
            else:
                self.base = self._absolute(iri.content)

    def resolve(self) -> VariableKinds:
        self._resolve_names()
        for hint in resolve_edges(self.outline, self.terms, self.edges):
            self._hint(hint)
        kinds = VariableKinds(self.outline, self.terms)
        has_changed = False
        for properties, term in self._equalities(kinds):
            has_changed |= self._resolve_text(properties, term)
        for label in self.outline.blanks:
            if label in self.graph.entity_names:
                self._hint(
                    f'In a query, {label} matches any node. The blank node of '
                    f'that name is written {spell(label)}'
                )
        return (
            VariableKinds(self.outline, self.terms) if has_changed else kinds
        )

    def _resolve_names(self) -> None:
        tokens = self.outline.tokens
        is_optional = [False]  # For each open group.
        for before, token, after in zip(
            tokens, tokens[1:], tokens[2:], strict=False
        ):
            if token.key == '{':
                is_optional.append(is_optional[-1] or before.key == 'OPTIONAL')
            elif token.key == '}' and len(is_optional) > 1:
                is_optional.pop()
            if token.key == 'A' and token.role == 'relation':
                token.kind, token.text = (
                    'iri',
                    f'<{USUAL_PREFIXES["rdf"]}type>',
                )
                if after.key == '?':  # The path may match without a class.
                    token.role = 'new'
            if token.kind in ('name', 'iri') and token.role != 'declared':
                is_call = after.key == '(' and token.role.endswith('any')
                if is_call or before.key in ('FROM', 'NAMED', 'GRAPH', '^^'):
                    token.role = 'new'
                try:
                    term = self._term(token, is_optional[-1])
                except ValueError as error:
                    raise self.outline.fault(str(error), [token]) from None
                token.kind, token.text = 'iri', term
                if is_call and token.text in _INTEGER_CASTS:
                    token.text = f'<{XSD}integer>'
            if token.key in ('FROM', 'GRAPH'):
                self._hint(
                    f'{token.key} matches nothing, since a run has only the '
                    f'default graph'
                )

    def _hint(self, text: str) -> None:
        if text not in self.hints and len(self.hints) < _MAX_HINTS:
            self.hints.append(text)

    def _absolute(self, iri: str) -> str:
        if _SCHEME.match(iri) or not self.base:
            return iri
        joined = urljoin(self.base, iri)
        return joined + '#' if iri.endswith('#') else joined

    def _term(self, token: Token, is_optional: bool) -> str:
        iri, spellings = self._spellings(token)
        options = [self.graph.entity_names, self.terms.vocabulary]
        if token.role.endswith('relation'):
            options.reverse()
        for names in () if token.role == 'new' else options:
            for text in spellings or [iri]:
                index = names.get(text)
                # A store tells the IRI of a property from an entity's.
                if index is not None and (
                    spellings or not names.namespace or names is options[0]
                ):
                    return self._term_of(names is self.terms.vocabulary, index)
        if token.role in ('entity', 'any') and iri in self.terms.named_edges:
            self.edges.add(self.terms.edge(iri))
            return self.terms.edge(iri)
        if spellings and not token.role.startswith('new'):
            usable = options[:1] if token.role == 'relation' else options
            names = next((n for n in usable if n.knows(*spellings)), usable[0])
            if is_optional and not names.knows(*spellings):
                self._hint(names.unknown(spellings[0]))
                return self.terms.term(iri)
            index = names.find(*spellings)
            return self._term_of(names is self.terms.vocabulary, index)

        term = self.terms.term(iri)
        is_known = (
            self.terms.kinds(term) or self.terms.entity_id(term) is not None
        )
        is_named = token.role in ('entity', 'relation') and not is_known
        if is_named and len(self.hints) < _MAX_HINTS:
            self._hint(options[0].unknown(iri))
        return term

    def _term_of(self, is_property: bool, index: int) -> str:
        if is_property:
            return self.terms.properties[self.terms.vocabulary.names[index]]
        return self.terms.entities[index]

    def _spellings(self, token: Token) -> tuple[str, list[str]]:
        r"""The IRI by the standard, and for a short name what it may be."""
        namespace = self.graph.namespaces[token.role.endswith('relation')]
        if token.kind == 'iri':
            if token.content.startswith('_:'):
                return token.content, [token.content]
            iri = self._absolute(token.content)
            if _SCHEME.match(iri):
                return iri, []
            return (namespace or OWN_NAMESPACE) + iri, [iri, unquote(iri)]
        prefix, _, local = token.text.partition(':')
        local = re.sub(r'\\(.)', r'\1', local)
        # A table's names have no IRIs, so there `:` may be declared freely.
        is_free = not namespace and self.prefixes.get('') != OWN_NAMESPACE
        if not prefix and ('' not in self.prefixes or is_free):
            declared = self.prefixes.get('', self.files_prefix)
            iri = (declared or namespace or OWN_NAMESPACE) + local
            spellings = [unquote(local), local, iri]
            known = self.graph.entity_names, self.terms.vocabulary
            if '' not in self.prefixes or any(
                names.knows(*spellings) for names in known
            ):
                return iri, spellings
        if prefix not in self.prefixes:
            raise ValueError(
                f'The prefix {prefix}: needs a PREFIX line. A name that holds '
                f'a colon is written <{prefix}:{local}>, or in quotes if it '
                f'also holds a space'
            )
        return self.prefixes[prefix] + local, []

    def _equalities(
        self, kinds: VariableKinds
    ) -> Iterator[tuple[set[str], Term]]:
        r"""Each term that is matched against the objects of some properties,
        with those properties."""
        for part in self.outline.parts:
            for subject, path, object_ in part.triples + part.quoted:
                yield properties_at(path, is_object=False), subject
                yield properties_at(path, is_object=True), object_
            for row in part.rows:
                for name, cell in zip(part.variables, row, strict=False):
                    yield kinds.sources[name], cell
        for test in self.outline.expressions:
            if test.op in ('=', '!=', *MEMBERSHIPS):
                first, *others = test.operands
                for other in others:
                    for side, constant in ((first, other), (other, first)):
                        if side.variable and not constant.op:
                            yield kinds.sources[side.variable], constant.tokens

    def _resolve_text(self, properties: set[str], term: Term) -> bool:
        r"""Text that is no value of the properties may name an entity. Returns
        whether it does."""
        if not properties or ANY in properties:
            return False
        text, names = literal_in(term), self.graph.entity_names
        if text is None or kind_of(*text) not in (TEXT, TAGGED_TEXT):
            return False
        if any(text.level in self.terms.texts(p) for p in properties):
            return False
        kinds = set().union(
            *(self.terms.kinds(p) or {ENTITY} for p in properties)
        )
        if ENTITY in kinds and names.knows(text.text):
            term[0].kind = 'iri'
            term[0].text = self.terms.entities[names.find(text.text)]
            for tag in term[1:]:
                tag.kind, tag.text = 'word', ''
            return True
        if len(self.hints) < _MAX_HINTS:
            if kinds == {ENTITY}:
                self._hint(names.unknown(text.text))
            elif kinds & {TEXT, TAGGED_TEXT}:
                attribute = max(properties)
                name = self.terms.property_names.get(attribute, 'label')
                levels = sorted(self.terms.texts(attribute))
                self._hint(unknown_text(name, text, levels))
        return False
