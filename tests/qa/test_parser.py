"""Reads questions with the real default encoder, and no examples."""

import json
import warnings

import pytest
import towns
from helpers import REPOSITORY
from towns import AREA, FOUNDED, LAND_OF, LANDS, POPULATION, TOWNS, towns_in

from torch_geometric_scone import qa
from torch_geometric_scone._jobs import Limits
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.qa._expected import Expected
from torch_geometric_scone.qa.parser._executor import Executor
from torch_geometric_scone.qa.parser._sparql import sparql_of

QUESTIONS = REPOSITORY / 'datasets/questions'
FIRST, SECOND, THIRD, FOURTH = LANDS[:4]
BY_SIZE = sorted(TOWNS, key=POPULATION.get, reverse=True)
YEAR = FOUNDED['Ashwick'][:4]
RICH = {t for t in TOWNS if POPULATION[t] > 60_000}
RICH_IN = {land: len(RICH & {*towns_in(land)}) for land in LANDS}


@pytest.fixture(scope='module')
def answerer(parsing):
    return parsing(towns.graph())


def known(answerer, question):
    """The stated answers, which must come without a warning."""
    result, about = answerer.reply(qa.Question(question), reasoner='exact')
    assert about['warnings'] == []
    return set(last_cells(result, about['form']))


def last_cells(result, form):
    name = result.variables[0 if form in ('entities', 'table') else -1]
    return [row[name] for row in result.to_dict()['rows']]


@pytest.mark.parametrize(
    ('question', 'expected'),
    [
        (f'List the towns in {FIRST}', towns_in(FIRST)),
        (f'Which towns are not in {FIRST}?', set(TOWNS) - {*towns_in(FIRST)}),
        (f'towns in {FIRST} or {THIRD}', towns_in(FIRST) + towns_in(THIRD)),
        ('Which Arvanian towns are there?', towns_in('Arvania')),
        ('Which towns are in Belmroa?', towns_in('Belmora')),
        ('Which country is Ashwick in?', [LAND_OF['Ashwick']]),
        (f'Which countries border {SECOND}?', [FIRST, THIRD]),
        (f'Which countries border {SECOND} and {FOURTH}?', [THIRD]),
        (f'Which countries border {SECOND} but not {FOURTH}?', [FIRST]),
        (f'Which towns are in a country next to {FIRST}?', towns_in(SECOND)),
        (f'Which towns were founded in {YEAR}?', ['Ashwick']),
        (f'Which towns were founded in May {YEAR}?', ['Ashwick']),
        (f'Which town was founded on 17th May {YEAR}?', ['Ashwick']),
        (
            'Which towns were founded before 1300?',
            [t for t in TOWNS if FOUNDED[t] < '1300'],
        ),
        ('Which towns have over sixty thousand inhabitants?', RICH),
        ('Which towns have more people than 60k?', RICH),
        (
            'towns with a population between 10 and 20 thousand',
            [t for t in TOWNS if 10_000 <= POPULATION[t] <= 20_000],
        ),
        (f'Which towns are larger than {BY_SIZE[2]}?', BY_SIZE[:2]),
        (f'In {FIRST}, which town is the smallest?', towns_in(FIRST)[:1]),
        ('What are the three largest towns?', BY_SIZE[:3]),
        ('Which is the second largest town?', BY_SIZE[1:2]),
        ('Which country has the largest town?', [LAND_OF[BY_SIZE[0]]]),
        ('Which is the oldest town?', [min(FOUNDED, key=FOUNDED.get)]),
        (
            'Which country has the most towns with over 60,000 people?',
            [x for x in LANDS if RICH_IN[x] == max(RICH_IN.values())],
        ),
        (f'How many towns are in {FIRST}?', [5]),
        ("What is Ashwick's country's area?", [AREA[LAND_OF['Ashwick']]]),
        ('Which towns have over 900,000 inhabitants?', []),
        ('How many people live in Ashwick?', [POPULATION['Ashwick']]),
        (f'What is the area of {FIRST}?', [AREA[FIRST]]),
        ('When was Ashwick founded?', [FOUNDED['Ashwick']]),
        (
            f'What is the total population of the towns in {FIRST}?',
            [sum(map(POPULATION.get, towns_in(FIRST)))],
        ),
        ('What is the average area of a country?', [sum(AREA.values()) / 8]),
        (
            'towns with between 10 thousand and 20 thousand people',
            [t for t in TOWNS if 10_000 <= POPULATION[t] <= 20_000],
        ),
        ('Which towns have 60,000+ inhabitants?', RICH),
        (f'How many countries border both {FIRST} and {LANDS[-1]}?', [0]),
        (
            f'Which countries border neither {SECOND} nor {FOURTH}?',
            {*LANDS} - {FIRST, THIRD, LANDS[4]},
        ),
        (f'Is {BY_SIZE[0]} the largest town?', [True]),
        (f'Is {BY_SIZE[1]} the largest town?', [False]),
        (f'Is Ashwick in {LAND_OF["Ashwick"]}?', [True]),
        (f'Does {FIRST} border {THIRD}?', [False]),
    ],
)
def test_whole_questions(answerer, question, expected):
    assert known(answerer, question) == set(expected)


