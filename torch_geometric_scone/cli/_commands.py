r"""The commands that read graphs, and that make, change and draw runs."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from .._log import logger
from .._text import aligned, printable
from . import _options as shared
from ._format import format_summary
from ._options import (
    argument,
    count,
    declarations_of,
    option,
    settings_of,
    switch,
)
from ._output import (
    check_picture,
    print_result,
    save_picture,
    warnings_said_last,
)

_MODEL = (
    "a built-in model or one from --import; 'scone' is the paper's, 'complex' "
    'spends the whole budget on the predictor, and an unknown name lists the '
    'others (default: arcone, or scone with another preset)'
)
_PRESET = (
    "'default' trains for 5 minutes, 'small' does so with nothing but the "
    "published architecture, 'paper' is the SConE authors' recipe, and 'full' "
    'is ComplEx for a GPU'
)
_SET = 'change a setting, or a model argument, such as hidden_channels=64'
_TRAIN_QUERIES = (
    'per multi-hop shape, and a tenth with negation (default: as many as '
    'one-hop queries)'
)
_HELD_OUT_QUERIES = (
    'per multi-hop shape in valid and test (default: up to 1000 and 5000); '
    'with --balanced, answers per reduced shape (default: up to 2000 and '
    '10000)'
)
_HELD_OUT_SHAPES = (
    "of valid and test, such as 2p 4i (default: the benchmarks' 14, and 4p "
    'and 4i too with --balanced)'
)
_BALANCED = (
    'keep equally many held-out answers for each simpler shape that is left '
    'once the known facts are used'
)
_EDITS = 'facts, values or labels to {}, in any format of DATA'
_TABLES = (
    'of models, projection, conjunction, psi, dimension and delta (default: '
    'all, or models with --models)'
)
_MODELS = (
    'the rows of the table models, each tested against the last. NAME:graph '
    "ranks by the graph reasoner, as complex does (default: the paper's five)"
)
_PICTURE = (
    'training curves, valid MRR by shape, how often completions are true, or '
    "a query's tree or cones"
)

Table = Literal[
    'models', 'projection', 'conjunction', 'psi', 'dimension', 'delta'
]
Preset = Literal['default', 'small', 'paper', 'full']
Picture = Literal['curves', 'shapes', 'reliability', 'tree', 'cones']
NewRun = Annotated[str, option('RUN', 'a new or empty folder for the run')]
Labels = Annotated[str | None, option('FILE', 'rows of entity and label')]
Attributes = Annotated[
    str | None,
    option(
        'FILE', 'rows of entity, attribute and value, or a column for each'
    ),
]
Precision = Annotated[
    Literal['fp32', 'bf16'] | None,
    option(None, 'of matrix products (default: the faster on the device)'),
]
Shapes = Annotated[
    list[str] | None,
    option(
        'SHAPE...', "to train on, such as 1p 2i (default: the benchmarks' ten)"
    ),
]
Tensorboard = Annotated[
    bool, switch('--tensorboard', 'log the validations for TensorBoard')
]
Settings = Annotated[list[str] | None, option('NAME=VALUE', _SET, '--set')]


def inspect(
    data: shared.Data,
    seed: shared.Seed = None,
    labels: Labels = None,
    attributes: Attributes = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    declare: shared.Declare = None,
    root: shared.Root = 'datasets',
    as_json: shared.Json = False,
) -> None:
    r"""Say what a graph holds, and propose a schema for tables."""
    from ..datasets import NeedsSchema, Options, open_source

    options = Options(
        columns,
        separator,
        encoding,
        decimal,
        dates,
        schema,
        declarations_of(declare),
    )
    read = partial(
        open_source, data, root, seed or 0, labels, attributes, options
    )
    try:
        summary = read().summary()
    except NeedsSchema as refusal:
        logger.info(printable(f'{refusal.cause}.'))
        logger.info('Check this schema, save it, and pass it as --schema.')
        options.schema = refusal.schema
        try:
            summary = read().summary()
        except ValueError as error:
            raise NeedsSchema(str(error), refusal.schema) from None
    print_result(as_json, summary, format_summary(summary, not schema))


def load(
    data: shared.Data,
    out: NewRun,
    seed: shared.Seed = None,
    labels: Labels = None,
    attributes: Attributes = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    declare: shared.Declare = None,
    root: shared.Root = 'datasets',
) -> None:
    r"""Make a run without training, for stated answers and questions."""
    from .. import training

    training.load(
        data, out, root=root, seed=seed or 0, labels=labels,
        attributes=attributes, columns=columns, separator=separator,
        encoding=encoding, decimal=decimal, dates=dates, schema=schema,
        declare=declarations_of(declare),
    )  # fmt: skip
    logger.info(f'The run is in {out}.')


def sample(
    data: shared.Data,
    out: Annotated[str, option('DIR', 'a new or empty folder')],
    train_queries: Annotated[int | None, count('N', _TRAIN_QUERIES)] = None,
    held_out_queries: Annotated[
        int | None, count('N', _HELD_OUT_QUERIES)
    ] = None,
    shapes: Annotated[
        list[str] | None, option('SHAPE...', _HELD_OUT_SHAPES)
    ] = None,
    balanced: Annotated[bool, switch('--balanced', _BALANCED)] = False,
    seed: shared.Seed = None,
    labels: Labels = None,
    attributes: Attributes = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    declare: shared.Declare = None,
    root: shared.Root = 'datasets',
    as_json: shared.Json = False,
) -> None:
    r"""Sample queries into a benchmark folder."""
    from ..datasets import Options, open_source, write_benchmark

    options = Options(
        columns,
        separator,
        encoding,
        decimal,
        dates,
        schema,
        declarations_of(declare),
    )
    source = open_source(data, root, seed or 0, labels, attributes, options)
    source.report()
    counts = write_benchmark(
        source.graph,
        out,
        seed=seed or 0,
        num_train=train_queries,
        num_held_out=held_out_queries,
        shapes=shapes,
        balanced=balanced,
    )
    rows = [['shape', *counts]]
    for shape in counts['test'] | counts['train']:
        rows.append(
            [shape, *(f'{n.get(shape, 0):,}' for n in counts.values())]
        )
    print_result(as_json, counts, aligned(rows))


def train(
    data: shared.Data,
    out: NewRun,
    model: Annotated[str | None, option('NAME', _MODEL)] = None,
    preset: Annotated[Preset | None, option(None, _PRESET)] = None,
    resume: Annotated[
        bool, switch('--resume', 'continue the run in RUN')
    ] = False,
    minutes: shared.Minutes = None,
    steps: shared.Steps = None,
    device: shared.BestDevice = None,
    precision: Precision = None,
    shapes: Shapes = None,
    tensorboard: Tensorboard = False,
    text: Annotated[
        bool,
        switch(
            '--text',
            "let the entities' labels and descriptions inform predictions",
        ),
    ] = False,
    encoder: Annotated[
        str | None,
        option(
            'NAME',
            'for --text: a model of sentence-transformers, or its folder',
        ),
    ] = None,
    assignments: Settings = None,
    seed: shared.Seed = None,
    labels: Labels = None,
    attributes: Attributes = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    declare: shared.Declare = None,
    root: shared.Root = 'datasets',
    imports: shared.Imports = None,
) -> None:
    r"""Train a model into a run folder."""
    from .. import training
    from .._device import choose_device
    from .._processes import process_group

    settings = settings_of(
        assignments,
        model=model,
        text=text or bool(encoder) or None,
        encoder=encoder,
        minutes=minutes,
        steps=steps,
        seed=seed,
        precision=precision,
        shapes=shapes,
    )
    arguments = _joined(
        settings,
        data=data,
        out=out,
        preset=preset,
        resume=resume,
        device=device,
        root=root,
        labels=labels,
        attributes=attributes,
        tensorboard=tensorboard,
        columns=columns,
        separator=separator,
        encoding=encoding,
        decimal=decimal,
        dates=dates,
        schema=schema,
        declare=declarations_of(declare),
    )
    with process_group(choose_device(device)):
        training.train(**arguments)
        logger.info(f'The run is in {out}.')


def update(
    run: shared.RunFolder,
    add: Annotated[
        list[str] | None, option('FILE...', _EDITS.format('add'))
    ] = None,
    remove: Annotated[
        list[str] | None, option('FILE...', _EDITS.format('remove'))
    ] = None,
    reject: Annotated[
        list[str] | None,
        option('FILE...', 'facts that are false, and never to be predicted'),
    ] = None,
    labels: Annotated[
        str | None, option('FILE', 'labels that replace the old ones')
    ] = None,
    attributes: Annotated[
        str | None, option('FILE', 'values that replace the old ones')
    ] = None,
    minutes: Annotated[
        float | None, option('M', 'also train on from the present weights')
    ] = None,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    declare: shared.Declare = None,
    device: shared.BestDevice = None,
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Add to a run's graph, or remove from it."""
    from ..datasets import Options, Update
    from ..training import update_folder

    edits = Update(add, remove, reject, labels, attributes)
    options = Options(
        columns,
        separator,
        encoding,
        decimal,
        dates,
        schema,
        declarations_of(declare),
    )
    counts = update_folder(Path(run), edits, options, minutes, device)
    if as_json:
        print_result(as_json, counts, '')


