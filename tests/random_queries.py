"""Random SPARQL on a small graph, with a naive evaluation of each query.

As a script, it checks as many queries as its arguments' range of seeds has.
"""

import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pyoxigraph as ox

from torch_geometric_scone.training import train

NAMES = [f':e{i}' for i in range(10)]
RELATIONS = [':r0', ':r1', ':r2', ':mixed']
TEXTS = ['"red"', '"blue"']
PREFIX = 'PREFIX : <http://e.org/>\n'


def _triples():
    rng = random.Random(0)
    for relation in RELATIONS:
        for _ in range(12):
            yield rng.choice(NAMES), relation, rng.choice(NAMES)
    for _ in range(8):
        yield rng.choice(NAMES), ':size', rng.randrange(6)
        yield rng.choice(NAMES), ':colour', rng.choice(TEXTS)
        yield rng.choice(NAMES), ':mixed', rng.choice(TEXTS)


TRIPLES = list(dict.fromkeys(_triples()))
TURTLE = PREFIX + ''.join(f'{s} {p} {o} .\n' for s, p, o in TRIPLES)
NODES = {end for triple in TRIPLES for end in triple[::2]}


class Group(NamedTuple):
    """``solve`` takes the bindings of an EXISTS around it."""

    text: str
    solve: object
    variables: list


def path(rng, depth=2):
    """Returns a path's text, and the pairs that it joins."""
    kind = rng.choice('.......^/|+*?') if depth else '.'
    if kind == '.':
        name = rng.choice(RELATIONS[:3] * 3 + RELATIONS[3:])
        return name, [(s, o) for s, p, o in TRIPLES if p == name]
    text, pairs = path(rng, depth - 1)
    if kind == '^':
        text = f'^{text}' if text in RELATIONS else f'^({text})'
        return text, [pair[::-1] for pair in pairs]
    if kind in '/|':
        other, more = path(rng, 0)
        if kind == '|':
            return f'({text}|{other})', pairs + more
        return f'{text}/{other}', [
            (a, d) for a, b in pairs for c, d in more if b == c
        ]
    closed = set(pairs)
    for _ in range(4 * (kind != '?')):
        closed |= {(a, d) for a, b in closed for c, d in closed if b == c}
    closed |= {(n, n) for n in NODES if kind != '+'}
    return f'(({text}){kind})', list(closed)


def merged(a, b):
    return a | b if all(b.get(k, v) == v for k, v in a.items()) else None


def joined(left, right):
    return [m for a in left for b in right if (m := merged(a, b)) is not None]


def matches(ends, pairs):
    rows = []
    for pair in pairs:
        row = {}
        for end, node in zip(ends, pair, strict=True):
            own = row.setdefault(end, node) if str(end)[0] == '?' else end
            if own != node:
                break
        else:
            rows.append(row)
    return rows


def group(rng, anchor, fresh, depth):
    texts, steps, tests, variables = [], [], [], [anchor]

    def join(text, rows):
        texts.append(text)
        steps.append(lambda left, _: joined(left, rows))

    for number in range(rng.choice([1, 1, 2, 2, 3])):
        own = rng.choice(variables)
        kinds = ['triple'] * 6 + ['value', 'text', 'values', 'differs']
        kinds += ['OPTIONAL', 'MINUS', 'UNION', 'EXISTS', 'NOT EXISTS'] * depth
        kind = rng.choice(kinds) if number else 'triple'
        if kind == 'triple':
            other = rng.choice(
                [*rng.sample(NAMES, 3), *[next(fresh)] * 4, variables[-1]]
            )
            ends, (text, pairs) = rng.sample([own, other], 2), path(rng)
            join(f'{ends[0]} {text} {ends[1]} .', matches(ends, pairs))
            variables += [other] * (other[0] == '?' and other not in variables)
        elif kind == 'value':
            size, bound = next(fresh), rng.randrange(5)
            pairs = [
                (s, o) for s, p, o in TRIPLES if p == ':size' and o > bound
            ]
            join(
                f'{own} :size {size} FILTER({size} > {bound})',
                matches((own, size), pairs),
            )
        elif kind == 'text':
            name, text = rng.choice([':colour', ':mixed']), rng.choice(TEXTS)
            pairs = [(s, o) for s, p, o in TRIPLES if p == name]
            join(f'{own} {name} {text} .', matches((own, text), pairs))
        elif kind == 'values':
            names = rng.sample(NAMES, 4)
            join(
                f'VALUES {own} {{ {" ".join(names)} }}',
                [{own: n} for n in names],
            )
        elif kind == 'differs':
            name = rng.choice(NAMES)
            texts.append(f'FILTER({own} != {name})')
            tests.append(lambda row, own=own, name=name: row[own] != name)
        else:
            inner = group(rng, own, fresh, 0)
            texts.append(nested(rng, kind, inner, own, fresh, steps, tests))

    def solve(outer):
        rows = [outer]
        for step in steps:
            rows = step(rows, outer)
        return [row for row in rows if all(test(row) for test in tests)]

    return Group(' '.join(texts), solve, variables)


