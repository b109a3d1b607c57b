"""Questions that want tables, checked against SQLite and against Oxigraph."""

import json
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.qa._expected import ExpectedRows
from torch_geometric_scone.qa.parser._executor import Executor
from torch_geometric_scone.qa.parser._sparql import sparql_of
from torch_geometric_scone.qa.text import Unanswerable, is_event

SCHEMA = """
    CREATE TABLE member (member_id INTEGER PRIMARY KEY, name TEXT, city TEXT,
        age INTEGER, phone TEXT, height TEXT);
    CREATE TABLE book (book_id INTEGER PRIMARY KEY, title TEXT, genre TEXT,
        price REAL, published DATE);
    CREATE TABLE purchase (member_id INTEGER REFERENCES member,
        book_id INTEGER REFERENCES book, quantity INTEGER,
        PRIMARY KEY (member_id, book_id));
"""
NAMES = [
    'Ansel',
    'Brisa',
    'Corwin',
    'Delphine',
    'Evander',
    'Fenna',
    'Gideon',
    'Halcyon',
]
TITLES = [
    f'{first} {second}'
    for first in ('Amber', 'Silent', 'Winter')
    for second in ('Harbour', 'Orchard', 'Lantern', 'Meridian')
]
JOINED = 'member JOIN purchase USING (member_id) JOIN book USING (book_id)'
CASES = {
    'Show the name, city and age of each member.': (
        'SELECT name, city, age FROM member'
    ),
    'What are the names and phones of all members?': (
        'SELECT name, phone FROM member'
    ),
    'How many members are there in each city?': (
        'SELECT city, COUNT(*) FROM member GROUP BY city'
    ),
    'members per city': 'SELECT city, COUNT(*) FROM member GROUP BY city',
    'Which members have a height above 140?': (
        'SELECT name FROM member WHERE CAST(height AS INT) > 140'
    ),
    'What is the average height of members?': (
        'SELECT AVG(height) FROM member'
    ),
    'Which members have an age under 25 or over 60?': (
        'SELECT name FROM member WHERE age < 25 OR age > 60'
    ),
    'How many books are there?': 'SELECT COUNT(*) FROM book',
    'Average price by genre': (
        'SELECT genre, AVG(price) FROM book GROUP BY genre'
    ),
    'What are the minimum and maximum price of books?': (
        'SELECT MIN(price), MAX(price) FROM book'
    ),
    'Which cities have more than 2 members?': (
        'SELECT city FROM member GROUP BY city HAVING COUNT(*) > 2'
    ),
    'Which genre has the highest average price?': (
        'SELECT genre FROM book GROUP BY genre ORDER BY AVG(price) DESC '
        'LIMIT 1'
    ),
    'Top 3 books by price': (
        'SELECT title FROM book ORDER BY price DESC LIMIT 3'
    ),
    'Which is the most expensive book in each genre?': (
        'SELECT genre, title FROM book b WHERE price = '
        '(SELECT MAX(price) FROM book WHERE genre = b.genre)'
    ),
    'Which books have a price above the average?': (
        'SELECT title FROM book WHERE price > (SELECT AVG(price) FROM book)'
    ),
    'Which book titles contain the word "Orchard"?': (
        "SELECT title FROM book WHERE title LIKE '%orchard%'"
    ),
    'Show the total quantity for each member.': (
        f'SELECT name, SUM(quantity) FROM {JOINED} GROUP BY name'
    ),
    'What is the quantity of Amber Harbour that Ansel purchased?': (
        f"SELECT quantity FROM {JOINED} WHERE name = 'Ansel' AND book_id = 1"
    ),
    'Which cities have both members older than 50 and members younger than '
    '30?': (
        'SELECT city FROM member WHERE age > 50 INTERSECT '
        'SELECT city FROM member WHERE age < 30'
    ),
}


@pytest.fixture(scope='module')
def database(tmp_path_factory):
    path, rng = (
        tmp_path_factory.mktemp('club') / 'club.sqlite',
        random.Random(0),
    )
    cities = [
        'Oslo',
        'Oslo',
        'Oslo',
        'Turin',
        'Turin',
        'Porto',
        'Porto',
        'Ghent',
    ]
    ages = [24, 61, 38, 55, 43, 27, 33, 70]
    genres = ['poetry', 'travel', 'history']
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        for at, row in enumerate(zip(NAMES, cities, ages, strict=True), 1):
            phone = f'555-01{at}' if at % 3 else None
            db.execute(
                'INSERT INTO member VALUES (?,?,?,?,?,?)',
                (at, *row, phone, str(90 + 9 * at)),
            )
        for at, price in enumerate(rng.sample(range(20, 200), 12)):
            day = f'{2001 + at % 4}-0{1 + at % 7}-15'
            row = at + 1, TITLES[at], genres[at % 3], price / 4, day
            db.execute('INSERT INTO book VALUES (?,?,?,?,?)', row)
        for member in range(1, 8):
            for book in range(member, 13, member + 1):
                row = member, book, rng.randrange(1, 30)
                db.execute('INSERT INTO purchase VALUES (?,?,?)', row)
    return path


@pytest.fixture(scope='module')
def answerer(database):
    folder = database.with_name('run')
    assert main(['load', str(database), '--out', str(folder)]) == 0
    return qa.load(folder)


