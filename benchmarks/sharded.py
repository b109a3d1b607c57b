"""Measures what a rank holds and sends while it trains on a made-up graph.

torchrun --nproc-per-node 2 benchmarks/sharded.py [--copies] [--model complex]

It reads the memory from /proc, so it needs Linux.
"""

import argparse
import re
import tempfile
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist
from common import report
from planted import make_graph

from torch_geometric_scone._processes import (
    first_rank_first,
    gather_objects,
    process_group,
    rank,
    world_size,
)
from torch_geometric_scone.datasets import Source
from torch_geometric_scone.runs import share_graph, write_graph
from torch_geometric_scone.training import preset
from torch_geometric_scone.training._trainer import Trainer

CHANNELS, UPDATES = 100, 50


def own_gigabytes() -> float:
    """Leaves out mapped files, which the system can drop."""
    status = Path('/proc/self/status').read_text()
    return int(re.findall(r'RssAnon:\s+(\d+)', status)[0]) * 1024 / 1e9


def measure(args: argparse.Namespace, folder: Path) -> None:
    idle, (graph, _) = own_gigabytes(), make_graph(args.scale)
    for split in graph.facts:
        graph.adjacency(split)
    unshared = own_gigabytes() - idle
    with first_rank_first():  # As in training.
        if rank() == 0:
            write_graph(folder, graph)
        share_graph(folder, graph)
    shared = own_gigabytes() - idle
    settings = preset(
        'default',
        graph,
        model=args.model,
        hidden_channels=CHANNELS // (2 if args.model == 'complex' else 1),
        sharded=not args.copies,
    )
    source = Source(graph, name=graph.fingerprint)
    trainer = Trainer(source, settings, torch.device('cpu'), folder)
    updater = trainer._make_updater()
    batches = [trainer.loader[step] for step in range(UPDATES)]
    updater(batches[0])

    exchange, sent = dist.all_to_all_single, []

    def counted(out: torch.Tensor, x: torch.Tensor, *sizes) -> None:
        sent.append(x.nbytes * (1 - sizes[1][rank()] / max(1, len(x))))
        exchange(out, x, *sizes)

    with mock.patch.object(dist, 'all_to_all_single', counted):
        for batch in batches:
            updater(batch)
    state = updater.state_dict()
    held = sum(x.nbytes for name, x in state.items() if 'node_emb' in name)
    others = [p for p in trainer.model.parameters() if not p.grad.is_sparse]
    if rank() == 0:
        print(f'{graph}, {world_size()} ranks')
        report('Entity table and moments, a rank', held / 1e9, 'GB')
        report('The graph with its indexes, a rank', unshared, 'GB')
        report('  what stays once its arrays are mapped', shared, 'GB')
        report('Memory in training, a rank', own_gigabytes(), 'GB')
        report(
            'Rows and their gradients sent', sum(sent) / UPDATES / 1e6, 'MB'
        )
        report('Other gradients', sum(p.nbytes for p in others) / 1e6, 'MB')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--scale', type=float, default=1.0)
    parser.add_argument('--model', default='scone')
    parser.add_argument('--copies', action='store_true', help='do not shard')
    args = parser.parse_args()
    with (
        process_group(torch.device('cpu')),
        tempfile.TemporaryDirectory() as folder,
    ):
        measure(args, Path(gather_objects(folder)[0]))


if __name__ == '__main__':
    main()
