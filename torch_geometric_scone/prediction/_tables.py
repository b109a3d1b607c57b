r"""Completions and scores as DataFrames, with the warnings that they need."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..graph import KnowledgeGraph
from ..query import Vocabulary, split_iri
from ._predictor import UNFITTED
from ._probabilities import Probabilities
from ._reasons import REASON_KEYS, named, without_rule
from ._search import MAX_FACTS, likeliest

_DEFAULT_TOP = 20
_NAMES = ('head', 'relation', 'tail')
# Looking for the nearest names is slow, so a long list gets only a few.
_MAX_HINTS = 20
_ENOUGH_HELD_OUT = 30


def complete(
    probabilities: Probabilities,
    relation: str | None,
    entity: str | None,
    top: int | None,
    min_probability: float | None,
    check_time: Callable[[], object] = lambda: None,
) -> tuple[pd.DataFrame, list[str]]:
    graph = probabilities.graph
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise ValueError(
            f'A probability lies between 0 and 1 (got {min_probability})'
        )
    is_unlimited = top is None and min_probability is not None
    count = MAX_FACTS + 1 if is_unlimited else checked_top(top)
    relations = list(range(0, graph.num_relations, 2))
    if relation is not None:
        relations = [graph.relation_id(relation)]
    entity_id = None if entity is None else graph.entity_id(entity)
    facts, chances = likeliest(
        probabilities,
        relations,
        entity_id,
        max(1, count),
        min_probability or 0,
        check_time,
    )
    if len(facts) > MAX_FACTS:
        raise ValueError(
            f'More than {MAX_FACTS:,} facts are that likely: ask for the top '
            f'ones, or for a higher probability'
        )
    rows = [
        named(graph, *fact)
        | {'probability': chance}
        | probabilities.reason(*fact)
        for fact, chance in zip(facts[:count].tolist(), chances, strict=False)
    ]
    warnings = trust_warnings(probabilities, facts[:count], rows)
    table = fact_table(graph, rows, REASON_KEYS, **assumptions(probabilities))
    return table, warnings


def score(
    probabilities: Probabilities,
    triples: Iterable[Sequence[str]],
    check_time: Callable[[], object] = lambda: None,
) -> tuple[pd.DataFrame, list[str]]:
    graph = probabilities.graph
    rows, facts = _looked_up(graph, triples)
    valid = [row for row in rows if row['problem'] is None]
    ids = np.array(facts, np.int64).reshape(-1, 3)
    chances = probabilities.of(ids)
    for row, fact, chance, is_rejected in zip(
        valid, facts, chances, graph.are_rejected(ids), strict=True
    ):
        check_time()
        row |= named(graph, *fact) | {'probability': chance}
        if chance == 1:
            row |= without_rule('The graph states it.') | {'known': True}
        elif chance == 0 and is_rejected:
            row |= without_rule('It was rejected as false.')
        else:
            row |= probabilities.reason(*fact)
    columns = ('known', *REASON_KEYS, 'problem')
    table = fact_table(graph, rows, columns, **assumptions(probabilities))
    warnings = trust_warnings(probabilities, ids, valid)
    if len(valid) < len(rows):
        warnings.append(
            f'{len(rows) - len(valid):,} of {len(rows):,} rows have a name '
            f'that is unknown or ambiguous, and so no probability'
        )
    return table.astype({'known': bool}), warnings


def assumptions(probabilities: Probabilities) -> dict[str, Any]:
    r"""The share of missing facts, each relation's, and a sentence on where
    they come from."""
    overall, shares, is_exact, _ = probabilities.estimate
    names = probabilities.graph.relations
    percent = f'{100 * overall:.2g}%'
    if is_exact.any():
        used = [
            repr(split_iri(names[i])[1][:40]) for i in np.flatnonzero(is_exact)
        ]
        text = (
            f'The graph is estimated to lack {percent} of the true facts, '
            f'from the gaps in {_first_three(used)}'
        )
    elif probabilities.is_estimated:
        text = (
            f'Too little in the graph shows how much it lacks, so '
            f'probabilities assume {percent} of the true facts'
        )
    else:
        text = (
            f'Probabilities assume that the graph lacks {percent} of the '
            f'true facts'
        )
    return {
        'missing': overall,
        'missing_by_relation': dict(zip(names, shares.tolist(), strict=True)),
        'assumption': text,
    }


def trust_warnings(
    probabilities: Probabilities, facts: np.ndarray, rows: list[dict[str, Any]]
) -> list[str]:
    r"""Says where the probabilities of these facts should not be trusted."""
    if not probabilities.predictor._checks:
        return [UNFITTED]
    counts = probabilities.predictor._num_held_out.tolist()
    names = [
        row['relation']
        for row, (_, relation, _) in zip(rows, facts, strict=True)
        if 0.5 < row['probability'] < 1
        and counts[relation // 2] < _ENOUGH_HELD_OUT
    ]
    if not names:
        return []
    listed = [repr(name) for name, _ in Counter(names).most_common()]
    return [
        f'There were fewer than {_ENOUGH_HELD_OUT} held-out facts to learn '
        f'from for {_first_three(listed)}, so such probabilities can be too '
        f'high'
    ]


def _first_three(names: list[str]) -> str:
    more = f' and {len(names) - 3:,} more' if len(names) > 3 else ''
    return ', '.join(names[:3]) + more


def _looked_up(
    graph: KnowledgeGraph, triples: Iterable[Sequence[str]]
) -> tuple[list[dict[str, Any]], list[tuple[int, int, int]]]:
    r"""Returns a row for each triple, and the ids of those that have any."""

    hints_left = _MAX_HINTS

    @cache
    def find(names: Vocabulary, name: str) -> int | str:
        nonlocal hints_left
        if hints_left <= 0 and not names.knows(name):
            return f'The graph has no {names.kind} {name[:200]!r}'
        try:
            return names.find(name)
        except ValueError as error:
            hints_left -= 1
            return str(error)

    kinds = graph.entity_names, graph.relation_names, graph.entity_names
    rows, facts = [], []
    for triple in triples:
        ids = list(map(find, kinds, triple))
        problems = dict.fromkeys(i for i in ids if isinstance(i, str))
        if not problems:
            head, relation, tail = map(int, ids)
            facts.append((head, 2 * relation, tail))
        rows.append(
            dict(zip(_NAMES, triple, strict=True))
            | {'known': False, 'support': []}
            | {'problem': '. '.join(problems) or None}
        )
    return rows, facts


def checked_top(top: int | None) -> int:
    if top is None:
        return _DEFAULT_TOP
    if not 0 <= top <= MAX_FACTS:
        raise ValueError(
            f"'top' must lie between 0 and {MAX_FACTS:,} (got {top})"
        )
    return top


def fact_table(
    graph: KnowledgeGraph,
    rows: list[dict[str, Any]],
    columns: Sequence[str],
    **attrs: Any,
) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=[*_NAMES, 'probability', *columns])
    kinds: dict[str, Any] = {
        'probability': float,
        'confidence': float,
        'cases': 'Int64',
    }
    table = table.astype(dict.fromkeys(_NAMES, str) | kinds)
    for place, end in enumerate(('head', 'tail'), 4):
        labels = [graph.labels.get(name, name) for name in table[end]]
        table.insert(place, f'{end}_label', pd.Series(labels, dtype=str))
    table.attrs.update(attrs)
    return table
