import json

import pytest

from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.qa import (
    Passage,
    Question,
    read_passages,
    read_questions,
    read_subgraph_facts,
)


def write(path, *lines):
    lines = [x if isinstance(x, str) else json.dumps(x) for x in lines]
    path.write_text('\r\n'.join(lines), encoding='utf-8-sig', newline='')
    return path


def test_json_lines_as_people_type_them(tmp_path):
    path = write(
        tmp_path / 'questions.txt',
        '',
        {'question': ' When? ', 'answers': 1975, 'topics': 'Jaws', 'id': 7},
        '  ',
        {'question': 'Who?', 'answers': ['Rene\u0301', ''], 'topics': None},
    )
    assert read_questions(path) == [
        Question('When?', ('1975',), ('Jaws',), '7'),
        Question('Who?', ('René',)),
    ]


def test_metaqa(tmp_path):
    path = write(tmp_path / 'qa.txt', '[[REC] 2] is by [A]\tB | C\t', 'who\tD')
    assert read_questions(path) == [
        Question('[REC] 2 is by A', ('B', 'C'), ('[REC] 2', 'A')),
        Question('who', ('D',)),
    ]


@pytest.mark.parametrize('layout', ['nsm', 'graftnet'])
def test_layouts_with_subgraphs(tmp_path, layout):
    entities, relations = ['m.a', '', '=m.c'], ['x.y', 'x.z']
    record = {'id': 'q', 'question': 'what', 'passages': []}
    if layout == 'nsm':
        write(tmp_path / 'entities.txt', *entities)
        write(tmp_path / 'relations.txt', *relations)
        topic, triple = 0, [0, 1, 2]
        answer = {'kb_id': '=m.c', 'text': None}
    else:
        topic, answer = ({'kb_id': 5, 'text': n} for n in entities[::2])
        triple = [topic, {'rel_id': 9, 'text': 'x.z'}, answer]
    record |= {'entities': [topic], 'answers': [answer]}
    record['subgraph'] = {'entities': [], 'tuples': [triple]}
    path = write(tmp_path / 'train.json', record, record)

    assert (
        read_questions(path)
        == [Question('what', ('=m.c',), ('m.a',), 'q')] * 2
    )
    assert read_subgraph_facts(path) == [('m.a', 'x.z', '=m.c')]
    command = ['qa', 'facts', str(path), '--out', str(tmp_path / 'facts.tsv')]
    assert [main(command), main(command)] == [0, 1]
    assert load_graph(tmp_path / 'facts.tsv').entities == ['=m.c', 'm.a']


@pytest.mark.parametrize(
    ('line', 'message'),
    [
        ('{"question": "a", ', 'one JSON object on each line'),
        ('[{"question": "a"}]', 'not a list'),
        ('[' * 100_000, 'one JSON object'),
        ({'question': 'a'}, "'answers' is missing"),
        ({'question': None, 'answers': []}, 'question must be text'),
        ({'question': ' ', 'answers': []}, 'question is empty'),
        ({'question': 'a', 'answers': [[1]]}, 'answer must be text'),
        ({'question': 'a', 'answers': [], 'entities': [3]}, 'entities.txt'),
    ],
    ids=range(8),
)
def test_a_malformed_line_is_named(tmp_path, line, message):
    path = write(tmp_path / 'q.jsonl', {'question': 'a', 'answers': []}, line)
    with pytest.raises(ValueError, match=f'q.jsonl, line 2: .*{message}'):
        read_questions(path)


def test_text_without_a_tab_and_empty_files_are_refused(tmp_path):
    with pytest.raises(ValueError, match='line 1: expected a question, a tab'):
        read_questions(write(tmp_path / 'q.txt', 'who directed [A]  B'))
    with pytest.raises(ValueError, match='is empty'):
        read_questions(write(tmp_path / 'q.txt', '', ' '))


def test_passages(tmp_path):
    plain = write(tmp_path / 'a.txt', 'One.', '', 'Two.')
    linked = write(tmp_path / 'b.jsonl', {'text': 'Three.', 'entities': 'A'})
    assert read_passages(plain, linked) == [
        Passage('One.'),
        Passage('Two.'),
        Passage('Three.', ('A',)),
    ]
    with pytest.raises(ValueError, match='line 1: .*limit of 5,000'):
        read_passages(write(plain, 'a' * 5001))
