import json
import os

import pytest
import torch

from torch_geometric_scone import Query
from torch_geometric_scone.training import import_checkpoint, train

CONFIG = {
    'geo': 'scone',
    'distance_type': 'cosine',
    'att_mode': 'stack',
    'logic_mode': 'geometry',
    'proj_net': 'rtrans',
    'conj_mode': 'all',
    'proj_mode': '(8,2)',
    'nentity': 30,
    'nrelation': 6,
    'hidden_dim': 2,
    'gamma': 6.0,
    'delta_none': 0.5,
    'psi_axis_distance': 1.0,
    'center_reg': 0.02,
    'batch_size': 4,
    'negative_sample_size': 4,
    'learning_rate': 0.1,
    'max_steps': 1,
}


@pytest.fixture
def theirs(tmp_path):
    weights = {
        'entity_embedding': torch.randn(30, 2),
        'modulus': torch.tensor([0.5]),
        'projection.rel_base': torch.randn(30, 4, 4),
        'projection.rel_bias': torch.randn(30, 4),
        'projection.rel_att': torch.randn(6, 30),
    }
    torch.save({'model_state_dict': weights}, tmp_path / 'checkpoint')
    (tmp_path / 'config.json').write_text(json.dumps(CONFIG))
    return tmp_path


def test_import(theirs, benchmark_folder):
    run = import_checkpoint(theirs, benchmark_folder, theirs / 'ours')
    weights = torch.load(theirs / 'checkpoint')['model_state_dict']
    axis = torch.pi * (weights['entity_embedding'] / 4).tanh()
    expected = 6 - 0.5 * (axis - axis[3]).abs().sum(1)
    torch.testing.assert_close(run.model(Query.anchor(3))[0], expected)
    with pytest.raises(FileExistsError):
        import_checkpoint(theirs, benchmark_folder, theirs / 'ours')
    with pytest.raises(ValueError, match='cannot be resumed'):
        train(benchmark_folder, theirs / 'ours', resume=True)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'distance_type': 'sine'}, "distance_type is 'sine'"),
        ({'logic_mode': 'attention'}, "logic_mode is 'attention'"),
        ({'att_mode': 'dot_prod'}, "att_mode is 'dot_prod'"),
        ({'nentity': 31}, 'another graph'),
        ({'proj_mode': 'exit()'}, 'proj_mode'),
        ({'hidden_dim': 3}, 'size mismatch'),
    ],
)
def test_refusals(theirs, benchmark_folder, change, message):
    (theirs / 'config.json').write_text(json.dumps(CONFIG | change))
    with pytest.raises(ValueError, match=message):
        import_checkpoint(theirs, benchmark_folder, theirs / 'ours')
    assert not (theirs / 'ours').exists()


def test_damaged_or_hostile_checkpoints(theirs, benchmark_folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(theirs / 'ran'),)

    os.truncate(theirs / 'checkpoint', 1000)
    with pytest.raises(ValueError, match='cut short'):
        import_checkpoint(theirs, benchmark_folder, theirs / 'ours')
    torch.save(Trap(), theirs / 'checkpoint')
    with pytest.raises(ValueError, match='more than tensors'):
        import_checkpoint(theirs, benchmark_folder, theirs / 'ours')
    assert not (theirs / 'ran').exists()
