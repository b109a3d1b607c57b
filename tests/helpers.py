"""Random inputs, and naive implementations to compare with."""

import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pyoxigraph as ox
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric.transforms import BaseTransform

from torch_geometric_scone import Cone, KnowledgeGraph, Query
from torch_geometric_scone.engine import SparqlEngine

REPOSITORY = Path(__file__).parents[1]
GRAPHS = REPOSITORY / 'tests' / 'fixtures' / 'graphs'
SHARED = REPOSITORY.parent / 'shared'

TINY = {
    'hidden_channels': 8,
    'num_bases': 2,
    'mlp_channels': 16,
    'batch_size': 32,
    'num_negatives': 16,
    'valid_queries': 5,
    'precision': 'fp32',
    'predictor_share': 0.0,
}
# What the default preset trains larger graphs with.
SOFTMAX = {'loss': 'softmax', 'filter_negatives': True}

# Names that some syntax would take for its own.
AWKWARD_NAMES = [
    'NA',
    'null',
    '007',
    '7',
    'New York',
    'New_York',
    'New%20York',
    '東京',
    "O'Hara",
    '"Weird Al" Yankovic',
    'a> . } SERVICE <http://example.org> { ?s ?p',
    '{x}',
    '#1; 2, 3|4',
    'two\nlines',
    'tab\tbed',
    '\x1b[2J',
    r'back\slash\u0022',
    r'$\frac$',
    '=1+1',
    '-x.',
    '/m/06rf7',
    'http://example.org/a%28b%29',
]

needs_shared = pytest.mark.skipif(
    not (SHARED / 'conformance').is_dir(),
    reason='needs the benchmark data and recorded outputs in ../shared',
)
needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available(), reason='needs a CUDA device'
)


def devices():
    return ['cpu', 'cuda'] if torch.cuda.is_available() else ['cpu']


def random_cone(*size, dtype=torch.float32):
    axis = (2 * torch.rand(*size, dtype=dtype) - 1) * math.pi
    return Cone(axis, 2 * math.pi * torch.rand(*size, dtype=dtype))


def naive_distance(entity, cone, psi=0.9, inside_weight=0.02):
    """The equations as the paper writes them."""
    to_axis = 1 - torch.cos(entity - cone.axis)
    edge = 1 - torch.cos(cone.aperture / 2)
    outside = torch.minimum(
        1 - torch.cos(entity - cone.lower), 1 - torch.cos(entity - cone.upper)
    )
    outside = torch.where(to_axis < edge, 0, outside)
    to_sector = outside + inside_weight * torch.minimum(to_axis, edge)
    return ((1 - psi) * to_sector + psi * (entity - cone.axis).abs()).sum(-1)


def random_graph(seed=0, num_nodes=30, num_relations=3, num_facts=300):
    rng = random.Random(seed)
    facts = [
        (
            rng.randrange(num_nodes),
            2 * rng.randrange(num_relations),
            rng.randrange(num_nodes),
        )
        for _ in range(num_facts)
    ]
    entities = [f'e{i}' for i in range(num_nodes)]
    relations = [f'r{i}' for i in range(num_relations)]
    graph = KnowledgeGraph(entities, relations, {'train': facts})
    return graph.split(0.1, seed)