@pytest.mark.parametrize(
    ('question', 'word'),
    [
        (f'Which towns in {FIRST} have a cathedral?', 'cathedral'),
        ('Who is the mayor of Ashwick?', 'mayor'),
        (f'Which countries invaded {FIRST}?', 'invaded'),
        (f'Which countries border only {SECOND}?', 'only'),
        (f'Which towns used to be in {FIRST}?', 'used'),
        (f'Which towns are in {FIRST} or Xyzzy?', 'Xyzzy'),
        (f'Are all towns in {FIRST}?', 'all'),
        ('Which towns were founded today?', 'today'),
        ('Which towns have about 5000 inhabitants?', 'about'),
        (f'Which is the highest town in {FIRST}?', 'highest'),
        ('Which towns are north of Ashwick?', 'north'),
        ('Which towns have a population != 5?', '5'),
    ],
)
def test_a_word_that_is_not_understood_is_named(answerer, question, word):
    with pytest.warns(UserWarning, match=f"not answered.*'{word}'"):
        answers = answerer.ask(question)
    assert answers.empty and answers.attrs['declined']
    assert word in answers.attrs['warnings'][0]


def test_a_declined_reading_runs_by_its_number(answerer):
    question = f'Which towns in {FIRST} have a cathedral?'
    with pytest.warns(UserWarning, match="has nothing like 'cathedral'"):
        offered = answerer.ask(question).attrs['alternatives']
    for other in offered:
        table = answerer.ask(question, reading=other['number'])
        assert table.equals(answerer.run.query(other['sparql']))
    table = answerer.ask(question, reading=1, reasoner='exact')
    assert set(table['x']) == set(towns_in(FIRST))
    with pytest.raises(ValueError, match='has the readings 1 to'):
        answerer.ask(question, reading=9)


def test_a_no_has_the_probability_of_a_yes(answerer):
    table = answerer.ask(f'Is Ashwick in {SECOND}?')
    assert table.attrs['mode'] == 'probability'
    assert not table['answer'][0] and table['probability'][0] < 1


@pytest.mark.parametrize(
    ('question', 'message'),
    [
        ('Which is the largest town in Xyzzy?', 'names no entity'),
        ('How do I cook risotto?', 'The graph has'),
        ('?!', 'is empty'),
        ('towns ' * 100, 'limit of 500'),
        ('1 ' * 249, 'limit of 24 numbers'),
        ('Where is [Xyzzy]?', 'not in the graph'),
    ],
)
def test_what_is_not_about_the_graph_is_refused(answerer, question, message):
    with pytest.raises(ValueError, match=message):
        answerer.ask(question)


