r"""Says which facts give a known row, or why there is none."""

import json

from ..graph import KnowledgeGraph
from ..sparql import ENTITY, REIFYING, Term, Triple, readable, spell, text_of
from ._join_tree import single_steps, triple_text
from ._prepared import PreparedQuery
from ._reasoner import Step
from ._result import Result

MAX_EXPLAINED = 1000
_MAX_HINTS, _SOLUTIONS_PER_ROW = 3, 20


def unmatched(
    query: PreparedQuery, graph: KnowledgeGraph, split: str
) -> list[str]:
    r"""Names the hops from a named entity that no stated fact matches."""
    terms, hops = query.terms, []
    for triple in (t for part in query.outline.parts for t in part.triples):
        for subject, path, object_ in single_steps(triple, query.outline):
            term = path.tokens[0].text
            is_relation = not path.op and term in terms.relation_ids
            if is_relation and terms.kinds(term) == {ENTITY}:
                hops += [
                    (entity, terms.relation_ids[term] + side)
                    for side, end in enumerate((subject, object_))
                    if (entity := terms.entity_id(end[0].text)) is not None
                ]
    hints = []
    for entity, relation in dict.fromkeys(hops):
        index = graph.adjacency(split)
        if len(index.tails(entity, relation)) > 0:
            continue
        name = readable(graph, entity)
        verb = spell(graph.relations[relation // 2])
        patterns = [f'{{ {name} {verb} ?x }}', f'{{ ?x {verb} {name} }}']
        asked, reverse = patterns[::-1] if relation % 2 else patterns
        hints.append(f'No fact matches {asked}')
        if count := len(index.tails(entity, relation ^ 1)):
            hints[-1] += f'; {reverse} matches {count:,}'
    return hints[:_MAX_HINTS]


def explain_known(result: Result, query: PreparedQuery) -> None:
    r"""Asks again for one solution behind each of the first rows."""
    outline, select = query.outline, query.outline.select
    if select is None or result.form not in ('SELECT', 'ASK'):
        return
    if select.aliases or select.clauses & {'GROUP', 'VALUES', 'FROM'}:
        return
    triples, parts = list[Triple](), list[str]()
    for part in select.where:
        if part.kind == 'TRIPLES':
            steps = [s for t in part.triples for s in single_steps(t, outline)]
            triples += [s for s in steps if s.path.tokens[0].text != REIFYING]
            parts += map(triple_text, steps)
        else:
            parts.append(text_of(part.tokens))
    if not triples:
        return
    names = [f'?{name}' for name in result.variables if result.form != 'ASK']
    ends = (t for s, path, o in triples for t in (s[0], path.tokens[0], o[0]))
    inner = sorted({t.text for t in ends if t.kind == 'variable'} - {*names})
    count = _SOLUTIONS_PER_ROW * MAX_EXPLAINED if names else 1
    selected = ' '.join([*names, *inner, outline.variable().text])
    text = '\n'.join([f'SELECT {selected} {{', *parts, f'}} LIMIT {count}'])
    solutions = {row[: len(names)]: row for row in query.rows_of(text)}
    for at, row in enumerate(result.rows[:MAX_EXPLAINED]):
        if solution := solutions.get(row[: len(names)]):
            bound = dict(zip(names + inner, solution, strict=False))
            result.steps[at] = [
                _stated_step(result, t, bound) for t in triples
            ]


def _stated_step(
    result: Result, triple: Triple, bound: dict[str, str]
) -> Step:
    def name(tokens: Term) -> str:
        term = bound.get(tokens[0].text, tokens[0].text)
        if any(t.text for t in tokens[1:]) or tokens[0].kind not in (
            'iri',
            'variable',
        ):
            return ''.join(
                name([t]) if t.kind == 'iri' else t.text for t in tokens
            )
        value = result.value(term)
        is_literal = term.startswith('"')
        return json.dumps(value, ensure_ascii=False) if is_literal else value

    return {
        'head': name(triple.subject),
        'relation': name(triple.path.tokens),
        'tail': name(triple.object),
        'status': 'stated',
        'score': 1.0,
    }
