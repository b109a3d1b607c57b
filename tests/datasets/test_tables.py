import csv
import hashlib
import json

import pytest
from helpers import AWKWARD_NAMES, REPOSITORY, fact_set

from torch_geometric_scone import KnowledgeGraph, Query
from torch_geometric_scone.datasets import Options, load_graph, write_benchmark
from torch_geometric_scone.datasets._source import open_source
from torch_geometric_scone.datasets.readers import _cells
from torch_geometric_scone.graph import attribute_values

CLEAN = 'NA\tnull\t007\n7\tlikes\t"Weird Al" Yankovic\nZürich\tnull\t7\n'


def read(folder, text, encoding='utf-8'):
    (folder / 'facts.tsv').write_bytes(text.encode(encoding))
    return load_graph(folder / 'facts.tsv')


def test_names_are_text(tmp_path):
    graph = read(tmp_path, CLEAN)
    assert graph.entities == [
        '"Weird Al" Yankovic',
        '007',
        '7',
        'NA',
        'Zürich',
    ]
    assert graph.relations == ['likes', 'null']


@pytest.mark.parametrize(
    'text',
    [
        '\ufeff' + CLEAN,
        CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\r'),
        CLEAN.replace('\n', '\t\n\n\t\t\n'),
        CLEAN.replace('\t', ' \t '),
        CLEAN.replace('"Weird Al" Yankovic', '"""Weird Al"" Yankovic"'),
        CLEAN + CLEAN.rstrip(),
        CLEAN + CLEAN.replace('ü', 'u\u0308'),
        'Subject\tPredicate\tObject\n' + CLEAN,
        'Person\tRelation\tThing\n' + CLEAN,
        'My facts\t\t\n\n' + CLEAN,
        'My facts\nSaved\tin May\n\nHead ID\tRel.\tTAIL_NAME\n' + CLEAN,
        '\t' + CLEAN.replace('\n', '\n\t'),
        '\ts\tp\to\tsource\n0\t' + CLEAN.replace('\n', '\tweb\n0\t')[:-2],
        2 * ('head\trelation\ttail\n' + CLEAN),
        'tail\trelation\thead\n'
        + '\n'.join(
            '\t'.join(row.split('\t')[::-1]) for row in CLEAN.splitlines()
        ),
    ],
)
@pytest.mark.parametrize('separator', ['\t', ',', '; ', '|'])
def test_files_as_people_save_them(tmp_path, text, separator):
    graph = read(tmp_path, text.replace('\t', separator))
    assert graph.fingerprint == read(tmp_path, CLEAN).fingerprint


@pytest.mark.parametrize(
    'text',
    [
        'head,part_of,body\narm,part_of,body\n',
        'a,relation,b\nb,relation,c\n',
        'a,r,b\n',
        'x,link,to\nfrom,link,to\n',
        'Bern, BE;in;A, B\nBonn;in;C\nRome;in;D\n',
    ],
)
def test_facts_are_not_taken_for_headers(tmp_path, text):
    assert sum(map(len, read(tmp_path, text).facts.values())) == text.count(
        '\n'
    )


def test_the_summary_says_what_was_read_and_dropped(tmp_path):
    (tmp_path / 'a.csv').write_text(
        'Title\nto;from;type;year\nb;a;r;1\nb;a;r;2'
    )
    (tmp_path / 'labels.csv').write_text('id,name\na,A\nb,\nc,C')
    source = open_source(tmp_path / 'a.csv', labels=tmp_path / 'labels.csv')
    assert source.graph.facts['train'].tolist() == [[0, 0, 1]]
    assert source.summary()['files']['a.csv'] == (
        "separated by semicolons; head from 'from', relation from 'type', "
        "tail from 'to'"
    )
    assert source.summary()['unread'] == []
    assert source.graph.fact_values['value'].tolist() == ['1', '2']
    assert source.summary()['examples'] == {'r': ['a', 'b']}
    assert source.dropped == {
        'title rows': 1,
        'rows with an empty label': 1,
        'labels of unknown entities': 1,
    }
    options = Options('tail,head,relation,_')
    source = open_source(tmp_path / 'a.csv', options=options)
    assert source.summary()['unread'] == ["the column 'year' of a.csv"]
    assert source.dropped == {'title rows': 1, 'repeated facts': 1}


