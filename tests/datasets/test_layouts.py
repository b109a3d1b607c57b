"""Tables and folders as other programs write them."""

import bz2
import json
import lzma
import pickle
import re
import shlex

import pandas as pd
import pytest
import torch
from helpers import named_facts, write_files
from torch_geometric.data import Data

from torch_geometric_scone import qa
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import (
    QueryDataset,
    load_graph,
)
from torch_geometric_scone.datasets._source import open_source
from torch_geometric_scone.reasoning import ExactReasoner

pytestmark = pytest.mark.filterwarnings('ignore:Did not read')

KILNS = [
    (f'kiln{k}', ['fires', 'glazes'][k % 2], f'pot{(3 * k + i) % 12}')
    for k in range(12)
    for i in range(3)
]
TWO = {('k1', 'fires', 'jug'), ('k2', 'fires', 'vase')}


def lines(rows, order=(0, 1, 2), separator='\t'):
    return ''.join(
        separator.join(str(r[i]) for i in order) + '\n' for r in rows
    )


def read(folder, text, name='facts.tsv', **options):
    return load_graph(write_files(folder, {name: text}) / name, **options)


@pytest.mark.parametrize(
    'text',
    [
        'k1 fires jug\nk2  fires vase \n',
        '<k1>\t<fires>\t<jug>\n<k2>\t<fires>\t<vase>\n',
        'k1,\tfires,\tjug\nk2,\tfires,\tvase\n',
        '| source | relation | target |\n|:--|---|--:|\n'
        '| k1 | fires | jug |\n| k2 | fires | vase |\n',
        'subject,predicate,object,relation\nk1,fires,jug,X:7\n'
        'k2,fires,vase,X:8',
        'entity,relation,target,source\nk1,fires,jug,wiki\nk2,fires,vase,wiki',
        'head,relation,tail,label\nk1,fires,jug,1\nk2,fires,vase,1',
        'head_type,head,relation,tail_type,tail\nkiln,k1,fires,pot,jug\n'
        'kiln,k2,fires,pot,vase',
        '{"o": "jug", "p": "fires", "s": "k1"}\n\n'
        '{"s": "k2", "p": "fires", "o": "vase"}',
        '[["k1", "fires", "jug"],\n ["k2", "fires", "vase"]]',
        ':START_ID,:END_ID,:TYPE\nk1,jug,fires\nk2,vase,fires',
    ],
)
def test_tables_that_need_no_option(tmp_path, text):
    name = 'facts.json' if text[0] == '[' else 'facts.txt'
    assert named_facts(read(tmp_path, text, name)) == TWO


def test_packed_and_columnar_files(tmp_path):
    frame = pd.DataFrame(KILNS, columns=['head', 'relation', 'tail'])
    frame.iloc[[3, 1, 2, 0, *range(4, 36)]].to_parquet(tmp_path / 'a.parquet')
    frame.to_json(tmp_path / 'a.jsonl.gz', orient='records', lines=True)
    frame.to_json(tmp_path / 'a.json', orient='records', indent=2)
    (tmp_path / 'a.tsv.bz2').write_bytes(bz2.compress(lines(KILNS).encode()))
    (tmp_path / 'a.tsv.xz').write_bytes(lzma.compress(lines(KILNS).encode()))
    for path in list(tmp_path.iterdir()):
        assert named_facts(load_graph(path)) == set(KILNS)
        path.write_bytes(path.read_bytes()[:-20])
        with pytest.raises(ValueError, match='not a whole|expected one JSON'):
            load_graph(path)


