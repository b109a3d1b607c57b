r"""Says which facts give a known row, or why there is none."""

import json
from typing import Any

from ..query import Operator, any_of, node
from ..reasoning import hints
from ..sparql import Outline, Token, Triple, text_of
from ._limits import Limits
from ._names import Lexicon
from ._pattern import single_steps, triple_text
from ._result import Result
from ._store import Store

_MAX_NAMED, _MAX_EXPLAINED = 20, 1000


def _triples(outline: Outline) -> list[Triple]:
    r"""Those that every row must match, one step each."""
    return [
        step
        for part in outline.where or ()
        if part.kind == 'TRIPLES'
        for triple in part.triples
        for step in single_steps(triple, outline)
    ]


def unmatched(outline: Outline, lexicon: Lexicon, split: str) -> list[str]:
    ids, hops = lexicon.terms.entity_ids, []
    for subject, path, object_ in _triples(outline):
        if len(path) == 1 and lexicon.leads_to_entities(path[0].text):
            relation = lexicon.relation_ids[path[0].text]
            for side, end in enumerate((subject, object_)):
                if end[0].text in ids:
                    anchor = node(Operator.ANCHOR, arg=ids[end[0].text])
                    hops.append(
                        node(Operator.PROJECTION, anchor, arg=relation + side)
                    )
    return (
        hints(lexicon.graph, split, any_of(hops[:_MAX_NAMED])) if hops else []
    )


def explain_known(
    result: Result, outline: Outline, store: Store, limits: Limits
) -> None:
    r"""Asks again for one solution behind each of the first rows."""
    triples = _triples(outline)
    keys = {token.key for token in (*outline.head, *outline.tail)}
    if (
        not triples
        or result.form not in ('SELECT', 'ASK')
        or keys & {'AS', 'GROUP', 'VALUES', 'FROM'}
    ):
        return
    names = [f'?{name}' for name in result.variables if result.form != 'ASK']
    ends = (t for triple in triples for own in triple for t in own)
    inner = sorted({t.text for t in ends if t.kind == 'variable'} - {*names})
    parts = [
        ' '.join(triple_text(t) for t in triples if t.path[0] in part.tokens)
        if part.kind == 'TRIPLES'
        else text_of(part.tokens)
        for part in outline.where or ()
    ]
    prologue = ''.join(map(text_of, outline.declarations))
    count = min(limits.max_rows, 20 * _MAX_EXPLAINED if names else 1)
    selected = ' '.join([*names, *inner, outline.variable().text])
    text = '\n'.join(
        [prologue, f'SELECT {selected} {{', *parts, f'}} LIMIT {count}']
    )
    solutions = {row[: len(names)]: row for row in store.select(text, limits)}
    for at, row in enumerate(result.rows[:_MAX_EXPLAINED]):
        if solution := solutions.get(row[: len(names)]):
            bound = dict(zip(names + inner, solution, strict=False))
            result._steps[at] = [
                _stated_step(result, t, bound) for t in triples
            ]


def _stated_step(
    result: Result, triple: Triple, bound: dict[str, str]
) -> dict[str, Any]:
    def name(tokens: list[Token]) -> str:
        term = bound.get(tokens[0].text, tokens[0].text)
        if len(tokens) > 1 or tokens[0].kind not in ('iri', 'variable'):
            return ''.join(
                name([t]) if t.kind == 'iri' else t.text for t in tokens
            )
        value = result.describe(term)['value']
        return (
            json.dumps(value, ensure_ascii=False)
            if term.startswith('"')
            else value
        )

    step = dict(
        zip(('head', 'relation', 'tail'), map(name, triple), strict=True)
    )
    return step | {'status': 'stated', 'score': 1.0}
