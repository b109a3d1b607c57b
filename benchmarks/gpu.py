"""Checks a GPU's results against the CPU's, then times it at the paper's size.

python benchmarks/gpu.py [DATA] [--peer CHECKOUT]
"""

import argparse
import copy
import itertools
import sys
from contextlib import closing
from pathlib import Path

import torch
from batches import loader_of
from common import product_floor, ranking_floor, report, seconds
from peer import Peer
from torch import Tensor

from torch_geometric_scone.datasets import QueryDataset
from torch_geometric_scone.models import QueryEmbedding
from torch_geometric_scone.training import (
    TrainBatch,
    TrainLoader,
    Updater,
    evaluate,
    preset,
    sigmoid_loss,
)

# Relative errors. A gradient jumps where an entity crosses a cone's axis, so
# rounding moves it far more than it moves a score.
TOLERANCES = {
    'fp32': {'scores': 1e-4, 'gradient': 1e-2},
    'bf16': {'scores': 2e-2, 'gradient': 5e-1},
}


def scores_and_gradient(
    model: QueryEmbedding, batch: TrainBatch, precision: str
) -> dict[str, Tensor]:
    device = next(model.parameters()).device
    batch = batch.to(device)
    with torch.autocast(device.type, torch.bfloat16, precision == 'bf16'):
        scores = batch.scores(model)
        loss = sigmoid_loss(*scores, batch.weight)
    weights = [p for p in model.parameters() if p.dim() > 1]
    gradients = torch.autograd.grad(loss, weights)
    return {
        'scores': torch.cat(scores, dim=1).detach().cpu(),
        'gradient': torch.cat([g.flatten() for g in gradients]).cpu(),
    }


def compare(name: str, ours: Tensor, cpu: Tensor, tolerance: float) -> None:
    error = float((ours - cpu).norm() / cpu.norm())
    print(f'{name + ", error against the CPU":52}{error:10.1e}')
    if not error <= tolerance:
        sys.exit(f'That is more than {tolerance}.')


def check(train: QueryDataset, test: QueryDataset) -> None:
    settings = preset('paper', train.graph)
    on_cpu = settings.build_model(train.graph)
    on_gpu = copy.deepcopy(on_cpu).cuda()
    batch = TrainLoader(train, settings)[1]  # Of conjunctions and negations.
    expected = scores_and_gradient(on_cpu, batch, 'fp32')
    for precision, tolerances in TOLERANCES.items():
        ours = scores_and_gradient(on_gpu, batch, precision)
        for name, limit in tolerances.items():
            compare(f'{precision} {name}', ours[name], expected[name], limit)

    some = test.select(per_shape=20)
    ours_mrr, cpu_mrr = (
        torch.tensor([row['mrr'] for row in evaluate(model, some).values()])
        for model in (on_gpu, on_cpu)
    )
    compare('MRR by shape', ours_mrr, cpu_mrr, 1e-2)


def time_updates(
    train: QueryDataset, name: str, precision: str, count: int, **changes
) -> None:
    settings = preset(
        name, train.graph, device='cuda', precision=precision, **changes
    )
    updater = Updater(settings.build_model(train.graph).cuda(), settings)
    loader = loader_of(train, settings, 'cuda', updater.model)
    floor = None
    if settings.queries != 'facts':
        batches = [loader[step] for step in range(3)]
        floor = 1e3 * product_floor(updater, batches)
    with closing(iter(loader)) as batches:

        def update() -> None:
            for batch in itertools.islice(batches, count):
                updater(batch)

        update()  # Builds the kernels and records the graphs.
        each = seconds(update, 3) / count
    report(
        f'Update with its batch, {settings.model}, {name}, {precision}',
        1e3 * each,
        'ms',
        floor,
    )


def time_ranking(test: QueryDataset) -> None:
    model = preset('paper', test.graph).build_model(test.graph).cuda()
    evaluate(model, test.select(per_shape=20))
    total = seconds(lambda: evaluate(model, test), 3)
    floor = len(test) * ranking_floor(model)
    report(f'Ranking {len(test):,} test queries', total, 's', floor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', nargs='?', default='FB15k-237')
    parser.add_argument('--peer', type=Path, help="the authors' checkout")
    parser.add_argument('--updates', type=int, default=900, help='per timing')
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit('There is no CUDA device here.')

    print(f'{torch.cuda.get_device_name()}, torch {torch.__version__}')
    torch.manual_seed(0)
    train, test = (QueryDataset(args.data, s) for s in ('train', 'test'))
    check(train, test)
    time_updates(train, 'paper', 'bf16', args.updates)
    time_updates(train, 'paper', 'fp32', args.updates)
    time_updates(train, 'small', 'bf16', args.updates)
    time_updates(train, 'default', 'bf16', args.updates)
    time_updates(train, 'default', 'bf16', args.updates, model='complex')
    time_ranking(test)
    report('Peak GPU memory', torch.cuda.max_memory_allocated() / 1e9, 'GB')
    if args.peer is not None:
        peer = Peer(args.peer, train.graph, 'cuda')
        report("Authors' update", 1e3 * peer.update_seconds(train, 9), 'ms')
        each = peer.ranking_seconds(test.select(per_shape=50))
        report("Authors' ranking, per query", 1e3 * each, 'ms')


if __name__ == '__main__':
    main()
