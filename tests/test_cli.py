import io
import json
import subprocess
import sys

import pytest
from helpers import AWKWARD_NAMES, TINY, ring_triples, write_triples

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.cli import main
from torch_geometric_scone.training import load_run, train

SMALL = [f'--set={name}={value}' for name, value in TINY.items()]


@pytest.fixture
def scone(capsys):
    def call(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return out if status == 0 else err

    return call


def test_help_needs_no_torch():
    command = [
        sys.executable,
        '-X',
        'importtime',
        '-m',
        'torch_geometric_scone',
        'train',
        '--help',
    ]
    result = subprocess.run(
        command, capture_output=True, text=True, check=True
    )
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert '--minutes' in result.stdout
    assert 'argparse' in imported and not imported & {'torch', 'numpy'}


def test_from_triples_to_metrics(scone, tmp_path):
    data = write_triples(
        tmp_path / 'ring.tsv', ring_triples() + ring_triples()[:2]
    )
    summary = json.loads(scone('inspect', data, '--json'))
    assert [summary[k] for k in ('entities', 'relations', 'triples')] == [
        40,
        2,
        400,
    ]
    assert 'repeated facts: 2' in scone('inspect', data)

    folder, run = tmp_path / 'benchmark', tmp_path / 'run'
    counts = json.loads(
        scone(
            'sample', data, '--out', folder, '--held-out-queries', 5, '--json'
        )
    )
    assert counts['test']['2i'] == 5
    assert json.loads(scone('inspect', folder, '--json'))['triples'] == 400

    assert scone('train', folder, '--out', run, '--steps', 3, *SMALL) == ''
    scone('train', folder, '--out', run, '--steps', 5, '--resume')
    metrics = json.loads(scone('evaluate', run, '--split', 'valid', '--json'))
    assert list(metrics['2i']) == [
        'mrr',
        'hits@1',
        'hits@3',
        'hits@10',
        'queries',
        'origin',
    ]
    assert (metrics['2i']['queries'], metrics['avg_p']['origin']) == (
        5,
        'read',
    )
    assert '2u-DM' in scone('evaluate', run, '--de-morgan')

    moved = folder.rename(tmp_path / 'moved')
    assert '--data' in scone('evaluate', run, status=1)
    assert 'avg_p' in scone('evaluate', run, '--data', moved)
    assert 'were sampled' in scone('evaluate', run, '--data', data)


def test_queries_read_all_facts_and_evaluation_the_training_ones(
    scone, ring_file, tmp_path, monkeypatch
):
    scone('train', ring_file, '--out', tmp_path, '--steps', 2, *SMALL)
    graph = load_run(tmp_path).graph
    head, relation, tail = graph.facts['test'][0]
    sparql = graph.to_sparql(
        graph.objects(graph.entities[head], graph.relations[relation // 2])
    )
    answers = json.loads(
        scone('query', tmp_path, sparql, '--json', '--explain')
    )
    assert [answer['known'] for answer in answers] == [True] * 5 + [False] * 5
    assert graph.entities[tail] in [answer['entity'] for answer in answers[:5]]
    assert answers[-1]['explanation'][0]['status'] == 'predicted'

    monkeypatch.setattr(sys, 'stdin', io.StringIO(sparql))
    assert (
        scone('query', tmp_path, '-', '--reasoner=exact').count('known') == 5
    )
    for reasoner in ('exact', 'graph'):
        options = [f'--reasoner={reasoner}', '--max-queries=5', '--json']
        metrics = json.loads(scone('evaluate', tmp_path, *options))
        assert metrics['1p']['hits@1'] < 0.9

    for picture in ('curves', 'shapes', 'tree', 'cones'):
        out = tmp_path / f'{picture}.png'
        scone('plot', tmp_path, picture, sparql, '--out', out)
        assert out.read_bytes().startswith(b'\x89PNG')


def test_names_stay_text_in_a_terminal(scone, tmp_path):
    odd = '\x1b[2J\n'
    triples = [(name, odd, 'x') for name in AWKWARD_NAMES] + [('x', 'r', odd)]
    graph = KnowledgeGraph.from_triples(triples)
    graph.labels = {odd: '\x9b2J\u202e'}
    train(graph, tmp_path, steps=1, **TINY)
    sparql = graph.to_sparql(graph.subjects(odd) & ~graph.subjects('r', odd))
    command = ['query', tmp_path, sparql, '--reasoner=exact', '--explain']
    lines = scone(*command).splitlines()
    assert len(lines) == 3 * len(AWKWARD_NAMES)
    assert all(line.isprintable() for line in lines)
    answers = json.loads(scone(*command, '--json'))
    assert {answer['entity'] for answer in answers} == set(AWKWARD_NAMES)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('inspect nowhere', 'not a file, a folder, or one of'),
        ('inspect \x1b[2J', r'\x1b[2J is not a file'),
        ('inspect .', 'no train.txt'),
        ('inspect DATA --labels nowhere', 'nowhere: No such file'),
        ('evaluate .', 'not a run'),
        (
            'train DATA --out run --device cuda:99',
            "'cuda:99' is not available",
        ),
        ('train DATA --out run --device gpu', 'not a device'),
        ('train DATA --out run --minutes -1', 'must be positive'),
        ('train DATA --out run --set hidden_channels=0', 'must be positive'),
        ('train DATA --out run --set branches=3', 'branch'),
        ('train DATA --out run --set size=3', 'no setting'),
        ('import-checkpoint . --data DATA --out run', 'config.json'),
    ],
)
def test_mistakes_get_one_line(
    scone, ring_file, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    words = [
        ring_file if word == 'DATA' else word for word in arguments.split()
    ]
    (line,) = scone(*words, status=1).splitlines()
    assert line.startswith('scone: error: ') and message in line
    assert not list(tmp_path.iterdir())