def ring_triples(size=40):
    """A graph whose held-out facts follow from the others."""
    return [
        (f'n{i}', relation, f'n{j}')
        for i in range(size)
        for j in range(size)
        for relation, step in (('next', 1), ('far', 3))
        if (i // 5 + step) % (size // 5) == j // 5
    ]


def random_tree(rng, num_nodes, num_relations, depth=4):
    """A query as nested tuples that start with their operator."""
    kind = (
        rng.choice(['e', 'p', 'p', 'p', 'not', 'and', 'or']) if depth else 'e'
    )
    if kind == 'e':
        return (
            ('e', rng.randrange(num_nodes)) if rng.random() < 0.9 else ('all',)
        )
    count = rng.choice([2, 2, 3]) if kind in ('and', 'or') else 1
    operands = [
        random_tree(rng, num_nodes, num_relations, depth - 1)
        for _ in range(count)
    ]
    if kind == 'p':
        return 'p', rng.randrange(num_relations), *operands
    return kind, *operands


def to_query(tree):
    def nodes(tree):
        kind, *rest = tree
        code = ['e', 'p', 'not', 'and', 'or', 'all'].index(kind)
        arg, operands = (rest[0], rest[1:]) if code < 2 else (len(rest), rest)
        return [n for operand in operands for n in nodes(operand)] + [
            (code, arg)
        ]

    node_type, node_arg = torch.tensor(nodes(tree)).t()
    return Query(node_type=node_type, node_arg=node_arg)


def to_tree(query):
    stack = []
    for code, arg in zip(
        query.node_type.tolist(), query.node_arg.tolist(), strict=True
    ):
        if code == 0:
            stack.append(('e', arg))
        elif code == 5:
            stack.append(('all',))
        elif code == 1:
            stack.append(('p', arg, stack.pop()))
        else:
            stack[-arg:] = [(['not', 'and', 'or'][code - 2], *stack[-arg:])]
    return stack[0]


def fact_set(graph, *splits):
    facts = {tuple(f) for s in splits for f in graph.facts[s].tolist()}
    return facts | {(t, r ^ 1, h) for h, r, t in facts}


def naive_answers(tree, facts, num_nodes):
    kind, *rest = tree
    if kind == 'e':
        return {rest[0]}
    if kind == 'all':
        return set(range(num_nodes))
    if kind == 'p':
        sources = naive_answers(rest[1], facts, num_nodes)
        return {t for h, r, t in facts if r == rest[0] and h in sources}
    sets = [naive_answers(operand, facts, num_nodes) for operand in rest]
    if kind == 'not':
        return set(range(num_nodes)) - sets[0]
    return set.intersection(*sets) if kind == 'and' else set.union(*sets)


def write_triples(path, triples):
    lines = ['\t'.join(triple) + '\n' for triple in triples]
    path.write_text(''.join(lines), encoding='utf-8')
    return path


def write_files(folder, texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding='utf-8')
    return folder


def named_facts(graph, split='test'):
    return {
        (graph.entities[h], graph.relations[r // 2], graph.entities[t])
        for h, r, t in graph.facts_up_to(split).tolist()
    }


def named_values(graph):
    rows = graph.values.to_numpy()
    return {(*row[:3], row[3].rpartition('#')[2]) for row in rows}


def rows_of(graph, sparql):
    """The stated rows, in the query's order."""
    result = SparqlEngine.of(graph).query(sparql)
    return [tuple(map(result.value, row)) for row in result.rows]


def rdf_triples(path):
    """A file's triples, with blank nodes named by their place in the graph."""
    dataset = ox.Dataset(ox.parse(path=path))
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


def assert_same_run(a, b):
    for name in ('model.safetensors', 'state.safetensors'):
        tensors = load_file(a / name), load_file(b / name)
        torch.testing.assert_close(*tensors, atol=0, rtol=0)
    logs = [[(e['step'], e['valid']) for e in read_log(run)] for run in (a, b)]
    assert logs[0] == logs[1]


def run_ranks(source, count, folder, *arguments):
    """Runs a script under torchrun, on loopback."""
    (folder / 'rank.py').write_text(source)
    launch = (
        f'-m torch.distributed.run --nproc-per-node {count} --rdzv-backend '
        f'c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1'
    )
    env = os.environ | (
        {'GLOO_SOCKET_IFNAME': 'lo'} if sys.platform == 'linux' else {}
    )
    subprocess.run(
        [sys.executable, *launch.split(), folder / 'rank.py', *arguments],
        check=True,
        timeout=600,
        env=env,
    )


def read_log(run):
    lines = (run / 'metrics.jsonl').read_text().splitlines()
    return [json.loads(line) for line in lines]


class Keeps(BaseTransform):
    """A filter whose repr leaves its argument out, as PyG's default does."""

    calls = 0

    def __init__(self, shape):
        self.shape = shape

    def forward(self, query):
        Keeps.calls += 1
        return query.shape_name == self.shape