@pytest.mark.parametrize(
    ('text', 'cause', 'columns', 'facts'),
    [
        (lines(KILNS, (0, 2, 1)), '12 relations and 2 tails', None, KILNS),
        (
            lines([('r', f'n{i}', f'n{i + 1}') for i in range(9)]),
            'most relations are tails too',
            None,
            [(f'n{i}', 'r', f'n{i + 1}') for i in range(9)],
        ),
        ('a\t7\tb\n', 'all numbers', 'head,relation,tail', [('a', '7', 'b')]),
        (
            'head,relation,tail,label\nk1,fires,jug,1\nk1,fires,cup,-1\n'
            'k2,fires,vase,1',
            'may mark rows as false',
            None,
            TWO,
        ),
        (
            's,p,o,Is Negated\nk1,fires,jug,\nk1,fires,cup,TRUE\n'
            'k2,fires,vase,no',
            'may mark rows as false',
            None,
            TWO,
        ),
        (
            'e[a,b,c]\tfires\tk1\tjug\t{"a": 1}\n'
            'e[a,b,d]\tfires\tk2\tvase\t{"a": 1}',
            '5 columns, separated by tabs',
            '_,relation,head,tail',
            TWO,
        ),
        (
            'relation,x_index,x_name,y_index,y_name\nfires,0,k1,2,jug\n'
            'fires,1,k2,3,vase',
            'x_name',
            'x_name,relation,y_name',
            TWO,
        ),
        (
            'kiln,relation,target,source\nk1,fires,jug,wiki\n'
            'k2,fires,vase,wiki',
            'where a fact comes from',
            None,
            TWO,
        ),
        (
            'head_type,head,relation,tail_type,tail\nman,Wash,in,state,Wash',
            'several types',
            None,
            [('man:Wash', 'in', 'state:Wash')],
        ),
        ('who\twhat\twhom\n' + lines(KILNS), 'header or a fact', None, KILNS),
    ],
    ids=range(10),
)
def test_a_refusal_names_the_option_that_settles_it(
    tmp_path, text, cause, columns, facts
):
    with pytest.raises(ValueError, match=cause) as caught:
        read(tmp_path, text)
    offered = re.search(r"--columns ('[^']*'|\S*[^\s,])", str(caught.value))
    columns = columns or shlex.split(offered[1])[0]
    assert named_facts(read(tmp_path, text, columns=columns)) == set(facts)


def test_a_dense_graph_may_have_more_relations_than_tails(tmp_path):
    facts = [(f'n{r % 3}', f'r{r}', f'n{(r + 1) % 3}') for r in range(9)]
    assert named_facts(read(tmp_path, lines(facts))) == set(facts)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'columns': 'head,relation'}, 'once each'),
        ({'columns': 'head=s,relation=p,tail=o,weight=w'}, 'once each'),
        ({'columns': 's,p,x'}, "no column 'x'"),
        ({'columns': 'head=s,relation=p,tail=s'}, 'two roles'),
        ({'columns': 'head,tail,relation'}, 'another order'),
        ({'separator': '::'}, 'one character'),
        ({'encoding': 'zip'}, 'no text encoding'),
        ({'dates': 'dmy'}, 'day-first'),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, 's,p,o\na,r,b\n', **options)


def test_ids_numbered_for_each_type_stay_apart(tmp_path):
    text = (
        'head_type,head,relation,tail_type,tail\nkiln,0,fires,pot,0\n'
        'pot,0,at,shop,1'
    )
    assert read(tmp_path, text).entities == ['kiln:0', 'pot:0', 'shop:1']


@pytest.mark.parametrize('encoding', ['utf-16', 'utf-16-le', 'cp1252'])
def test_the_options_on_the_command_line(tmp_path, capsys, encoding):
    path = tmp_path / 'a.csv'
    path.write_bytes('Zürich#Bern#near\n'.encode(encoding))
    assert main(['inspect', str(path)]) == 1
    assert '--encoding' in capsys.readouterr().err
    options = (
        f'--encoding {encoding} --separator # --columns head,tail,relation'
    )
    assert main(['inspect', str(path), '--json', *options.split()]) == 0
    examples = json.loads(capsys.readouterr().out)['examples']
    assert examples == {'near': ['Zürich', 'Bern']}


def test_openke_and_libkge(tmp_path):
    entities = list(dict.fromkeys(n for h, _, t in KILNS for n in (h, t)))
    named = [(name, i) for i, name in enumerate(entities)]
    ids = [
        (entities.index(h), int(r != 'fires'), entities.index(t))
        for h, r, t in KILNS
    ]
    openke = {
        'entity2id.txt': '24\n' + lines(named, (0, 1)),
        'relation2id.txt': '2\nfires\t0\nglazes\t1\n',
        'train2id.txt': '33\n' + lines(ids[3:], (0, 2, 1), ' '),
        'test2id.txt': '3\n' + lines(ids[:3], (0, 2, 1), ' '),
    }
    libkge = {
        'entity_ids.del': lines(named, (1, 0)),
        'relation_ids.del': '0\tfires\n1\tglazes\n',
        'train.del': lines(ids[3:]),
        'test.del': lines(ids[:3]),
    }
    for name, files in (('openke', openke), ('libkge', libkge)):
        with pytest.warns(UserWarning, match='3 of 3 held-out facts'):
            graph = load_graph(write_files(tmp_path / name, files))
        assert named_facts(graph, 'train') == set(KILNS[3:])
        assert named_facts(graph) == set(KILNS)
    for text, message in (('2\n0 1 0', 'cut short'), ('1\n0 1 2', 'line 2')):
        with pytest.raises(ValueError, match=message):
            load_graph(
                write_files(tmp_path / 'openke', {'train2id.txt': text})
            )


