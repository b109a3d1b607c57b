import pytest
from helpers import REPOSITORY, fact_set

from torch_geometric_scone import Query
from torch_geometric_scone.datasets import load_graph, write_benchmark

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
        'Subject\tPredicate\tObject\n' + CLEAN,
        'tail\trelation\thead\n'
        + '\n'.join(
            '\t'.join(row.split('\t')[::-1]) for row in CLEAN.splitlines()
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert (
        read(tmp_path, text).fingerprint == read(tmp_path, CLEAN).fingerprint
    )


@pytest.mark.parametrize(
    ('text', 'encoding', 'message'),
    [
        ('', 'utf-8', 'holds no facts'),
        ('a,r,b\n', 'utf-8', 'line 1: expected 3 columns separated by tabs'),
        (CLEAN + 'a\t\tb\n', 'utf-8', 'line 4'),
        (CLEAN + 'a\tr\tb\tc\n', 'utf-8', 'line 4'),
        (CLEAN, 'utf-16', 'not UTF-8'),
    ],
)
def test_unclear_files(tmp_path, text, encoding, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, encoding)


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

    (tmp_path / 'bad.tsv').write_text('earth\tradius_km\t6,371')
    with pytest.raises(
        ValueError, match="line 1: '6,371' is not a plain number"
    ):
        load_graph(samples / 'facts.tsv', attributes=tmp_path / 'bad.tsv')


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
