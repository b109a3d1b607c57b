"""RDF, data frames and PyG graphs, against the same facts as a table."""

import csv
import gzip
from urllib.parse import quote

import pandas as pd
import pytest
import torch
from helpers import AWKWARD_NAMES, REPOSITORY, named_facts, ring_triples
from torch_geometric.data import Data, HeteroData

from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.datasets._source import open_source
from torch_geometric_scone.query import RDF
from torch_geometric_scone.reasoning import ExactReasoner

SAMPLES = REPOSITORY / 'datasets' / 'samples'
TRIPLES = ring_triples() + [(name, 'far', 'n0') for name in AWKWARD_NAMES]


def written(path, triples=TRIPLES):
    opener = gzip.open if path.suffix == '.gz' else open
    with opener(path, 'wt', encoding='utf-8', newline='') as file:
        if {'.nt', '.ttl'} & set(path.suffixes):
            for row in triples:
                head, relation, tail = (quote(name, safe='') for name in row)
                file.write(
                    f'<http://a.org/{head}> <http://b.org/v#{relation}> '
                    f'<http://a.org/{tail}> .\n'
                )
        else:
            dialect = 'excel-tab' if '.tsv' in path.suffixes else 'excel'
            csv.writer(file, dialect).writerows(triples)
    return path


def as_data():
    nodes = sorted({name for h, _, t in TRIPLES for name in (h, t)})
    relations = ['far', 'next']
    return Data(
        edge_index=torch.tensor(
            [[nodes.index(h), nodes.index(t)] for h, _, t in TRIPLES]
        ).t(),
        edge_type=torch.tensor([relations.index(r) for _, r, _ in TRIPLES]),
        num_nodes=len(nodes),
        node_names=nodes,
        relation_names=relations,
    )


def as_hetero_data():
    data, flat = HeteroData(), as_data()
    data['thing'].node_names = flat.node_names
    for kind, name in enumerate(flat.relation_names):
        edges = flat.edge_index[:, flat.edge_type == kind]
        data['thing', name, 'thing'].edge_index = edges
    return data


def test_every_format_gives_the_same_graph(tmp_path):
    frame = pd.DataFrame(TRIPLES, columns=['Subject', 'Predicate', 'Object'])
    sources = [
        written(tmp_path / f'facts.{suffix}{packed}')
        for suffix in ('csv', 'tsv', 'nt', 'ttl')
        for packed in ('', '.gz')
    ]
    sources += [pd.DataFrame(TRIPLES), frame.assign(year=1).iloc[::-1, ::-1]]
    sources += [
        frame.iloc[:, [0, 2, 1]].set_axis(['A', 'B', 'Property'], axis=1)
    ]
    graphs = [load_graph(s) for s in [*sources, as_data(), as_hetero_data()]]
    assert len({graph.fingerprint for graph in graphs}) == 1
    for graph in graphs:
        assert named_facts(graph) == set(TRIPLES)
        answers = ExactReasoner(graph).query('SELECT ?x { ?x :far :n0 }')
        assert set(answers['x']) == {
            h for h, *rest in TRIPLES if rest == ['far', 'n0']
        }


def test_the_samples_agree():
    graphs = [
        load_graph(SAMPLES / f'facts.{suffix}')
        for suffix in ('tsv', 'csv', 'nt', 'ttl')
    ]
    assert len({graph.fingerprint for graph in graphs}) == 1
    assert graphs[2].labels == graphs[3].labels != {}
    assert graphs[2].attributes == graphs[3].attributes != ()


TURTLE = """\ufeff@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:ada a <http://schema.org/Person> ; :knows :bob, [ :knows :bob ] ;
  rdfs:label "Ада"@ru, "Ada Lovelace"@en ;
  :born "1815-12-10"^^xsd:date ; :died "1852"^^xsd:gYear ;
  :height 1.65 ; :code "007" ; :weight "light"^^xsd:integer .
:bob :knows :cy ; :born "-0044-03-15T00:00:00Z"^^xsd:dateTime .
:knows rdfs:label "knows" .
"""


