"""What the releases stored opens, answers and resumes.

Each folder in ``fixtures`` was written by a release, with the answers that it
gave: ``format-1`` by c8176a1 and ``format-2`` by 0c63b2e, whose grids have
format 1. Only the paths of
the data in ``run.json`` were made relative.
"""

import json
import shutil

import pytest
import torch
from helpers import (
    REPOSITORY,
    TINY,
    assert_same_run,
    named_facts,
    named_values,
    write_files,
)
from safetensors.torch import load_file

from torch_geometric_scone import Query, qa
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.models import ArConE
from torch_geometric_scone.qa.parser import Knowledge
from torch_geometric_scone.runs import (
    current,
    read_notes,
    upgraded_answerer,
    write_tensors,
)
from torch_geometric_scone.training import compare, load_run, train

FIXTURES = REPOSITORY / 'tests/fixtures'
DATA = {
    'format-1': REPOSITORY / 'datasets/samples/triples',
    'format-2': FIXTURES / 'format-2/moons.ttl',
}
FORMAT_1 = ['format-1/scone', 'format-1/complex']
FORMAT_2 = ['format-2/default', 'format-2/updated']


def scores_in(table):
    """Each entity of a table of answers with its score, in order."""
    entity = 'entity' if 'entity' in table else table.columns[0]
    score = 'probability' if 'probability' in table else 'score'
    return dict(zip(table[entity], table[score], strict=True))


def recorded(stored, name):
    return json.loads((FIXTURES / stored).with_name(name).read_text())


def data_of(stored):
    return DATA[stored.partition('/')[0]]


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(FIXTURES / stored, tmp_path / 'run')


@pytest.mark.parametrize('stored', FORMAT_1 + FORMAT_2)
def test_a_run_answers_as_it_did(stored):
    answers = recorded(stored, 'answers.json')
    expected = answers[stored.partition('/')[2]]
    run = load_run(FIXTURES / stored)
    found = scores_in(run.query(answers['query'], len(expected)))
    # A table may leave out what is less likely than 1%.
    assert {x for x, p in expected.items() if p >= 0.01} <= found.keys()
    assert found == pytest.approx({x: expected[x] for x in found}, rel=1e-3)


@pytest.mark.parametrize('stored', FORMAT_2)
def test_format_2_keeps_all_of_its_parts(stored):
    run, read = load_run(FIXTURES / stored), load_graph(data_of(stored))
    assert run.predictor is not None and run.calibration is not None
    assert named_facts(run.graph) >= named_facts(read)
    assert named_values(run.graph) == named_values(read)
    assert run.graph.labels == read.labels
    assert run.graph.prefixes == read.prefixes
    assert run.graph.entity_iri('io') == 'http://example.org/%69o'
    assert run.graph.is_split_by_pair and not run.graph.lacks_spellings


@pytest.mark.parametrize('stored', FORMAT_1 + FORMAT_2)
def test_a_run_trains_on_with_its_moments(stored, folder):
    path = current(folder) / 'state.safetensors'
    before = load_file(path)
    steps = int(before['schedule'][0]) + 1
    train(data_of(stored), folder, resume=True, steps=steps)
    after = load_file(path)
    assert after.keys() == before.keys() and after['schedule'][0] == steps
    moments = [key for key in before if key.endswith(('/sum', '/exp_avg_sq'))]
    assert moments
    for key in moments:  # One update takes a thousandth off, at the most.
        assert (after[key] >= 0.998 * before[key]).all()


@pytest.mark.parametrize('stored', FORMAT_1 + FORMAT_2)
def test_a_run_is_updated(folder):
    run, fact = load_run(folder), ('x', 'orbits', 'mars')
    before = run.graph
    run.update(add=[fact])
    assert named_facts(run.graph) == named_facts(before) | {fact}
    assert run.graph.labels == before.labels
    assert run.graph.attributes == before.attributes


@pytest.mark.parametrize('stored', FORMAT_1)
def test_format_1_gets_a_predictor_by_resuming(stored, folder):
    run = load_run(folder)
    with pytest.raises(ValueError, match='predictor_share=0.5'):
        run.complete()
    resumed = train(data_of(stored), folder, resume=True, predictor_share=0.5)
    torch.testing.assert_close(
        resumed.model.state_dict(), run.model.state_dict()
    )
    with pytest.warns(UserWarning, match='rough guesses'):
        assert len(resumed.complete()) == 20


