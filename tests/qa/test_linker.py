import pytest

from torch_geometric_scone import KnowledgeGraph
from torch_geometric_scone.qa import Question
from torch_geometric_scone.qa.retrieval import MentionFinder
from torch_geometric_scone.qa.retrieval._linked import resolve

NAMES = [
    'Jaws',
    'Jaws 2',
    'jaws',
    'It',
    'Shane',
    'director',
    'Amélie',
    'Steven_Spielberg',
    'The Rock',
    'South Africa',
    'Italy',
    'Kansas',
    'Kansas City',
    'red (river)',
    '東京',
    '/m/01',
    'http://example.org/Blade_Runner',
]


@pytest.fixture(scope='module')
def finder():
    graph = KnowledgeGraph.from_triples(
        (n, 'directedBy', 'hub') for n in NAMES
    )
    graph.labels = {'/m/01': 'Citizen Kane'}
    finder = MentionFinder(graph, dictionary={'shame', 'weather'})
    asked = resolve(finder, Question('the director of Shane', (), ('Shane',)))
    finder.learn_common_words([asked[:2]] * 2)
    return finder


def names(finder, question):
    return [
        finder.graph.entities[e] for e in resolve(finder, question).entities
    ]


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('Which films share a director with Jaws?', ['Jaws']),
        ('what is tagged jaws', ['jaws']),
        ('WHO DIRECTED JAWS 2', ['Jaws 2']),
        ("who is Jaws's director", ['Jaws']),
        ('who directed amelie', ['Amélie']),
        ('who directed Ame\u0301lie', ['Amélie']),
        ('films by stevn spielbreg', ['Steven_Spielberg']),
        ('Who directed Amelei?', ['Amélie']),
        ('Who directed It?', ['It']),
        ('Is it a shame about the rock?', ['The Rock']),
        ('from kansas city to Kansas', ['Kansas City', 'Kansas']),
        ('who made citizen kane and blade runner', [NAMES[-2], NAMES[-1]]),
        ('Italian and south african films', ['Italy', 'South Africa']),
        ('how long is the Red', ['red (river)']),
        ('東京はどこ', ['東京']),
        ('Is Shane about a [director]?', ['director']),
        ('who directed [citizen kaen]', ['/m/01']),
    ],
)
def test_finds_topics(finder, text, expected):
    assert names(finder, Question(text)) == expected


def test_given_topics_are_masked_where_the_text_names_them(finder):
    topics = ('kansas', 'Kansas City', 'Shane')
    asked = resolve(finder, Question('is kansas city in kansas', (), topics))
    assert asked.wordings == ['is X in Y', 'is Y in X', 'is Y in Y']


def test_an_answer_is_never_guessed(finder):
    asked = resolve(finder, Question('Jaws', ('amelie', 'Amelei', 'Shane')))
    assert (len(asked.answers), asked.num_answers) == (2, 3)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (' ?', 'is empty'),
        ('Jaws ' * 101, 'limit of 500 characters'),
        ('and Jaws ' * 9, 'limit of 8 topics'),
        ('What is the weather?', 'names no entity'),
        ('What did Spielberg make?', "no entity.*Nearest: 'Steven_Spielberg'"),
        ('Is Jaws by [Nobody]?', "not in the graph: 'Nobody'"),
    ],
)
def test_what_cannot_be_asked_says_why(finder, text, message):
    with pytest.raises(ValueError, match=message):
        resolve(finder, Question(text))
