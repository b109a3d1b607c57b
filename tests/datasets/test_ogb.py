import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY

from torch_geometric_scone import Query, SConE
from torch_geometric_scone.cli import main
from torch_geometric_scone.datasets import QueryDataset, load_graph
from torch_geometric_scone.datasets._ogb import import_ogb
from torch_geometric_scone.training import evaluate_ogb, train

TYPES = {'protein': 20, 'drug': 10}


def random_splits(typed):
    rng = np.random.default_rng(0)
    splits = {}
    for name, size in (('train', 300), ('valid', 20), ('test', 20)):
        columns = splits[name] = {'relation': rng.integers(3, size=size)}
        for end in ('head', 'tail'):
            count = np.full(size, 30)
            if typed:
                kinds = columns[f'{end}_type'] = rng.choice(list(TYPES), size)
                count = np.array([TYPES[kind] for kind in kinds])
            columns[end] = rng.integers(count)
            if name != 'train':
                shift = rng.integers(1, count[:, None], (size, 7))
                false = (columns[end][:, None] + shift) % count[:, None]
                columns[f'{end}_neg'] = false
    return splits


def save_with_ogb(root, splits):
    typed = 'head_type' in splits['train']
    saver = import_ogb('io').DatasetSaver('ogbl-toy', typed, 1, f'{root}/ogb')
    edge_index = np.stack([splits['train']['head'], splits['train']['tail']])
    graph = {'edge_index': edge_index, 'num_nodes': 30}
    if typed:
        edges = {('drug', 'binds', 'protein'): edge_index % 10}
        graph = {'edge_index_dict': edges, 'num_nodes_dict': TYPES}
    saver.save_graph_list([graph])
    saver.save_split(splits, 'random')
    return Path(saver.dataset_dir)


def write_gzip(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress('\n'.join(lines).encode()))


def name_of(columns, end, row, entity):
    kinds = columns.get(f'{end}_type')
    return str(entity) if kinds is None else f'{kinds[row]}:{entity}'


@pytest.fixture(params=[False, True], ids=['untyped', 'typed'])
def toy(request, tmp_path):
    splits = random_splits(request.param)
    return save_with_ogb(tmp_path, splits), splits


def test_facts_keep_their_names(toy):
    folder, splits = toy
    graph, columns = load_graph(folder), splits['train']
    expected = {
        (
            name_of(columns, 'head', i, columns['head'][i]),
            str(columns['relation'][i]),
            name_of(columns, 'tail', i, columns['tail'][i]),
        )
        for i in range(300)
    }
    assert expected == {
        (graph.entities[h], graph.relations[r // 2], graph.entities[t])
        for h, r, t in graph.facts['train']
    }
    assert graph.num_nodes == 30
    assert QueryDataset(folder, 'test').origin == 'sampled'


def test_metrics_match_ranking_one_by_one(toy):
    folder, splits = toy
    graph, columns = load_graph(folder), splits['test']
    model = SConE(30, 6, 8, num_bases=2, mlp_channels=8)
    ranks = []
    for i, relation in enumerate(columns['relation']):
        for source, target in (('head', 'tail'), ('tail', 'head')):
            anchor = name_of(columns, source, i, columns[source][i])
            query = Query.anchor(graph.entity_id(anchor))
            scores = model(query.project(2 * relation + (source == 'tail')))[0]
            true, *false = (
                scores[graph.entity_id(name_of(columns, target, i, entity))]
                for entity in [
                    columns[target][i],
                    *columns[f'{target}_neg'][i],
                ]
            )
            ranks.append(1 + sum(bool(score > true) for score in false))
    row = evaluate_ogb(model, folder)['ogb']
    assert row['queries'] == 40
    assert row['mrr'] == pytest.approx(np.mean(1 / np.array(ranks)))
    assert row['hits@3'] == pytest.approx(np.mean(np.array(ranks) <= 3))

    with pytest.raises(FloatingPointError, match='NaN'):
        evaluate_ogb(lambda *args: model(*args) * torch.nan, folder)
    with pytest.raises(ValueError, match='no false heads'):
        evaluate_ogb(model, folder, 'train')


def test_the_published_layout_by_name(tmp_path, capsys):
    """Text files and one pickle per split, unlike `DatasetSaver`'s."""
    folder = tmp_path / 'ogbl_wikikg2'
    write_gzip(folder / 'raw/edge.csv.gz', ['0,1'])
    write_gzip(folder / 'raw/num-node-list.csv.gz', ['30'])
    write_gzip(folder / 'raw/num-edge-list.csv.gz', ['1'])
    names = ['NA', '007', *(f'Q{i}' for i in range(28))]
    rows = [f'{i},{name}' for i, name in enumerate(names)][::-1]
    write_gzip(folder / 'mapping/nodeidx2entityid.csv.gz', ['idx,id', *rows])
    (folder / 'split/time').mkdir(parents=True)
    for name, columns in random_splits(typed=False).items():
        torch.save(columns, folder / f'split/time/{name}.pt')

    run = train(
        'ogbl-wikikg2', tmp_path / 'run', root=tmp_path, steps=2, **TINY
    )
    assert run.graph.entities == names
    assert main(['evaluate', str(run.folder), '--ogb', '--json']) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed['ogb'] == pytest.approx(
        evaluate_ogb(run.model, folder)['ogb']
    )


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_splits(toy, tmp_path):
    folder, splits = toy
    path = folder / 'split/random/split_dict.pt'
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match='Cannot read .*split_dict.pt'):
        load_graph(folder)

    torch.save({'train': MakesFolder(tmp_path / 'made')}, path)
    with pytest.raises(ValueError, match='mkdir'):
        load_graph(folder)
    assert not (tmp_path / 'made').exists()

    splits['train']['head'][:] = 30 if len(splits['train']) == 3 else 10
    torch.save(splits, path)
    with pytest.raises(ValueError, match='out of range'):
        load_graph(folder)


def test_importing_ogb_starts_no_version_check():
    code = (
        'from torch_geometric_scone.datasets._ogb import import_ogb;'
        'print(import_ogb("version").check_outdated)'
    )
    assert subprocess.check_output([sys.executable, '-c', code]).split() == [
        b'None'
    ]