@pytest.mark.parametrize('stored', ['format-1/complex'])
def test_format_1_gets_its_text_and_spellings_back(folder, tmp_path):
    names = json.loads((folder / 'names.json').read_text())
    names['namespaces'] = ['http://e.org/'] * 2
    (folder / 'names.json').write_text(json.dumps(names))
    text = '<http://e.org/%65arth> <http://e.org/radius_km> 6371.00, "big" .'
    run = load_run(folder)
    run.update(write_files(tmp_path, {'a.ttl': text}) / 'a.ttl')
    assert run.graph.entities == names['entities']
    assert run.graph.entity_iri('earth') == 'http://e.org/%65arth'
    assert {
        row[2] for row in named_values(run.graph) if row[0] == 'earth'
    } == {'6371.00', 'big'}
    assert len(run.update(tmp_path / 'a.ttl')) == 0


def test_sparse_adam_resumes_from_a_step_as_format_1_wrote_it(tmp_path):
    data, marked, unmarked = DATA['format-1'], tmp_path / 'a', tmp_path / 'b'
    train(data, marked, **TINY, sparse=True, steps=3, device='cpu')
    path = shutil.copytree(marked, unmarked) / 'state.safetensors'
    state = load_file(path)
    renamed = {key.removesuffix('.number'): x for key, x in state.items()}
    assert renamed.keys() != state.keys()
    write_tensors(path, renamed, read_notes(path))
    for folder in (marked, unmarked):
        train(data, folder, resume=True, steps=6, device='cpu')
    assert_same_run(marked, unmarked)


@pytest.mark.parametrize(
    ('stored', 'name', 'file'),
    [
        ('format-1/complex', 'default', 'questions.json'),
        ('format-2/default', 'default', 'questions.json'),
        ('format-2/default', 'retriever', 'retriever-questions.json'),
    ],
)
def test_an_answerer_gives_what_it_gave(stored, name, file):
    answerer = qa.load(FIXTURES / stored, name)
    replies = recorded(stored, file)
    for question, reasoner, entities in replies:
        table = answerer.ask(question, 3, reasoner=reasoner)
        assert list(scores_in(table))[:3] == entities


@pytest.mark.parametrize('is_incomplete', [False, True])
def test_a_parser_still_knows_that_its_graph_is_incomplete(is_incomplete):
    shifts = {
        'no answer False': 3.87 if is_incomplete else -0.2,
        'entity lacks step': 1.629,
        '@means\tcircle\torbits': 2.0,
    }
    stored = {'settings': {'parser': True}, 'knowledge': {'shifts': shifts}}
    knowledge = Knowledge(**upgraded_answerer(stored)['knowledge'])
    assert knowledge.is_incomplete == is_incomplete
    assert ('entity lacks step' in knowledge.shifts) != is_incomplete
    assert knowledge.shifts['@means\tcircle\torbits'] == 2


@pytest.mark.parametrize('stored', ['format-2/default'])
@pytest.mark.parametrize('name', ['default', 'retriever'])
def test_an_answerer_follows_an_update(folder, name):
    load_run(folder).update(add=[('amalthea', 'orbits', 'jupiter')])
    table = qa.load(folder, name).ask('What orbits Jupiter?', reasoner='exact')
    assert scores_in(table).keys() == {'amalthea', 'callisto', 'europa', 'io'}


@pytest.mark.parametrize('stored', ['format-2/variant'])
def test_the_variant_that_was_called_scone_is_arcone(folder):
    run = load_run(folder)
    assert type(run.model) is ArConE
    query = Query.anchor(0).project(0) & ~Query.anchor(1).project(1)
    expected = torch.tensor(json.loads((folder / 'scores.json').read_text()))
    torch.testing.assert_close(
        run.model(query)[0], expected, atol=1e-3, rtol=1e-4
    )
    spelled = {'model': 'scone', 'rule': 'circular', 'steps': 4}
    resumed = train(DATA['format-1'], folder, resume=True, **spelled)
    assert type(resumed.model) is ArConE


@pytest.mark.parametrize('stored', ['format-2/grid'])
def test_a_grid_keeps_its_figures_and_its_splits(folder):
    data = REPOSITORY / 'datasets/samples/facts.tsv'
    old = json.loads((folder / 'gqe-seed-1/result.json').read_text())[
        'metrics'
    ]
    options = {'steps': 1, 'hidden_channels': 2, 'valid_queries': 1}
    result = compare(
        data, folder, models=['gqe', 'query2box'], seeds=[1], **options
    )
    metrics = result['models']['GQE'][0]['metrics']
    assert metrics['1p'] == old['1p'] | {'split': 'test'}
    # Its avg_p was of fewer than the nine shapes.
    assert 'avg_p' not in metrics
    assert metrics['mean_p']['mrr'] == pytest.approx(old['avg_p']['mrr'])
    graph = load_run(folder / 'query2box-seed-1').graph
    assert graph.fingerprint == load_graph(data, seed=1).fingerprint
