import io
import json
import subprocess
import sys
from unittest.mock import Mock

import pytest
from helpers import AWKWARD_NAMES, TINY, ring_triples, write_triples

from torch_geometric_scone import KnowledgeGraph, training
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
    code = """
import sys, typer
from torch_geometric_scone import cli

commands = typer.main.get_command(cli._app).commands
names = ['', *commands, *(f'qa {name}' for name in commands['qa'].commands)]
for name in names:
    assert cli.main([*name.split(), '--help']) == 0
assert not sys.modules.keys() & {'torch', 'numpy', 'rich'}
"""
    result = subprocess.run(
        [sys.executable, '-c', code], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('Usage: scone') == 23
    assert '--minutes' in result.stdout and 'completion ' not in result.stdout


def test_only_questions_import_qa(ring_file):
    command = [sys.executable, '-X', 'importtime', '-m']
    command += ['torch_geometric_scone', 'inspect', ring_file]
    result = subprocess.run(
        command, capture_output=True, text=True, check=True
    )
    assert 'torch_geometric_scone.datasets' in result.stderr
    assert 'torch_geometric_scone.qa' not in result.stderr


@pytest.mark.parametrize(
    ('words', 'expected'),
    [
        ('DATA --seeds 3 4 --json', {'seeds': [3, 4]}),
        ('--seeds=3 DATA', {'seeds': [3]}),
        ('DATA --seeds 3 --seeds 4 5', {'seeds': [4, 5]}),
        ('--shapes 1p 2i -- DATA', {'shapes': ['1p', '2i']}),
        ('--set a=1 --set b=x DATA', {'a': 1, 'b': 'x', 'seeds': [0, 1, 2]}),
        ('DATA --minutes -1 --separator -', {'minutes': -1, 'separator': '-'}),
    ],
)
def test_flags_take_their_values(scone, monkeypatch, words, expected):
    given = {}
    monkeypatch.setattr(training, 'compare', given.update)
    monkeypatch.setattr(training, 'format_comparison', str)
    scone('compare', '--out', 'folder', *words.split())
    assert given.items() >= {'data': 'DATA', **expected}.items()


def test_a_repeated_flag_gathers_files(scone, monkeypatch):
    edits = []
    monkeypatch.setattr(
        training, 'update_folder', lambda _, given, *rest: edits.extend(given)
    )
    words = 'update run --add a b --remove c --add d'
    scone(*words.split(), '-e f')
    assert edits[:2] == [['a', 'b', 'd', '-e f'], ['c']]


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ('train DATA', "Missing option '--out'"),
        ('train DATA --out --resume', "'--out' requires an argument"),
        ('train DATA --out run --min 1', 'No such option'),
        ('train DATA --out run --steps -1', 'expected a whole number'),
        ('train DATA --out run --set [b]x[/b]', "NAME=VALUE, not '[b]x[/b]'"),
        ('compare DATA --out run --tables psi tau', "'tau' is not one of"),
        ('export run', 'either --out or --rdf'),
        ('export run --out a --rdf b', 'either --out or --rdf'),
        ('query run - --predicted 1 --min-probability 1', 'takes no'),
    ],
)
def test_wrong_usage_has_status_2(scone, words, message):
    assert message in scone(*words.split(), status=2).splitlines()[-1]


@pytest.mark.parametrize(
    ('error', 'status'), [(KeyboardInterrupt, 130), (BrokenPipeError, 141)]
)
def test_an_interruption_is_quiet(scone, monkeypatch, error, status):
    monkeypatch.setattr(training, 'train', Mock(side_effect=error))
    assert scone('train', 'DATA', '--out', 'run', status=status) == ''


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
        'split',
    ]
    assert (metrics['2i']['queries'], metrics['mean_p']['origin']) == (
        5,
        'read',
    )
    assert '2u-DM' in scone('evaluate', run, '--de-morgan')

    moved = folder.rename(tmp_path / 'moved')
    assert '--data' in scone('evaluate', run, status=1)
    assert 'mean_p' in scone('evaluate', run, '--data', moved)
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
        scone(
            'query', tmp_path, sparql, '--json', '--explain', '--predicted=5'
        )
    )
    assert [answer['known'] for answer in answers] == [True] * 5 + [False] * 5
    assert graph.entities[tail] in [answer['x'] for answer in answers[:5]]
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
    assert len(lines) == 1 + 3 * len(AWKWARD_NAMES)
    assert all(line.isprintable() for line in lines)
    answers = json.loads(scone(*command, '--json'))
    assert {answer['x'] for answer in answers} == set(AWKWARD_NAMES)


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