def test_what_kgreasonings_generator_writes(tmp_path):
    files = {
        'stats.txt': 'numentity: 3\nnumrelations: 2',
        'train.txt': 'a\tfires\tb\nc\tfires\ta\n',
        'train_indexified.txt': '0\t0\t1\n1\t1\t0\n2\t0\t0\n0\t1\t2\n',
        'test_indexified.txt': '2\t0\t1\n1\t1\t2\n',
    }
    queries = {('e', ('r',)): {(2, (0,))}}
    (tmp_path / 'test-1p-queries.pkl').write_bytes(pickle.dumps(queries))
    dataset = QueryDataset(write_files(tmp_path, files), 'test')
    assert [len(f) for f in dataset.graph.facts.values()] == [2, 0, 1]
    assert (dataset.origin, len(dataset)) == ('read', 1)
    assert (dataset[0].answer.tolist(), dataset[0].easy_answer.tolist()) == (
        [1],
        [0],
    )


def test_what_was_not_read_is_named(tmp_path):
    files = {'train.txt': lines(KILNS), 'test.txt': 'a\tr\tb', 'more.txt': ''}
    summary = open_source(write_files(tmp_path, files)).summary()
    assert summary['unread'] == ['the file more.txt']
    assert summary['warnings'][0].startswith('1 of 1 held-out facts')

    data = Data(
        edge_index=torch.tensor([[0, 0, 1], [1, 1, 2]]),
        edge_reltype=torch.tensor([[0], [1], [2]]),
        target_edge_index=torch.tensor([[0], [2]]),
        target_edge_type=torch.tensor([1]),
        edge_attr=torch.ones(3, 17),
        num_nodes=3,
    )
    with pytest.warns(UserWarning, match="attribute 'edge_attr' of the Data$"):
        graph = load_graph(data)
    assert len(graph.relations) == 3
    assert graph.facts['test'].tolist() == [[0, 2, 2]]


def test_kgtk_labels(tmp_path):
    files = {
        'facts.tsv': "node1\tlabel\tnode2\nK1\tR1\tJ1\nJ1\tlabel\t'jug'@en\n",
        'names.tsv': "node1\tlabel\tnode2\tid\nK1\tlabel\t'Ofen'@de\te0\n"
        "K1\tlabel\t'big kiln'@en\te1\nR1\tlabel\t'fires'@en\te2\n",
    }
    with pytest.warns(UserWarning, match='1 rows beside the labels'):
        graph = load_graph(write_files(tmp_path, files))
    assert graph.labels == {'K1': 'big kiln', 'J1': 'jug'}
    answers = ExactReasoner(graph).query('SELECT ?x { ?x :fires "jug" }')
    assert list(answers['x']) == ['K1']


def test_questions_from_a_spreadsheet(tmp_path):
    text = 'Question\tAnswers\n"what ""fires"" [jug]"\t"k1|k2"\n'
    (question,) = qa.read_questions(
        write_files(tmp_path, {'q.txt': text}) / 'q.txt'
    )
    assert question[:3] == ('what "fires" jug', ('k1', 'k2'), ('jug',))


@pytest.mark.parametrize('middle', ['3', '0.25', '2020-01-02'])
def test_a_weight_or_a_date_is_no_relation(tmp_path, middle):
    graph = read(tmp_path, f'source,target,weight\na,b,{middle}\n')
    assert named_facts(graph) == {('a', 'edge', 'b')}
    assert graph.fact_values['value'].tolist() == [middle]
    with pytest.raises(ValueError, match='all numbers or dates'):
        read(tmp_path, f'a,{middle},b\n')
    with pytest.warns(UserWarning, match='all numbers or dates'):
        load_graph(pd.DataFrame([['a', middle, 'b']]))


def test_splits_without_a_header_follow_that_of_train(tmp_path):
    files = {'train.csv': 'head,tail,relation\na,b,r\n', 'test.csv': 'b,a,r'}
    graph = load_graph(write_files(tmp_path, files))
    assert named_facts(graph) == {('a', 'r', 'b'), ('b', 'r', 'a')}