def test_given_answers_count_in_any_spelling():
    expected = Expected(['arvania', '1,000', '17 May 1850'], towns.graph())
    assert expected.compare(['Arvania', 1000.0, '1850-05-17']) == (1, 1)
    assert expected.compare(['Arvania', 'Belmora']) == (1 / 2, 1 / 3)


def test_a_topic_may_be_given_or_bracketed(answerer):
    for answers in (
        answerer.ask('Which country is it in?', 1, topics=['Ashwick']),
        answerer.ask('which country is [ashwik] in', 1),
    ):
        assert list(answers['x']) == [LAND_OF['Ashwick']]
        assert answers.attrs['topics'][0]['entity'] == 'Ashwick'


@pytest.mark.parametrize(
    'question',
    [
        f'Which towns are in {FIRST}?',
        f'Which towns in {FIRST} were founded after 1200?',
        f'Which countries border {SECOND} but not {FOURTH}?',
        'What are the three largest towns?',
        f'How many towns are in {FIRST}?',
        f'Is Ashwick in {SECOND}?',
        'When was Ashwick founded?',
    ],
)
def test_a_question_has_the_table_of_its_sparql(answerer, question):
    for options in ({}, {'predicted': 3, 'explain': True}):
        answers = answerer.ask(question, **options)
        assert answers.equals(
            answerer.run.query(answers.attrs['sparql'], **options)
        )


def test_a_question_is_read_aloud_and_gets_predictions(answerer):
    answers = answerer.ask(f'Which towns are in {FIRST}?', predicted=2)
    assert list(answers['known']) == [True] * 5 + [False] * 2
    assert answers.attrs['reading'] == f'every town that is located in {FIRST}'


def test_dates_and_timestamps_are_listed_and_counted_alike(parsing, tmp_path):
    shipped = [
        '2020-02-01 09:00',
        '2020-03-01 10:00',
        '2020-05-01',
        '2019-01-01 08:00',
    ]
    names = ['A1', 'B2', 'C3', 'D4']
    (tmp_path / 'facts.csv').write_text(
        'head,relation,tail\n' + ''.join(f'{n},is_a,order\n' for n in names)
    )
    rows = map(','.join, zip(names, shipped, strict=True))
    (tmp_path / 'attributes.csv').write_text(
        '\n'.join(['entity,shipped', *rows])
    )
    answerer = parsing(load_graph(tmp_path))
    words = 'orders were shipped after 2020-01-15?'
    assert known(answerer, f'Which {words}') == set(names[:3])
    assert known(answerer, f'How many {words}') == {3}


def test_a_question_stops_at_its_time_limit(answerer):
    question = qa.Question(f'Which towns are in {FIRST}?')
    with pytest.raises(TimeoutError):
        answerer.reply(question, limits=Limits(1e-9))


def test_the_commands(answerer, capsys, tmp_path):
    def scone(*words):
        assert main(list(map(str, words))) == 0
        return capsys.readouterr()

    folder = answerer.run.folder
    out, err = scone('ask', folder, f'How many towns are in {FIRST}?')
    assert (
        out.split()[:3] == ['?count', '5', 'known,']
        and 'Read as: the count of' in err
    )
    (row,) = json.loads(
        scone('ask', folder, f'Is Ashwick in {SECOND}?', '--json').out
    )
    assert (row['answer'], row['warnings']) == (False, [])
    asked = ['ask', str(folder), 'Who is the mayor of Ashwick?']
    assert main(asked) != 0
    out, err = capsys.readouterr()
    assert not out and "'mayor'" in err and 'Reading 1: ' in err
    assert scone(*asked, '--reading', 1).out

    lines = [
        {'question': f'Is Ashwick in {FIRST}?', 'answers': [True]},
        {
            'question': 'When was Ashwick founded?',
            'answers': [f'17 May {YEAR}'],
        },
        {'question': f'Which big towns of {FIRST} have a zoo?', 'answers': []},
        {'question': f'How many towns are in {FIRST}?', 'answers': [4.0]},
        {
            'question': f'Which towns are, unluckily, in {FIRST}?',
            'sparql': f'SELECT ?x {{ ?x :located_in :{FIRST} }}',
        },
    ]
    file = tmp_path / 'questions.jsonl'
    file.write_text('\n'.join(map(json.dumps, lines)))
    metrics = json.loads(
        scone('qa', 'evaluate', folder, '--questions', file, '--json').out
    )
    shares = [metrics[k] for k in ('exact', 'declined', 'wrong', 'doubted')]
    assert shares == pytest.approx([2 / 5, 2 / 5, 1 / 5, 1 / 3])
    table = qa.coverage(
        answerer, towns.questions(LANDS[:2]), beams=[3], sizes=[1]
    )
    assert list(table['coverage']) == [1, 0]


