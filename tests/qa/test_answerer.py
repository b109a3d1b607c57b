"""Trains and asks with the real default encoder."""

import json
import shutil

import films
import pytest
import torch
from helpers import devices

from torch_geometric_scone import _extras, plot, qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.qa._storage import FORMAT_VERSION
from torch_geometric_scone.qa.text import _encoder
from torch_geometric_scone.runs import (
    read_notes,
    read_tensors,
    write_tensors,
)
from torch_geometric_scone.training import train

NETWORKS = ['nsm', 'graftnet', 'embedkgqa']
SEEN = films.questions(films.FILMS[2:28])
UNSEEN = films.questions(films.FILMS[28:35], [])


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp('films')
    options = {'hidden_channels': 16, 'batch_size': 64, 'precision': 'fp32'}
    return train(films.graph(), folder, model='complex', steps=300, **options)


@pytest.fixture(scope='module')
def trained(run):
    return qa.train(
        run,
        SEEN,
        documents=films.PASSAGES,
        reasoners=['graph', *NETWORKS],
        steps=250,
        reasoner_lr=0.01,
    )


@pytest.fixture(scope='module')
def answerer(trained):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(_encoder.TextEncoder, 'download')
        return qa.load(trained.run.folder)


@pytest.fixture
def scone(capsys, trained):
    def call(command, *arguments, status=0):
        capsys.readouterr()
        words = [*command.split(), trained.run.folder, *arguments]
        assert main(list(map(str, words))) == status
        return capsys.readouterr()

    return call


def write(path, questions):
    keys = ('question', 'answers', 'topics')
    lines = [json.dumps(dict(zip(keys, q, strict=False))) for q in questions]
    path.write_text('\n'.join(lines))
    return path


@pytest.mark.parametrize('reasoner', ['graph', 'exact', *NETWORKS])
def test_every_reasoner_answers_about_unseen_topics(
    trained, answerer, reasoner
):
    metrics = qa.evaluate(answerer, UNSEEN, reasoner=reasoner)
    assert metrics['hits@1'] >= (0.7 if reasoner in NETWORKS else 0.95)
    assert metrics == qa.evaluate(trained, UNSEEN, reasoner=reasoner)
    first = answerer.ask(
        'Who acts in Iron Comet?', 1, reasoner=reasoner, explain=True
    )
    (step,) = first['explanation'][0]
    assert (step['head'], step['tail']) == ('Iron Comet', first['x'][0])


def test_the_sparql_gives_the_same_answers(answerer):
    answers = answerer.ask('which films share a director with papr comet')
    assert answers.attrs['topics'] == [
        {'mention': 'papr comet', 'entity': 'Paper Comet'}
    ]
    exact = answerer.run.query(answers.attrs['sparql'], reasoner='exact')
    assert set(answers['x'][answers['known']]) == set(exact['x'])
    assert len(exact) == answers.attrs['num_known'] == 2
    assert answers['score'].is_monotonic_decreasing and len(answers) > 2
    assert answers['score'].min() >= 0.01
    assert (
        len(answerer.ask('which films share a director with papr comet', 10))
        == 10
    )


def test_a_missing_fact_is_predicted(answerer):
    question = f'What genre is {films.FILMS[35]}?'
    best = answerer.ask(question, explain=True).iloc[0]
    assert (best['x'], best['known']) == (films.MISSING[-1][2], False)
    assert [step['status'] for step in best['explanation']] == ['predicted']
    assert len(answerer.ask(question, reasoner='exact')) == 0


def test_passages_are_evidence_and_are_quoted(answerer):
    film, _, director = films.MISSING[0]
    best = answerer.ask(f'Who directed {film}?', explain=True).iloc[0]
    assert (best['x'], best['known']) == (director, False)
    (step,) = best['explanation']
    assert (step['status'], step['passage']) == (
        'quoted',
        films.PASSAGES[0].text,
    )
    assert director not in set(
        answerer.ask(f'Who acts in {film}?', reasoner='exact')['x']
    )
    assert list(answerer.ask('What did Zora Pell direct?')['x']) == [
        'Iron Tide'
    ]


def test_the_answerer_follows_an_update(trained, tmp_path):
    folder = shutil.copytree(trained.run.folder, tmp_path / 'run')
    facts = [
        ('Glass Meadow', 'directed_by', 'Ivo Renn'),
        ('Glass Meadow', 'filmed_in', 'Lisbon'),
        ('Amber Bridge', 'starring', 'Zora Pell'),
    ]
    live = qa.load(folder)
    for added in (facts[:2], facts[2:], []):
        live.run.update(added)
        answerer = live if added else qa.load(folder)
        for reasoner in ('graph', 'nsm'):
            best = answerer.ask(
                'Who directed Glass Meadow?', reasoner=reasoner
            )
            assert best['x'][0] == 'Ivo Renn'
        answers = answerer.ask('What did Zora Pell direct?', 1)
        assert list(answers['x']) == ['Iron Tide']
        read = answerer._retrieval  # Only a passage named Zora Pell at first.
        ids = [mention.entities[0] for mention in read.corpus.mentions[-1]]
        names = {read.graph.entities[i] for i in ids}
        assert names == {'Zora Pell', 'Iron Tide'}
        assert read.graph.entities.count('Zora Pell') == 1