def test_rdf_terms(tmp_path, capfd):
    path = tmp_path / 'people.ttl'
    path.write_text(TURTLE, encoding='utf-8', newline='\r\n')
    source = open_source(path)
    graph = source.graph
    person = 'http://schema.org/Person'
    assert graph.entities == ['_:b1', 'ada', 'bob', 'cy', person]
    assert graph.labels == {'ada': 'Ada Lovelace'}
    assert set(graph.attributes) == {
        ('ada', 'born', '1815-12-10'),
        ('ada', 'died', 1852),
        ('ada', 'height', 1.65),
        ('bob', 'born', '-0044-03-15'),
    }
    assert source.dropped == {}
    assert len(graph.values) == 9
    assert graph.relation_labels == {'knows': 'knows'}
    assert capfd.readouterr().err == ''

    for sparql in (
        'SELECT ?x { ?x a :Person ; :knows :bob }',
        'PREFIX s: <http://schema.org/> SELECT ?x { ?x rdf:type s:Person }',
        'PREFIX : <http://example.org/> SELECT ?x { ?x :knows :bob ; a [] }',
        'SELECT ?x { VALUES ?x { <http://example.org/ada> "Ada Lovelace" } }',
    ):
        assert graph.answer(graph.parse(sparql)).tolist() == [1]
    with pytest.raises(ValueError, match='no relation'):
        graph.parse('PREFIX : <http://other.org/> SELECT ?x { ?x :knows [] }')

    (tmp_path / 'labels.csv').write_text('http://example.org/bob,Bob\n')
    graph = load_graph(path, labels=tmp_path / 'labels.csv')
    assert graph.labels == {'ada': 'Ada Lovelace', 'bob': 'Bob'}


def test_iris_that_decode_alike_stay_apart(tmp_path):
    (tmp_path / 'a.nt').write_text(
        '<http://a/A> <http://a/r> <http://a/%41> .'
    )
    assert load_graph(tmp_path / 'a.nt').entities == [
        'http://a/%41',
        'http://a/A',
    ]


def test_a_folder_of_rdf_splits(tmp_path):
    written(tmp_path / 'train.nt', TRIPLES[:-2])
    written(tmp_path / 'test.ttl.gz', TRIPLES[-2:])
    graph = load_graph(tmp_path)
    assert named_facts(graph) - named_facts(graph, 'train') == set(
        TRIPLES[-2:]
    )


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('a.nt', b'<a> <b> <c> .\n<a> <b> <c> <d> .\n', 'line 2'),
        ('a.ttl', b':a :b :c .', 'prefix : has not been declared'),
        ('a.ttl', b'<a> <b> "open', 'not valid Turtle'),
        ('a.ttl', b'<a> <b> ' + b'[ <b> ' * 5000, 'not valid Turtle'),
        ('a.ttl', b'# Nothing', 'no facts'),
        ('a.csv.gz', gzip.compress(b'a,r,b\n' * 9)[:-9], 'whole gzip'),
        ('a.csv.gz', b'a,r,b\n', 'whole gzip'),
        ('a.xlsx', b'PK', 'not a whole workbook'),
        ('a.xls', b'PK', 'Save it as CSV'),
    ],
    ids=range(9),
)
def test_broken_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_graph(tmp_path / name)


def test_frames():
    frame = pd.DataFrame(
        {'a': [7, None, 8], 'b': ['r', None, 'r'], 'c': ['007', '', 'x']}
    )
    assert named_facts(load_graph(frame)) == {
        ('7', 'r', '007'),
        ('8', 'r', 'x'),
    }
    with pytest.raises(ValueError, match='row 1: .* keep_default_na'):
        load_graph(frame.assign(c='x'))
    with pytest.raises(ValueError, match='names no head.*--columns'):
        load_graph(frame.assign(d=1))


def test_pyg_splits_are_kept():
    index, kind = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([0, 0, 1])
    last = torch.tensor([False, False, True])
    masked = Data(
        edge_index=index, edge_type=kind, test_mask=last, num_nodes=4
    )
    apart = Data(
        train_edge_index=index[:, :2],
        train_edge_type=kind[:2],
        test_edge_index=index[:, 2:],
        test_edge_type=kind[2:],
        num_nodes=4,
    )
    for graph in map(load_graph, (masked, apart)):
        assert graph.entities == ['0', '1', '2', '3']
        assert graph.facts['test'].tolist() == [[2, 2, 0]]
        assert len(graph.facts['train']) == 2


def test_hetero_data_numbers_nodes_as_pyg_does():
    data = HeteroData()
    data['user'].num_nodes, data['film'].x = 2, torch.zeros(3, 1)
    data['user', 'likes', 'film'].edge_index = torch.tensor([[0, 1], [2, 0]])
    data['film', 'user'].edge_index = torch.tensor([[1], [1]])
    graph = load_graph(data)
    assert named_facts(graph) == {
        ('user_0', 'likes', 'film_2'),
        ('user_1', 'likes', 'film_0'),
        ('film_1', 'film_to_user', 'user_1'),
    } | {(name, RDF + 'type', name[:4]) for name in graph.entities[:5]}
    edges = data.to_homogeneous().edge_index.t().tolist()
    facts = graph.facts['train']
    assert sorted(edges) == facts[facts[:, 2] < 5, ::2].tolist()

    data['film'].node_names = ['a', 'b', 'a']
    with pytest.raises(ValueError, match="2 nodes are named 'a'"):
        load_graph(data)
    data['film', 'user'].edge_index = torch.tensor([[1], [2]])
    with pytest.raises(ValueError, match="'user' id 2 is out of range"):
        load_graph(data)