@pytest.mark.parametrize('name', ['uni', 'shop', 'books', 'infra', 'studio'])
def test_other_graphs_and_every_readings_sparql(parsing, name):
    """Oxigraph and the reasoners must find what the parser's executor does."""
    answerer = parsing(load_graph(QUESTIONS / name / 'graph'))
    found = qa.evaluate(
        answerer, QUESTIONS / name / 'dev.jsonl', reasoner='exact'
    )
    # This share of the best readings is right, whether declined or not.
    assert round(found['exact'] / (1 - found['doubted']), 6) >= 0.8
    file = QUESTIONS / name / 'dev-unanswerable.jsonl'
    assert qa.evaluate(answerer, file, reasoner='exact')['wrong'] <= 0.1
    parser, graph = answerer._parser, answerer.run.graph
    for question in qa.read_questions(QUESTIONS / name / 'dev.jsonl')[::2]:
        for reading in parser.parse(question.text).readings[:4]:
            table, executor = reading.table, Executor(parser.schema)
            result = answerer.run.sparql(sparql_of(table, parser.schema))
            for at in range(reading.rows.shape[1]):
                ranked = executor.readable(table, reading.rows, at)
                found = [result.value(row[at]) for row in result.rows]
                expected = Expected(
                    ['' if x is None else str(x) for x in ranked], graph
                )
                assert expected.compare(found) == (1, 1), parser.english(table)


def test_values_codes_flags_and_directions(parsing, tmp_path):
    path = tmp_path / 'firm.ttl'
    path.write_text("""
        @prefix : <http://firm.test/> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :ada a :Employee ; rdfs:label "Ada Quill" ; :phone "+44 (20) 555-01" ;
            :remote true ; :manages :bo, :cy .
        :bo a :Employee ; rdfs:label "Bo Marlo" ; :remote false ;
            :manages :di .
        :cy a :Employee ; rdfs:label "Cy Vance" ; :remote false ;
            :nickname "\\" } DROP ALL #" .
        :di a :Employee ; rdfs:label "Di Okoro" ; :remote true .
        :nut a :Product ; :code "M558-2275045" ; :width_mm 12 ; :madeBy :bo .
        :bolt a :Product ; :code "M558-1" ; :width_mm 40 ; :madeBy :cy .
    """)
    answerer = parsing(load_graph(path))
    for question, expected in {
        'Who made M558-2275045?': {'bo'},
        'Which employee has the phone 44 20 555 01?': {'ada'},
        "What is Quill's phone number?": {'+44 (20) 555-01'},
        'Who manages Bo Marlo?': {'ada'},
        'Who does Bo Marlo manage?': {'di'},
        'Who reports to Bo Marlo?': {'di'},
        'Which employees are remote?': {'ada', 'di'},
        'Is Bo Marlo remote?': {False},
        'Which products are wider than 20 mm?': {'bolt'},
        'How many employees have the nickname " } DROP ALL #': {1},
    }.items():
        assert known(answerer, question) == expected, question
    for words in ('are wider than 2 cm', 'have a width over 2 cm'):
        with pytest.warns(UserWarning, match="'width mm'"):
            answerer.ask(f'Which products {words}?')
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        nobody = answerer.ask('Who is managed by Di Okoro?', reasoner='exact')
    assert len(nobody) == 0
