r"""Reads the triples of a tree. One property can lead to entities, to numbers
or dates, and to text, while a node of a tree holds only one of these."""

from ..query import Operator, Tree, any_of, node
from ._kinds import properties_at
from ._patterns import NotATree, Walk, unsupported
from ._syntax import Path, Term
from ._terms import ENTITY, GraphTerms


def anchor_of(term: Term, terms: GraphTerms) -> Tree:
    if (index := terms.entity_id(term[0].text)) is not None:
        return node(Operator.ANCHOR, arg=index)
    if term[0].kind == 'iri' or term[-1].kind in ('string', 'tag'):
        raise NotATree(terms.graph.entity_names.unknown(term[0].content))
    raise unsupported(
        'A number, date or other typed value in place of an entity',
        'write an entity as :name or "name"',
    )


def ends_in_entity(path: Path, is_object: bool, terms: GraphTerms) -> bool:
    r"""Whether only entities can stand at one end of a path."""
    may_stay = any(step.op == '?' for step in path.steps())
    properties = properties_at(path, is_object)
    return not may_stay and all(terms.kinds(p) <= {ENTITY} for p in properties)


def walk_of(
    path: Path, terms: GraphTerms, from_entity: bool, to_entity: bool
) -> Walk:
    r"""The flags say which ends are known to hold only entities."""
    op, operands = path.op, path.operands
    if op in ('*', '+'):
        raise unsupported(
            f'The path operator {op}', 'write out the hops with /'
        )
    if op == '!':
        raise unsupported('The path operator !')
    if op == '^':
        inner = walk_of(operands[0], terms, to_entity, from_entity)
        return lambda start, back: inner(start, not back)
    if op == '/':
        joints = [
            ends_in_entity(left, True, terms)
            or ends_in_entity(right, False, terms)
            for left, right in zip(operands, operands[1:], strict=False)
        ]
        ends = [from_entity, *joints, to_entity]
        return _in_turn(
            [
                walk_of(p, terms, *ends[i : i + 2])
                for i, p in enumerate(operands)
            ]
        )
    if op:
        walks = [walk_of(p, terms, from_entity, to_entity) for p in operands]
        if op == '?':
            walks.insert(0, lambda start, _: start)
        return lambda start, back: any_of([w(start, back) for w in walks])

    relation = _relation_of(path, terms, to_entity)
    return lambda start, back: node(
        Operator.PROJECTION, start, arg=relation + back
    )


def _relation_of(path: Path, terms: GraphTerms, to_entity: bool) -> int:
    (token,) = path.tokens
    if token.kind == 'variable':
        raise unsupported(f'A variable as a relation ({token.text})')
    kinds = terms.kinds(token.text)
    if not kinds:
        raise NotATree(terms.vocabulary.unknown(token.content))
    if token.text in terms.edge_properties.values():
        raise unsupported('A property of an edge')
    if ENTITY not in kinds:
        raise unsupported('An attribute anywhere but at the end of a path')
    if len(kinds) > 1 and not to_entity:
        raise mixed(token.text, terms)
    return terms.relation_ids[token.text]


def _in_turn(walks: list[Walk]) -> Walk:
    def follow(tree: Tree, backwards: bool) -> Tree:
        for walk in reversed(walks) if backwards else walks:
            tree = walk(tree, backwards)
        return tree

    return follow


def attributes_of(path: Path, terms: GraphTerms) -> list[int]:
    r"""The attributes of a single property: its numbers and dates, and then
    its text."""
    if path.op or path.tokens[0].text not in terms.value_rows:
        return []
    name = terms.property_names[path.tokens[0].text]
    names = terms.graph.value_index.names
    return [index for index, other in enumerate(names) if other == name]


def mixed(term: str, terms: GraphTerms) -> NotATree:
    return unsupported(
        f'Reading {terms.property_names[term]!r}, which leads to several '
        f'kinds of things,'
    )
