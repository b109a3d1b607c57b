import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from .. import training
from ..datasets import write_benchmark
from ..datasets._source import Source, open_source
from ..training._device import choose_device
from ..training._metrics import Metrics
from ..training._processes import first_rank_first, process_group, rank
from ..training._progress import say
from ..training._run import Record


def _inspect(args: Namespace) -> None:
    summary = _open(args).summary()
    lines = []
    for key, value in summary.items():
        items = value.items() if isinstance(value, dict) else [('', value)]
        cells = [f'{name} {_cell(item)}'.strip() for name, item in items]
        lines.append(f'{key:12}{", ".join(cells) or "nothing"}')
    _print(args, summary, '\n'.join(lines))


def _sample(args: Namespace) -> None:
    counts = write_benchmark(
        _open(args).graph,
        args.out,
        seed=args.seed or 0,
        num_train=args.train_queries,
        num_held_out=args.held_out_queries,
    )
    lines = ['shape' + ''.join(f'{split:>10}' for split in counts)]
    for shape in counts['test']:
        cells = [f'{row.get(shape, 0):10,}' for row in counts.values()]
        lines.append(f'{shape:5}' + ''.join(cells))
    _print(args, counts, '\n'.join(lines))


def _train(args: Namespace) -> None:
    flags = ('model', 'minutes', 'steps', 'seed', 'precision')
    given = {
        f: getattr(args, f) for f in flags if getattr(args, f) is not None
    }
    options = ('preset', 'resume', 'device', 'root', 'labels', 'attributes')
    for name, _ in args.set:
        if name in (*options, 'data', 'out'):
            raise ValueError(
                f'{name!r} is an argument of its own, not a setting'
            )
    device = choose_device(args.device)
    with process_group(device):
        training.train(
            args.data,
            args.out,
            **{option: getattr(args, option) for option in options},
            **dict(args.set) | given,
        )
        say(f'The run is in {args.out}.')


def _evaluate(args: Namespace) -> None:
    split = 'val' if args.split == 'valid' else args.split
    device = choose_device(args.device)
    with process_group(device):
        run = training.load_run(args.run, device)
        rank_split = _rank_ogb_links if args.ogb else _rank_queries
        metrics = rank_split(run, split, args)
        _print(args, metrics, training.format_metrics(metrics))


def _rank_queries(run: training.Run, split: str, args: Namespace) -> Metrics:
    with first_rank_first():
        dataset = run.dataset(
            split, args.data, root=args.root, de_morgan=args.de_morgan
        )
    if args.max_queries is not None:
        dataset = dataset.select(per_shape=args.max_queries)
    if len(dataset) == 0:
        raise ValueError(f'The {args.split} split has no queries to rank')
    return training.evaluate(run.model, dataset, progress=True)


def _rank_ogb_links(run: training.Run, split: str, args: Namespace) -> Metrics:
    if args.de_morgan or args.max_queries is not None:
        raise ValueError('--ogb takes neither --de-morgan nor --max-queries')
    record = Record.read(run.folder)
    data = args.data or record.data
    record.check_graph(open_source(data, args.root, run.settings.seed))
    return training.evaluate_ogb(
        run.model, data, split, root=args.root, progress=True
    )


def _import_checkpoint(args: Namespace) -> None:
    run = training.import_checkpoint(
        args.authors_run, args.data, args.out, root=args.root
    )
    say(f'Imported {run.model} into {args.out}.')


def _open(args: Namespace) -> Source:
    seed = args.seed or 0
    return open_source(
        args.data, args.root, seed, args.labels, args.attributes
    )


def _cell(value: int | str) -> str:
    return f'{value:,}' if isinstance(value, int) else value


def _print(args: Namespace, result: Any, text: str) -> None:
    if rank() == 0:
        print(json.dumps(result) if args.json else text)


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    'inspect': _inspect,
    'sample': _sample,
    'train': _train,
    'evaluate': _evaluate,
    'import-checkpoint': _import_checkpoint,
}
