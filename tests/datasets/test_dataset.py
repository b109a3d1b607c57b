import os
import pickle
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from helpers import SHARED, needs_shared

from torch_geometric_scone import Query
from torch_geometric_scone.datasets import (
    QueryDataset,
    load_graph,
    write_benchmark,
)

ONE_HOP = ('e', ('r',))


@pytest.fixture
def folder(benchmark_folder, tmp_path):
    return Path(shutil.copytree(benchmark_folder, tmp_path / 'copy'))


def content(dataset):
    return {
        repr(q): (sorted(q.answer.tolist()), sorted(q.easy_answer.tolist()))
        for q in dataset
    }


def load(path):
    return pickle.loads(path.read_bytes())


def test_written_folder_is_what_the_research_programs_expect(folder, graph):
    assert load_graph(folder).fingerprint == graph.fingerprint
    assert load(folder / 'id2rel.pkl')[1] == '-r0'
    queries = load(folder / 'test-queries.pkl')
    hard, easy = (
        load(folder / f'test-{k}-answers.pkl') for k in ('hard', 'easy')
    )
    assert type(hard) is defaultdict and len(queries) == 16
    expected = {
        repr(Query.from_tuple(q)): (sorted(hard[q]), sorted(easy[q]))
        for members in queries.values()
        for q in members
    }
    dataset = QueryDataset(folder, 'test', de_morgan=True)
    assert content(dataset) == expected and dataset.origin == 'read'
    assert len(QueryDataset(folder, 'test')) == len(dataset) - 20
    with pytest.raises(FileExistsError):
        write_benchmark(graph, folder)


@pytest.mark.parametrize('split', ['train', 'val', 'test'])
def test_missing_files_are_computed(folder, split):
    before = content(QueryDataset(folder, split))
    for path in folder.glob('*answers.pkl'):
        path.unlink()
        assert content(QueryDataset(folder, split)) == before
    for path in folder.glob('*.pkl'):
        path.unlink()
    dataset = QueryDataset(folder, split)
    assert dataset.origin == 'sampled' and len(dataset) > 0


@needs_shared
@pytest.mark.parametrize('split', ['train', 'test'])
def test_computed_answers_equal_another_programs(split, tmp_path):
    theirs = SHARED / 'data' / 'UMLS-betae'
    for path in theirs.iterdir():
        if 'answers' not in path.name:
            shutil.copyfile(path, tmp_path / path.name)
    ours, read = (
        QueryDataset(f, split, de_morgan=True) for f in (tmp_path, theirs)
    )
    assert content(ours) == content(read)


@pytest.mark.parametrize('protocol', [2, 3, 4, 5])
def test_answer_files_win_and_changes_are_noticed(folder, protocol):
    QueryDataset(folder, 'test')
    path = folder / 'test-easy-answers.pkl'
    changed = defaultdict(set, {query: {7} for query in load(path)})
    path.write_bytes(pickle.dumps(changed, protocol))
    assert {
        tuple(q.easy_answer.tolist()) for q in QueryDataset(folder, 'test')
    } == {(7,)}


def test_processed_data_is_reused_or_rebuilt(folder, tmp_path, capsys):
    def is_processed(**options):
        QueryDataset(folder, 'val', processed_dir=tmp_path / 'out', **options)
        return 'Reading' in capsys.readouterr().err

    files = sorted(folder.iterdir())
    assert is_processed() and not is_processed()
    assert is_processed(force_reload=True)
    (path,) = (tmp_path / 'out').iterdir()
    path.write_bytes(path.read_bytes()[:500])
    assert is_processed() and not is_processed()
    assert sorted(folder.iterdir()) == files


def test_filters_and_transforms(folder):
    def mark(query):
        query.name = query.shape_name
        return query

    dataset = QueryDataset(
        folder,
        'val',
        pre_transform=mark,
        pre_filter=lambda q: q.shape_name == '2p',
    )
    assert [query.name for query in dataset] == ['2p'] * 10
    assert len(QueryDataset(folder, 'val', pre_filter=lambda _: False)) == 0
    assert QueryDataset(folder, 'val', transform=mark)[0].name == '1p'
    with pytest.raises(ValueError, match="'split' must be"):
        QueryDataset(folder, 'valid')


@pytest.mark.parametrize(
    'name', ['id2ent.pkl', 'test-queries.pkl', 'test-hard-answers.pkl']
)
def test_a_pickle_that_names_a_function_is_not_run(folder, name):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(folder / 'ran'),)

    (folder / name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match=f'{name}: it names .*mkdir'):
        QueryDataset(folder, 'test')
    assert not (folder / 'ran').exists()


@pytest.mark.parametrize(
    ('name', 'data', 'message'),
    [
        ('stats.txt', b'entities 30', 'numentity: N'),
        ('stats.txt', b'numentity: 30\nnumrelations: 5', 'must be even'),
        (
            'stats.txt',
            b'numentity: 9\nnumrelations: 6',
            'train.txt: Entity id 29',
        ),
        ('train.txt', b'0\t0\t1\n', 'lacks its inverse'),
        ('train.txt', b'0\t0\t1\n1\t1\n', 'line 2'),
        ('train.txt', b'a\tr\tb\n', 'holds ids'),
        ('id2ent.pkl', pickle.dumps({0: 'a'}), 'exactly the 30 ids'),
        (
            'test-queries.pkl',
            pickle.dumps({ONE_HOP: {(0, (1,))}})[:-9],
            'Cannot read',
        ),
        ('test-queries.pkl', pickle.dumps([]), 'a dict'),
        (
            'test-queries.pkl',
            pickle.dumps({ONE_HOP: {(30, (1,))}}),
            'Entity id 30',
        ),
        (
            'test-queries.pkl',
            pickle.dumps({ONE_HOP: {(0, (1, 2))}}),
            'Malformed',
        ),
        (
            'test-queries.pkl',
            pickle.dumps({('e', ('x',)): set()}),
            'Malformed',
        ),
        ('test-hard-answers.pkl', pickle.dumps({}), 'no answer to rank'),
    ],
)
def test_bad_files(folder, name, data, message):
    (folder / name).write_bytes(data)
    with pytest.raises(ValueError, match=message):
        QueryDataset(folder, 'test')


def test_select(benchmark_folder):
    dataset = QueryDataset(benchmark_folder, 'test')
    expected = [str(q) for q in dataset if q.shape_name in ('2i', 'up')]
    assert [str(q) for q in dataset.select('up', '2i')] == expected
    few = dataset.select('up', '2i').select(per_shape=3)
    assert sorted(q.shape_name for q in few) == ['2i'] * 3 + ['up'] * 3
    assert len(few.select('1p').select(per_shape=3)) == 0
    with pytest.raises(ValueError, match="no query shape '2x'"):
        dataset.select('2x')