def nested(rng, kind, inner, own, fresh, steps, tests):
    rows = inner.solve({})
    if kind == 'UNION':
        other = group(rng, own, fresh, 0)
        steps.append(lambda left, _: joined(left, rows + other.solve({})))
        return f'{{ {inner.text} }} UNION {{ {other.text} }}'
    if kind == 'OPTIONAL':
        steps.append(
            lambda left, _: [m for a in left for m in joined([a], rows) or [a]]
        )
    elif kind == 'MINUS':
        steps.append(
            lambda left, _: [a for a in left if not joined([a], rows)]
        )
    else:
        tests.append(
            lambda row: bool(joined([row], rows)) == (kind == 'EXISTS')
        )
    return 'FILTER ' * ('EXISTS' in kind) + f'{kind} {{ {inner.text} }}'


def random_query(seed):
    """Returns the text, the selected variables, and the rows as a set."""
    rng = random.Random(seed)
    where = group(rng, '?x', (f'?v{i}' for i in range(99)), 1)
    selected = where.variables[: rng.choice([1, 1, 2, 3])]
    rows = {tuple(row[name] for name in selected) for row in where.solve({})}
    distinct = rng.choice(['', 'DISTINCT '])
    return (
        f'SELECT {distinct}{" ".join(selected)} {{ {where.text} }}',
        selected,
        rows,
    )


def spelled(value):
    if not isinstance(value, str):
        return value
    return f':{value}' if value[0] == 'e' else f'"{value}"'


def small_run(folder):
    (folder / 'graph.ttl').write_text(TURTLE)
    options = {'model': 'complex', 'hidden_channels': 4, 'device': 'cpu'}
    return train(folder / 'graph.ttl', folder / 'run', steps=20, **options)


def check(run, seeds):
    """Returns how many queries each path answered, and how many had rows."""
    store, counts = ox.Store(), Counter()
    store.load(TURTLE, ox.RdfFormat.TURTLE)
    for seed in seeds:
        text, selected, expected = random_query(seed)
        reasoner = 'exact' if seed % 4 else 'graph'
        with warnings.catch_warnings(action='ignore'):
            table = run.query(text, reasoner=reasoner)
            is_tree = 'variables' not in table.attrs
            if is_tree and reasoner == 'graph':
                table = run.query(text, len(NAMES))
        known = (
            table[table['known']].iloc[:, : len(selected)].to_numpy().tolist()
        )
        rows = [tuple(map(spelled, row)) for row in known]
        assert set(rows) == expected, (seed, text)
        predicted = (
            table[~table['known']].iloc[:, : len(selected)].to_numpy().tolist()
        )
        assert not any(row in known for row in predicted), (seed, text)
        if not is_tree:  # Then repeated rows count too.
            stored = [
                tuple(t.value.rpartition('/')[2] for t in r)
                for r in store.query(PREFIX + text)
            ]
            assert sorted(tuple(map(str, row)) for row in known) == sorted(
                stored
            ), (seed, text)
        counts.update(
            {
                'tree' if is_tree else table.attrs['mode']: 1,
                'with rows': bool(rows),
            }
        )
    return counts


if __name__ == '__main__':
    with tempfile.TemporaryDirectory() as work:
        print(check(small_run(Path(work)), range(*map(int, sys.argv[1:]))))