def compare(
    data: shared.Data,
    out: Annotated[
        str,
        option(
            'DIR', 'a folder for the runs; the same command continues in it'
        ),
    ],
    tables: Annotated[list[Table] | None, option('TABLE...', _TABLES)] = None,
    models: Annotated[list[str] | None, option('NAME...', _MODELS)] = None,
    seeds: Annotated[
        list[int] | None, count('S...', '(default: 0 1 2)')
    ] = None,
    preset: Annotated[
        Literal['small', 'paper'], option(None, 'of every run')
    ] = 'small',
    minutes: shared.Minutes = None,
    steps: shared.Steps = None,
    device: shared.BestDevice = None,
    precision: Precision = None,
    shapes: Shapes = None,
    tensorboard: Tensorboard = False,
    assignments: Settings = None,
    split: shared.Split = 'test',
    max_queries: shared.MaxQueries = None,
    graph: shared.OtherGraph = None,
    triples: shared.Triples = False,
    by_missing_facts: shared.ByMissingFacts = False,
    answer_sizes: shared.AnswerSizes = False,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    schema: shared.Schema = None,
    root: shared.Root = 'datasets',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Compare models over seeds, and write the tables."""
    from .. import training
    from .._device import choose_device
    from .._processes import process_group

    settings = settings_of(
        assignments,
        minutes=minutes,
        steps=steps,
        precision=precision,
        shapes=shapes,
    )
    arguments = _joined(
        settings,
        data=data,
        out=out,
        tables=tables,
        models=models,
        seeds=seeds or [0, 1, 2],
        preset=preset,
        split='val' if split == 'valid' else split,
        max_queries=max_queries,
        graph=graph,
        triples=triples,
        by_missing_facts=by_missing_facts,
        answer_sizes=answer_sizes,
        device=device,
        root=root,
        tensorboard=tensorboard,
        columns=columns,
        separator=separator,
        encoding=encoding,
        decimal=decimal,
        dates=dates,
        schema=schema,
    )
    with process_group(choose_device(device)):
        comparison = training.compare(**arguments)
        print_result(
            as_json, comparison, training.format_comparison(comparison)
        )
        logger.info(f'tables.tex and results.csv are in {out}.')


def _joined(settings: dict[str, Any], /, **arguments: Any) -> dict[str, Any]:
    if clashes := settings.keys() & arguments:
        raise ValueError(
            f'{min(clashes)!r} is an argument of its own, not a setting'
        )
    return settings | arguments


def plot(
    run: shared.RunFolder,
    picture: Annotated[Picture, argument('PICTURE', _PICTURE)],
    sparql: shared.Sparql = None,
    *,
    out: Annotated[str, option('FILE', 'a .png, .svg or .pdf')],
    imports: shared.Imports = None,
) -> None:
    r"""Draw a run or a query."""
    from .. import plot
    from ..runs import load_run

    def query() -> str:
        if sparql is None:
            raise ValueError(f'The {picture} picture needs a SPARQL query')
        return sys.stdin.read() if sparql == '-' else sparql

    check_picture(out)
    loaded = load_run(run)
    draw = {
        'curves': lambda: plot.training_curves(loaded),
        'shapes': lambda: plot.mrr_by_shape(loaded),
        'reliability': lambda: plot.reliability(loaded),
        'tree': lambda: plot.query_tree(loaded.graph, query()),
        'cones': lambda: plot.query_cones(loaded, query()),
    }[picture]
    with warnings_said_last():
        save_picture(draw(), out)


def import_checkpoint(
    authors_run: Annotated[
        str,
        argument('AUTHORS_RUN', 'a folder with config.json and checkpoint'),
    ],
    data: Annotated[
        str, option('DATA', 'the benchmark that it was trained on', '--data')
    ],
    out: NewRun,
    root: shared.Root = 'datasets',
) -> None:
    r"""Convert a run of the SConE authors' program."""
    from .. import training

    run = training.import_checkpoint(authors_run, data, out, root=root)
    logger.info(f'Imported {run.model} into {out}.')