def test_a_relation_that_does_not_fit_the_topic_is_warned_of(answerer):
    with pytest.warns(UserWarning, match="'directed_by', which does not fit"):
        answerer.ask(f'What did {films.ACTORS[0]} direct?')
    for question in UNSEEN:
        assert answerer.ask(question.text).attrs['warnings'] == []


def test_failures_are_misses(answerer, capsys):
    right = qa.Question('Who directed Iron Comet?', (films.DIRECTORS[26 % 9],))
    questions = [
        right,
        right._replace(answers=(*right.answers, 'Nobody')),
        right._replace(text=''),
        right._replace(text='Who directed Xyzzy?'),
        right._replace(answers=()),
    ]
    assert qa.evaluate(answerer, questions) == {
        'hits@1': 2 / 4,
        'f1': pytest.approx((1 + 2 / 3) / 4),
        'exact': 1 / 5,
        'declined': 2 / 5,
        'wrong': 2 / 5,
        'doubted': 0,
        'questions': 4,
        'failures': 2,
        'without_answers': 1,
    }
    notices = capsys.readouterr().err
    assert notices.count('counts as a miss') == 2 and "'Nobody'" in notices


def test_commands(scone, tmp_path):
    question = 'Who directed amber tide?'
    out, err = scone('ask', question, '--top=1', '--explain')
    assert films.PASSAGES[0].text in out
    assert 'Topic: Amber Tide (from "amber tide")' in err and 'SELECT' in err
    (row,) = json.loads(scone('ask', question, '--top=1', '--json').out)
    assert row['x'] == films.DIRECTORS[0] and 'SELECT' in row['sparql']

    file = write(tmp_path / 'test.jsonl', UNSEEN)
    metrics = json.loads(
        scone('qa evaluate', '--questions', file, '--json').out
    )
    assert metrics['questions'] == len(UNSEEN)
    scone('qa coverage', '--questions', file, '--out', tmp_path / 'c.png')
    assert (tmp_path / 'c.png').read_bytes().startswith(b'\x89PNG')


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['ask', ''], 'is empty'),
        (['ask', 'Who directed Xyzzy?'], 'names no entity'),
        (['ask', 'Iron Tide', '--name=other'], 'only default'),
        (['ask', 'Iron Tide', '--name=../model'], 'A name has'),
        (['qa train', '--retriever=pagerank'], 'nsm, graftnet, embedkgqa'),
        (['qa train', '--set=beam=0'], "'beam' must be at least 1"),
        (['qa train', '--set=run=a'], "no setting 'run'"),
        (['qa train', '--minutes=1', '--steps=1'], 'not both'),
        (['qa train', '--encoder=./not/a/model'], 'could not be loaded'),
    ],
)
def test_mistakes_get_one_message(scone, arguments, message):
    assert message in scone(*arguments, status=1).err.splitlines()[-1]


def test_coverage_beats_pageranks_and_is_plotted(answerer):
    table = qa.coverage(answerer, UNSEEN, beams=[1], sizes=[1, 5, 500])
    paths, alone, few, everything = table.to_dict('records')
    assert (
        paths['nodes'] < few['nodes'] and paths['coverage'] > few['coverage']
    )
    assert (alone['coverage'], everything['coverage']) == (0, 1)
    line = plot.coverage_by_size(table).axes[0].lines[1]
    assert line.get_xydata()[-1].tolist() == [everything['nodes'], 100]


def test_without_questions(run):
    answerer = qa.train(run, name='own', steps=60, max_hops=2)
    plain = [q for q in UNSEEN if q.text.startswith(('Who dir', 'What genre'))]
    assert qa.evaluate(answerer, plain)['hits@1'] >= 0.9


@pytest.mark.parametrize('device', devices())
@pytest.mark.parametrize(
    'options',
    [
        {'retriever': 'pagerank', 'reasoners': NETWORKS, 'pagerank_nodes': 20},
        {'retriever': 'none', 'reasoners': 'embedkgqa'},
        {'reasoners': 'nsm', 'pretraining': True, 'end_to_end': True},
        {'scoring': 'sigmoid', 'end_to_end': True},
    ],
)
def test_a_seed_repeats_and_nothing_is_lost(run, tmp_path, options, device):
    folder = shutil.copytree(
        run.folder, tmp_path / 'run', ignore=lambda *_: ['qa']
    )
    for _ in range(2):
        qa.train(folder, SEEN[:40], steps=6, device=device, **options)
    first, second = (
        qa.load(folder, name).ask('Who acts in Iron Comet?')
        for name in ('default.previous', 'default')
    )
    assert len(first) > 0
    scores = [
        list(t.get('score', t.get('probability'))) for t in (first, second)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_damaged_newer_and_foreign_files_are_refused(trained, tmp_path):
    folder = shutil.copytree(trained.run.folder, tmp_path / 'run')
    path = folder / 'qa/default.safetensors'
    notes, tensors = read_notes(path), {'description': torch.zeros(1).byte()}
    assert 'description' in read_tensors(path)
    for change, message in [
        ({'format': FORMAT_VERSION + 1}, 'upgrade'),
        ({'graph': 'other'}, 'another graph'),
        ({}, 'damaged'),
    ]:
        write_tensors(path, tensors, notes | change)
        with pytest.raises(ValueError, match=message):
            qa.load(folder)


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(_extras, 'find_spec', lambda _: None)
    with pytest.raises(
        ModuleNotFoundError, match='pip install sentence-transformers'
    ):
        qa.train(run, name='none')