@pytest.mark.parametrize(
    ('text', 'encoding', 'message'),
    [
        ('', 'utf-8', 'holds no facts'),
        ('a:r:b\n', 'utf-8', 'line 1: .* --separator'),
        ('a,b\nc,d\n', 'utf-8', "line 1: .* 'a,b'. .* lack a column"),
        ('a,r,b,1\n', 'utf-8', 'line 1: there are 4 columns.* --columns'),
        ('\na,b;c,d;e\n', 'utf-8', 'both commas and semicolons'),
        ('a,b\nc,r,d\n', 'utf-8', 'line 1: .* found 2 filled cells'),
        ('a,b,c\nhead,relation,tail\n', 'utf-8', 'line 1: .* title or data'),
        ('who\twhat\twhom\n' + 4 * CLEAN, 'utf-8', 'line 1: .* header or a'),
        ('a,r,b\na,r,"Heroes\nb,r,c\n', 'utf-8', 'line 2: a quote opens'),
        ('a,r,b\na,r,"Heroes\nb,r,12"\n', 'utf-8', 'line 2: a quote opens'),
        ('a,r,b\na,r,"New Yo', 'utf-8', 'line 2: a quote opens'),
        pytest.param('a,r,' + 'b' * 2**18, 'utf-8', 'limit', id='long'),
        (CLEAN + 'a\t\tb\n', 'utf-8', 'line 4'),
        (CLEAN + 'a\tr\tb\tc\n', 'utf-8', 'line 4'),
        (CLEAN, 'utf-16', 'not UTF-8'),
    ],
)
def test_unclear_files(tmp_path, text, encoding, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, encoding)


def test_rows_at_the_edge_of_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(_cells, '_LINES_AT_ONCE', 2)
    text = 'a,r,b\nb ,r,c\r\nc,r,d\nd,r,"e\n\nf"\n\n,,\nd,r,a\nd,r,b\n'
    assert read(tmp_path, text).entities == [*'abcd', 'e\n\nf']
    with pytest.raises(ValueError, match='line 12'):
        read(tmp_path, text + 'a,r,c\na,,c\n')


def test_a_folder_keeps_its_splits(tmp_path):
    for name, row in (
        ('train.txt', 'a\tr\tb'),
        ('valid.tsv', 'b\tr\ta'),
        ('test.txt', 'a\tr\ta'),
    ):
        (tmp_path / name).write_text(row)
    facts = {s: f.tolist() for s, f in load_graph(tmp_path).facts.items()}
    assert facts == {
        'train': [[0, 0, 1]],
        'val': [[1, 0, 0]],
        'test': [[0, 0, 0]],
    }
    (tmp_path / 'train.tsv').write_text('a\tr\tc')
    with pytest.raises(ValueError, match='both train.tsv and train.txt'):
        load_graph(tmp_path)


def test_labels_and_attributes_survive_sampling(tmp_path):
    samples = REPOSITORY / 'datasets' / 'samples'
    graph = load_graph(samples / 'triples')
    assert graph.labels['mars'] == 'Mars'
    assert ('earth', 'radius_km', 6371.0) in graph.attributes
    graph.labels['earth'] = '"Terra"'
    write_benchmark(graph, tmp_path / 'out')
    copy = load_graph(tmp_path / 'out')
    assert (copy.labels, copy.attributes) == (graph.labels, graph.attributes)
    assert load_graph(samples / 'benchmark').num_nodes == 4


def test_written_tables_hold_no_formulas(tmp_path):
    graph = KnowledgeGraph.from_triples([(n, 'r', 'x') for n in AWKWARD_NAMES])
    graph.labels = {name: name for name in AWKWARD_NAMES}
    graph.values = attribute_values(
        [(n, n, v) for n in AWKWARD_NAMES for v in (-1.234, '-0044-03-15')]
    )
    write_benchmark(graph, tmp_path)
    copy = load_graph(tmp_path)
    assert (copy.labels, copy.attributes) == (graph.labels, graph.attributes)
    for name in ('labels.tsv', 'attributes.tsv'):
        with open(tmp_path / name, encoding='utf-8', newline='') as file:
            cells = {c for row in csv.reader(file, 'excel-tab') for c in row}
        assert {cell for cell in cells if cell[0] in '=+-@'} <= {'-1.234'}


def read_values(folder, texts):
    rows = [f'earth;size;{text}\n' for text in texts]
    (folder / 'values.csv').write_text(''.join(rows), encoding='utf-8')
    facts = REPOSITORY / 'datasets' / 'samples' / 'facts.tsv'
    graph = load_graph(facts, attributes=folder / 'values.csv')
    return [value for _, _, value in graph.attributes]


@pytest.mark.parametrize(
    'values',
    [
        {'1,234.5': 1234.5, '6,371': 6371, '-.5': -0.5, '1E+3': 1000},
        {'1.234,5': 1234.5, '6,371': 6.371, '6.371': 6371, '1 000': 1000},
        {'1912-06-23': '1912-06-23', '1912/6/3 00:00': '1912-06-03'},
        {'1912-06': '1912-06', '2000-02-29 08:30': '2000-02-29T08:30:00'},
        {'23/06/1912': '1912-06-23', '1/2/2024 08:30': '2024-02-01T08:30:00'},
        {'6/23/1912': '1912-06-23', '1/2/2024': '2024-01-02', '5': 5},
        {'01.02.2024': '2024-02-01', '3/3/2024': '2024-03-03'},
        {'23-Jun-1912': '1912-06-23', 'March 5, 1655': '1655-03-05'},
    ],
)
def test_numbers_and_dates(tmp_path, values):
    assert read_values(tmp_path, values) == list(values.values())


