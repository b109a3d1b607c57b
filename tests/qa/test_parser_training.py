"""What a user can teach the parser, and what training keeps."""

import json
import math
import random
import shutil
import warnings

import pytest
import torch
import towns
from encoders import tiny_encoder
from helpers import REPOSITORY
from sentence_transformers import SentenceTransformer
from towns import FOUNDED, LANDS, POPULATION, TOWNS, towns_in

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.graph import KnowledgeGraph
from torch_geometric_scone.qa import _retriever_stages
from torch_geometric_scone.qa.parser import ParserTrainer
from torch_geometric_scone.qa.text import TextEncoder

LAND = LANDS[-1]
NONSENSE = 'Which is the largest town in {} by snorp?'


@pytest.fixture(scope='module')
def run(parsing):
    return parsing(towns.graph()).run


def sure(answerer, question):
    """The stated answers, or nothing if they come with a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        answers = answerer.ask(question, 50, reasoner='exact')
    return None if answers.attrs['warnings'] else set(answers['x'])


def newest(land):
    return towns_in(land, FOUNDED)[-1]


def examples():
    return [qa.Question(NONSENSE.format(x), (newest(x),)) for x in LANDS[:-1]]


def test_words_examples_and_sparql_each_teach_a_word(run):
    question = NONSENSE.format(LAND)
    assert sure(qa.load(run), question) is None
    arguments = ['--words', 'founded=snorp,glim', '--name', 'taught']
    assert main(['qa', 'train', str(run.folder), *arguments]) == 0
    assert sure(qa.load(run, 'taught'), question) == {newest(LAND)}
    query = 'SELECT ?x {{ ?x :located_in :{} ; :founded ?d }} '
    query += 'ORDER BY DESC(?d) LIMIT 1'
    with_sparql = [
        qa.Question(NONSENSE.format(x), sparql=query.format(x))
        for x in LANDS[:-1]
    ]
    for given in (examples(), with_sparql):
        qa.train(run, given, name='taught')
        assert sure(qa.load(run, 'taught'), question) == {newest(LAND)}


def test_chains_of_unknown_nouns_are_learned(parsing):
    rng, people = random.Random(0), [f'person{at}' for at in range(60)]
    words = {'mentor': 'guide', 'rival': 'foe', 'heir': 'successor'}
    links = {name: rng.sample(people, len(people)) for name in words}
    facts = [
        (head, name, tail)
        for name, tails in links.items()
        for head, tail in zip(people, tails, strict=True)
    ]

    def question(person):
        chain, answer = rng.choices(list(words), k=2), person
        for name in chain:
            answer = links[name][people.index(answer)]
        nouns = ''.join(f"'s {words[name]}" for name in chain)
        return qa.Question(f'Who is {person}{nouns}?', (answer,))

    questions = [*map(question, people)]
    graph = KnowledgeGraph.from_triples(facts)
    answerer = parsing(graph, questions[:45], steps=90)
    assert qa.evaluate(answerer, questions[45:])['exact'] >= 0.8


def test_an_adjectives_limit_is_learned(run):
    def major(land):
        return {town for town in towns_in(land) if POPULATION[town] > 50_000}

    given = [
        qa.Question(f'List the major towns in {x}', tuple(major(x)))
        for x in LANDS
        if major(x)
    ]
    qa.train(run, given, name='taught')
    found = sure(qa.load(run, 'taught'), 'Which major towns are there?')
    assert found == {town for town in TOWNS if POPULATION[town] > 50_000}


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'words': {'fonded': 'x'}}, 'fonded'),
        ({'words': {'Ashwick': 'x'}}, 'is no relation'),
        ({'words': {'founded': ['']}}, 'texts of 1 to'),
        ({'words': {'founded': 'x'}, 'beam': 2}, 'Only the parser'),
        ({'questions': [qa.Question('List the towns', ('x',))]}, 'about this'),
        (
            {'questions': [qa.Question('Who?', sparql='SELECT')]},
            "'Who\\?' failed",
        ),
    ],
)
def test_mistakes_are_named(run, options, message):
    with pytest.raises(ValueError, match=message):
        qa.train(run, name='refused', **options)
    assert not (run.folder / 'qa/refused.safetensors').exists()


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'beam': 2}, "The parser has no setting 'beam'"),
        ({'reasoners': 'nsm'}, "needs a 'retriever'"),
        ({'reasoners': ['graph', 'oracle']}, "'reasoners' must be 'graph', "),
        ({'reasoners': []}, "'reasoners' must have at least 1"),
        ({'retriever': 'paths', 'gap_cost': math.nan}, "'gap_cost' must be"),
        ({'steps': True}, "'steps' must be a valid integer"),
    ],
)
def test_settings_refuse_what_does_not_fit(changes, message):
    with pytest.raises(ValueError, match=message):
        qa.Settings(**changes)


@pytest.mark.parametrize(
    ('changes', 'retriever'),
    [
        ({'reasoners': 'exact', 'steps': 3}, None),
        ({'reasoners': ['nsm', 'graftnet']}, 'paths'),
        ({'gap_cost': math.inf}, 'paths'),
        ({'retriever': 'none', 'reasoners': 'embedkgqa'}, 'none'),
    ],
)
def test_training_takes_paths_where_it_needs_a_retriever(changes, retriever):
    assert qa.Settings.of(**changes).retriever == retriever


def test_ctrl_c_keeps_what_the_parser_has_read(run, monkeypatch):
    def read(trainer, at):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        original(trainer, at)

    original, allowed = ParserTrainer._read, iter(range(20))
    monkeypatch.setattr(ParserTrainer, '_read', read)
    with pytest.raises(KeyboardInterrupt):
        qa.train(run, examples(), name='stopped')
    answerer = qa.load(run, 'stopped')
    assert sure(answerer, NONSENSE.format(LAND)) == {newest(LAND)}


def test_a_retriever_that_did_not_train_says_so(run, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    options = {
        'retriever': 'paths',
        'encoder': tiny_encoder(tmp_path),
        'name': 'short',
    }
    question = f'Which towns are in {LAND}?'
    qa.train(run, minutes=0, **options)
    with pytest.warns(UserWarning, match='too small to train the retriever'):
        qa.load(run, 'short').ask(question)
    monkeypatch.setattr(_retriever_stages, 'fit_module', stop)
    with pytest.raises(KeyboardInterrupt):
        qa.train(run, steps=9, **options)
    with pytest.warns(UserWarning, match='stopped before its end'):
        qa.load(run, 'short').ask(question)


def test_no_score_on_generated_questions_is_reported(run, tmp_path, capsys):
    qa.train(
        run,
        steps=6,
        retriever='paths',
        encoder=tiny_encoder(tmp_path),
        name='own',
    )
    qa.train(run, examples(), minutes=0, name='own')
    notices = capsys.readouterr().err
    assert 'Hits@1' not in notices and 'too small to learn' in notices


def test_the_parser_follows_an_update(run, tmp_path):
    answerer = qa.load(shutil.copytree(run.folder, tmp_path / 'run'))
    answerer.run.update(
        [('Newhaven', 'twinned_with', 'Ashwick'), ('Newhaven', 'type', 'town')]
    )
    for each in (answerer, qa.load(answerer.run.folder)):
        assert sure(each, 'Which town is Newhaven twinned with?') == {
            'Ashwick'
        }


def test_the_encoders_revision_prompt_and_layers_are_kept(run, tmp_path):
    assert len(qa.load(run)._encoder.revision) == 40
    qa.train(run, encoder=tiny_encoder(tmp_path, 'cls'), name='first')
    encoder = TextEncoder.described(
        **qa.load(run, 'first')._encoder.description()
    )
    weights = qa.load(run, 'first')._encoder.state_dict()
    encoder.load_state_dict(weights)
    expected = SentenceTransformer(str(tmp_path), device='cpu').encode_query(
        ['two words'], convert_to_tensor=True, normalize_embeddings=True
    )
    assert torch.allclose(encoder(['two words']), expected, atol=1e-5)


def test_an_answerer_of_format_1_gives_what_it_gave():
    fixtures = REPOSITORY / 'tests/fixtures/format-1'
    answerer = qa.load(fixtures / 'complex')
    assert answerer.settings.retriever == 'paths'
    for question, reasoner, entities in json.loads(
        (fixtures / 'questions.json').read_text()
    ):
        assert (
            list(answerer.ask(question, 3, reasoner=reasoner)['x']) == entities
        )
