"""Times the CPU path at the paper's size, each figure beside a floor.

python benchmarks/cpu.py [DATA] [--peer CHECKOUT]
"""

import argparse
import tempfile
from pathlib import Path

import torch
from common import (
    SCONE,
    UNTIL_FIRST_UPDATE,
    product_floor,
    product_seconds,
    ranking_floor,
    report,
    run_python,
    seconds,
)
from peer import Peer

from torch_geometric_scone._device import fastest_precision
from torch_geometric_scone.datasets import QueryDataset, load_graph
from torch_geometric_scone.graph._sampler import sample_split
from torch_geometric_scone.training import (
    TrainLoader,
    Updater,
    evaluate,
    preset,
)


def measure_commands(data: str, folder: Path) -> None:
    def train(name: str, *options: str) -> list[str]:
        out = str(folder / name)
        return ['train', data, '--out', out, '--device=cpu', *options]

    def start(name: str, *options: str) -> float:
        arguments = ['-c', UNTIL_FIRST_UPDATE, *train(name, *options)]
        return seconds(lambda: run_python(*arguments))

    importing = ['-c', 'import torch_geometric']
    idle = run_python(*importing)
    floor = seconds(lambda: run_python(*importing), 3)
    for name in ('small', 'paper'):
        start(f'{name}-first', f'--preset={name}')
        second = start(f'{name}-second', f'--preset={name}')
        report(f'Second start to first update, {name}', second, 's', floor)

    options = ['--preset=paper', '--steps=30', '--precision=fp32']
    training = run_python(*SCONE, *train('run', *options))
    weights = (folder / 'run/model.safetensors').stat().st_size / 1e9
    # Weights, gradients and Adam's two moments.
    report('Peak memory, scone train', training, 'GB', idle + 4 * weights)
    run = str(folder / 'run')
    ranking = run_python(*SCONE, 'evaluate', run, '--device=cpu')
    report('Peak memory, scone evaluate', ranking, 'GB', idle + weights)


def time_sampling(data: str) -> None:
    graph = load_graph(data)
    sample_split(graph, 'train', count=10)  # Loads the compiled kernels.
    parts = []
    total = seconds(
        lambda: parts.extend(sample_split(graph, 'train').values())
    )
    floor = seconds(lambda: [part.answers.values.copy() for part in parts])
    count = sum(part.queries.size for part in parts)
    report(f'Sampling {count:,} queries with answers', total, 's', floor)


def time_update(train: QueryDataset, name: str, precision: str) -> float:
    """Averages over whole cycles of three updates, as the paper's go."""
    settings = preset(name, train.graph, precision=precision)
    updater = Updater(settings.build_model(train.graph), settings)
    loader = TrainLoader(train, settings)
    count = 3 if name == 'paper' else 60
    batches = [loader[step] for step in range(count)]

    def update() -> None:
        for batch in batches:
            updater(batch)

    update()
    each = seconds(update, 5) / count
    title = f'Update, {name}, {precision}'
    report(title, 1e3 * each, 'ms', 1e3 * product_seconds(update) / count)
    ideal = product_floor(updater, batches)
    report(
        '  against its products at peak rate', 1e3 * each, 'ms', 1e3 * ideal
    )
    batching = seconds(lambda: [loader[step] for step in range(60)], 3) / 60
    report('  sampling and batching, as a share', 100 * batching / each, '%')
    return each


def time_ranking(test: QueryDataset) -> float:
    model = preset('paper', test.graph).build_model(test.graph)
    evaluate(model, test.select(per_shape=5))
    some = test.select(per_shape=500)
    each = seconds(lambda: evaluate(model, some), 3) / len(some)
    report('Ranking, per query', 1e3 * each, 'ms', 1e3 * ranking_floor(model))
    return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', nargs='?', default='FB15k-237')
    parser.add_argument('--peer', type=Path, help="the authors' checkout")
    args = parser.parse_args()

    print(f'{torch.get_num_threads()} threads, torch {torch.__version__}')
    # First, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder:
        measure_commands(args.data, Path(folder))
    time_sampling(args.data)

    torch.manual_seed(0)
    train, test = (QueryDataset(args.data, s) for s in ('train', 'test'))
    fastest = fastest_precision(torch.device('cpu'))
    time_update(train, 'small', fastest)
    updates = {
        precision: time_update(train, 'paper', precision)
        for precision in dict.fromkeys(['fp32', fastest])
    }
    ranking = time_ranking(test)
    if args.peer is None:
        return

    peer = Peer(args.peer, train.graph)
    theirs = peer.update_seconds(train, 1)
    report("Authors' update", 1e3 * theirs, 'ms')
    for precision, ours in updates.items():
        report(f'  speed-up in {precision}', theirs / ours, 'x')
    theirs = peer.ranking_seconds(test.select(per_shape=10))
    report("Authors' ranking, per query", 1e3 * theirs, 'ms')
    report('  speed-up', theirs / ranking, 'x')


if __name__ == '__main__':
    main()