@pytest.mark.parametrize(
    'texts',
    [
        ['1', '6,371'],
        ['1', '6.371'],
        ['1.5', '2,5'],
        ['1', '01/02/2024'],
        ['23/06/1912', '6/23/1912'],
    ],
)
def test_unclear_values(tmp_path, texts):
    with pytest.raises(ValueError, match=f"line 2: .*'{texts[1]}'"):
        read_values(tmp_path, texts)


@pytest.mark.parametrize('text', ['1900-02-29', '#DIV/0!', '1e999', '5 km'])
def test_text_among_numbers_is_kept_with_a_warning(tmp_path, text):
    with pytest.warns(UserWarning, match=f"line 2: '{text}' is no number"):
        assert read_values(tmp_path, ['1', text]) == [1]


def test_marks_of_no_value(tmp_path):
    assert read_values(tmp_path, ['NaN', '2', '', '#N/A', 'NULL']) == [2]


@pytest.mark.parametrize('text', ['', 'Zurich,Zürich\nSeven,7\n'])
def test_labels_of_no_entity(tmp_path, text):
    read(tmp_path, CLEAN)
    (tmp_path / 'labels.csv').write_text(text, encoding='utf-8')
    with pytest.raises(ValueError, match='labels.csv holds no labels'):
        load_graph(tmp_path / 'facts.tsv', labels=tmp_path / 'labels.csv')


@pytest.mark.parametrize(
    'twin', ["king's inn", 'King’s Inn', "King's\xa0Inn", "Ｋing's_Inn."]
)
def test_names_that_look_alike_stay_apart_with_a_warning(tmp_path, twin):
    graph = read(tmp_path, f"{CLEAN}King's Inn\tlikes\t{twin}\n")
    assert graph.entity_id(twin) != graph.entity_id("King's Inn")
    (warning,) = open_source(tmp_path / 'facts.tsv').summary()['warnings']
    assert repr(twin) in warning and repr("King's Inn") in warning


def test_geography_is_the_graph_that_stored_runs_trained_on():
    graph = load_graph('geography')
    assert graph.fingerprint == (
        '557a7366079b088a485eb8a9964cca0126cf140c18756987c07107c548a2ca4e'
    )
    annotations = [graph.labels, graph.values.to_numpy(str).tolist()]
    assert hashlib.sha256(json.dumps(annotations).encode()).hexdigest() == (
        '0dc9ed77223c304da85315a4d912926feb72109dd02957eeb45332e938ce4aac'
    )


def test_geography():
    graph = load_graph('geography')

    def follow(name, relation, inverse=False):
        start = Query.anchor(graph.entity_id(name))
        query = start.project(graph.relation_id(relation, inverse))
        return {graph.entities[i] for i in graph.answer(query)}

    assert follow('Switzerland', 'capital_of', inverse=True) == {'Bern'}
    assert follow('Portugal', 'borders') == {'Spain'}
    assert follow('Brazil', 'speaks') >= {'pt'}
    assert follow('Japan', 'pays_in') == {'JPY'}
    assert follow('Kenya', 'on_continent') == {'Africa'}
    populations = {
        n: v for n, kind, v in graph.attributes if kind == 'population'
    }
    cities = follow('China', 'located_in', inverse=True)
    assert max(cities, key=populations.get) == 'Shanghai'
    assert (
        len({head for head, _, _ in fact_set(graph, 'train')})
        == graph.num_nodes
    )


def test_an_empty_json_file_is_called_empty(tmp_path):
    (tmp_path / 'facts.jsonl').touch()
    with pytest.raises(ValueError, match='is empty'):
        load_graph(tmp_path / 'facts.jsonl')


def test_classes_that_outnumber_their_things_hint_at_swapped_ends(tmp_path):
    text = ''.join(f'kiln\tis_a\tk{i}\n' for i in range(4))
    with pytest.warns(UserWarning, match='--columns tail,relation,head'):
        read(tmp_path, text)
    graph = load_graph(tmp_path / 'facts.tsv', columns='tail,relation,head')
    head, _, tail = graph.facts['train'].T
    assert {graph.entities[i] for i in head} == {'k0', 'k1', 'k2', 'k3'}
    assert {graph.entities[i] for i in tail} == {'kiln'}


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('a\0\tr\tb\n', 'line 1: there is a zero byte'),
        (
            'Id,Labels,Start,End,Type\n0,:Kiln,,,\n1,:Pot,,,\n,,0,1,FIRES\n',
            "line 2: the column 'Start' is empty.*as Neo4j does",
        ),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)
