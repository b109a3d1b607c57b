r"""Finds what a query asks of edges, whose properties have terms of their own
where entities have the same."""

from collections.abc import Iterator

from ._outline import Outline
from ._syntax import Part, Path
from ._terms import REIFYING, GraphTerms
from ._tokens import Token, variables_of


def resolve_edges(
    outline: Outline, terms: GraphTerms, named: set[str]
) -> Iterator[str]:
    r"""Rewrites the tokens, and yields hints. ``named`` has the edges that the
    query names."""
    _check_relations(outline, terms)
    edges = named | _edge_variables(outline)
    if edges and not terms.edge_properties:
        yield 'No edge of this graph has properties or a parallel'
        return
    # In another branch or a subquery, the same variable may hold entities.
    has_scopes = any(
        len(part.groups) > 1 or part.select for part in outline.parts
    )
    asked: list[Token] = []
    for subject, path, object_ in (
        t for p in outline.parts for t in p.triples
    ):
        for end, is_subject in ((subject, True), (object_, False)):
            if end[0].text in edges:
                asked += _hops_from(path, is_subject)
    if any(token.kind == 'variable' for token in asked):  # FILTER(?p = :price)
        asked += [
            t
            for t in outline.tokens
            if t.role in ('any', 'entity') and t.text in terms.property_names
        ]
    for token in asked:
        name, term = terms.property_names.get(token.text), token.text
        if name in terms.edge_properties:
            token.text = terms.edge_properties[name]
            if has_scopes and token.role == 'relation' and term != token.text:
                token.rewritten = f' ({term}|{token.text}) '
        elif name is not None and token.role == 'relation' and not has_scopes:
            yield f'No edge has the property {name!r}'


def _reifiers(part: Part) -> list[str]:
    r"""What stands for an edge in each of the part's quoted triples."""
    return [
        s[0].text
        for s, path, _ in part.triples
        if path.tokens[0].text == REIFYING
    ]


def _edge_variables(outline: Outline) -> set[str]:
    edges = {edge for part in outline.parts for edge in _reifiers(part)}
    aliases = [pair for s in outline.selects for pair in s.aliases.items()]
    aliases += [
        (name, p.expression)
        for p in outline.parts
        if p.expression
        for name in p.variables
    ]
    for _ in aliases:  # One may read another.
        edges |= {n for n, x in aliases if edges & variables_of(x.tokens)}
    return edges


def _hops_from(path: Path, is_subject: bool) -> Iterator[Token]:
    r"""The properties that lead away from one end of a path."""
    if not path.op and is_subject:
        yield path.tokens[0]
    operands = path.operands
    if path.op == '/':
        operands = operands[:1] if is_subject else operands[-1:]
    for operand in operands:
        yield from _hops_from(operand, is_subject != (path.op == '^'))


def _check_relations(outline: Outline, terms: GraphTerms) -> None:
    r"""Counting the edges of a relation that lists none would give 0."""
    graph = terms.graph
    parts = [part for part in outline.parts if part.quoted]
    if any(graph.namespaces) or not parts:
        return
    listed = set(graph.fact_values['relation'].unique())
    for part in parts:
        subjects = [triple.subject[0].text for triple in part.triples]
        for edge, (_, path, _) in zip(
            _reifiers(part), part.quoted, strict=False
        ):
            name = terms.property_names.get(path.tokens[0].text)
            if (
                subjects.count(edge) == 1
                and name in graph.relations
                and name not in listed
            ):
                raise ValueError(
                    f'Each fact of {name!r} is one edge without properties, '
                    f'so ask for the plain triple'
                )