def sqlite_rows(database, sql):
    with closing(sqlite3.connect(database)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize('question', CASES)
def test_a_table_equals_sqlites(answerer, database, question):
    rows = sqlite_rows(database, CASES[question])
    assert rows
    metrics = qa.evaluate(answerer, [qa.Question(question, rows=rows)])
    assert metrics['exact'] == 1, answerer.ask(question).attrs


@pytest.mark.parametrize(
    ('question', 'column', 'sql'),
    [
        (
            'List the titles of books in descending order of price.',
            'title',
            'SELECT title FROM book ORDER BY price DESC',
        ),
        (
            'Show the names of members sorted by age from youngest to oldest.',
            'name',
            'SELECT name FROM member ORDER BY age',
        ),
        (
            'List the titles of books, lowest price first',
            'title',
            'SELECT title FROM book ORDER BY price',
        ),
        (
            'Rank the names of members alphabetically',
            'value',
            'SELECT name FROM member ORDER BY name',
        ),
        (
            'Names and heights of members, tallest first',
            'name',
            'SELECT name FROM member ORDER BY CAST(height AS INT) DESC',
        ),
    ],
)
def test_rows_are_sorted_as_asked(answerer, database, question, column, sql):
    expected = [cell for (cell,) in sqlite_rows(database, sql)]
    assert list(answerer.ask(question)[column]) == expected


def test_a_tie_among_groups_is_kept(answerer):
    table = answerer.ask('Which genre has the most books?')
    assert sorted(table['genre']) == ['history', 'poetry', 'travel']
    assert table.equals(answerer.run.query(table.attrs['sparql']))


def test_a_sum_is_not_multiplied_by_another_columns_join(answerer, database):
    ((total,),) = sqlite_rows(database, 'SELECT SUM(price) FROM book')
    parser = answerer._parser
    question = 'What are the total price and the total quantity of books?'
    sums = [
        rows[0, at]
        for _, table, rows, *_ in parser.parse(question).readings
        for at, column in enumerate(table.columns)
        if not table.keys
        and column.aggregate == 'sum'
        and parser.schema.attribute_label(
            table.variables[column.variable].tree.arg
        )
        == 'price'
    ]
    assert sums and max(sums) <= total


def test_rows_count_under_any_choice_of_columns(answerer):
    expected = ExpectedRows(
        [['Ansel', '24'], ['Brisa', '61']], answerer.run.graph
    )
    names = ['member:1', 'member:2']
    assert expected.compare_table([[24.0, 61], ['x', 'y'], names]) == (1, 1)
    assert expected.compare_table([[61, 24], names]) == (0, 0)
    assert expected.compare_table([[24], names[:1]]) == (0, 0)


def test_rows_of_unequal_length_are_refused(tmp_path):
    file = tmp_path / 'questions.jsonl'
    file.write_text(json.dumps({'question': 'Who?', 'rows': [[1, 2], [3]]}))
    with pytest.raises(ValueError, match='line 1: all rows'):
        qa.read_questions(file)


def scrambled(count):
    rng = random.Random(0)
    words = ' '.join(CASES).split() + [
        '1',
        '2',
        '3',
        '2003',
        '0.5',
        'not',
        'or',
        'per',
        'year',
        'sorted',
    ]
    return [
        ' '.join(rng.choices(words, k=rng.randint(2, 10)))
        for _ in range(count)
    ]


def test_every_readings_sparql_gives_the_rows_that_ranked_it(answerer):
    parser, forms = answerer._parser, set()
    for question in [*CASES, '"a"', *scrambled(150)]:
        readings = []
        with suppress(Unanswerable):
            readings = parser.parse(question).readings[:3]
        for _, table, rows, *_ in readings:
            result = answerer.run.sparql(sparql_of(table, parser.schema))
            found = [
                [result.value(row[at]) for row in result.rows]
                for at in range(len(result.variables))
            ]
            columns = [
                Executor(parser.schema).readable(table, rows, at)
                for at in range(rows.shape[1])
            ]
            texts = [
                ['' if cell is None else str(cell) for cell in row]
                for row in zip(*columns, strict=True)
            ]
            is_equal = not result.rows
            if texts:
                expected = ExpectedRows(texts, answerer.run.graph)
                is_equal = expected.compare_table(found) == (1, 1)
            assert is_equal, parser.english(table)
            forms.add(table.form)
    assert forms >= {'entities', 'values', 'table', 'count', 'mean'}


TEACH = """
import json, sys, warnings
from torch_geometric_scone import qa
warnings.simplefilter('ignore')
run, file = sys.argv[1:]
answerer = qa.train(run, file, steps=20, name='taught')
replies = [answerer.ask(q.text).attrs for q in qa.read_questions(file)]
print(json.dumps([answerer._parser.knowledge.shifts, replies]))
"""


def test_teaching_does_not_depend_on_the_hash_seed(
    answerer, database, tmp_path
):
    file = tmp_path / 'questions.jsonl'
    lines = (
        {'question': question, 'rows': sqlite_rows(database, sql)}
        for question, sql in CASES.items()
    )
    file.write_text('\n'.join(map(json.dumps, lines)))
    first, second = (
        subprocess.run(
            [sys.executable, '-c', TEACH, answerer.run.folder, file],
            env=os.environ | {'PYTHONHASHSEED': seed},
            capture_output=True,
            check=True,
        ).stdout
        for seed in '12'
    )
    assert first == second and json.loads(first)[0]


def test_a_verb_for_another_event_is_not_read_as_the_graphs_date(answerer):
    assert not answerer.ask('Which books were published in 2003?').attrs[
        'declined'
    ]
    with pytest.warns(UserWarning, match="nothing like 'printed'"):
        assert answerer.ask('Which books were printed in 2003?').empty


def test_only_a_participle_names_an_event():
    labels = ['year founded', 'rebuilt', 'born', 'top speed', 'seed']
    assert [*map(is_event, labels)] == [True, True, True, False, False]
