from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from .. import __version__
from . import _fact_parser, _qa_parser, _query_parser
from ._options import (
    REASONERS,
    SPARQL,
    add_budget,
    add_commands,
    add_device,
    add_json,
    add_other_graph,
    add_reading,
    add_settings,
    count,
)

_DATA = (
    'a table of triples (CSV, TSV, Parquet, JSON lines) or an RDF file, '
    'packed or not; a folder of train, valid and test files, of nodes and '
    "edges, or in a benchmark's layout; geography (built in); or a benchmark "
    '(FB15k, FB15k-237, NELL995, ogbl-biokg, ogbl-wikikg2)'
)
_TABLES = ['models', 'projection', 'conjunction', 'psi', 'dimension', 'delta']
_NEW_RUN = 'a new or empty folder for the run'


def parse_arguments(argv: Sequence[str] | None) -> Namespace:
    parser = make_parser()
    args, rest = parser.parse_known_args(argv)
    # argparse misses an optional positional argument that follows an option.
    is_query = len(rest) == 1 and (rest[0] == '-' or rest[0][:1] != '-')
    if is_query and getattr(args, 'sparql', '') is None:
        args.sparql = rest.pop()
    if rest:
        parser.error(f'unrecognized arguments: {" ".join(rest)}')
    return args


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog='scone',
        description='Answer logical queries over incomplete knowledge graphs.',
    )
    parser.add_argument('--version', action='version', version=__version__)
    add_commands(
        parser,
        'command',
        ('inspect', _inspect, 'say what a graph holds'),
        ('sample', _sample, 'sample queries into a benchmark folder'),
        ('train', _train, 'train a model into a run folder'),
        ('update', _update, "add to a run's graph, or remove from it"),
        (
            'serve',
            _query_parser.serve,
            'serve a run to people, programs and agents',
        ),
        ('query', _query_parser.query, 'answer a SPARQL query with a run'),
        (
            'complete',
            _fact_parser.complete,
            'list the likeliest missing facts',
        ),
        ('score', _fact_parser.score, 'give probabilities to a list of facts'),
        ('audit', _fact_parser.audit, 'list the most doubtful stated facts'),
        (
            'export',
            _fact_parser.export,
            'write embeddings, or the graph as RDF',
        ),
        ('evaluate', _evaluate, "rank a split's queries or facts with a run"),
        ('compare', _compare, "run the paper's comparisons over seeds"),
        ('qa', _qa_parser.qa, 'train and evaluate question answering'),
        ('ask', _qa_parser.ask, 'answer a question in natural language'),
        ('plot', _plot, 'draw a run or a query'),
        (
            'import-checkpoint',
            _import,
            "convert a run of the SConE authors' program",
        ),
    )
    return parser


def _inspect(parser: ArgumentParser) -> None:
    _add_data(parser)
    add_json(parser)


def _sample(parser: ArgumentParser) -> None:
    _add_data(parser)
    add = parser.add_argument
    add('--out', required=True, metavar='DIR', help='a new or empty folder')
    add(
        '--train-queries',
        type=count,
        metavar='N',
        help='per multi-hop shape, and a tenth with negation (default: as '
        'many as one-hop queries)',
    )
    add(
        '--held-out-queries',
        type=count,
        metavar='N',
        help='per multi-hop shape in valid and test (default: up to 1000 and '
        '5000)',
    )
    add_json(parser)


def _train(parser: ArgumentParser) -> None:
    _add_data(parser)
    add = parser.add_argument
    add('--out', required=True, metavar='RUN', help=_NEW_RUN)
    add(
        '--model',
        metavar='NAME',
        help="a built-in model or one from --import; 'complex' spends the "
        'whole budget on the predictor, and an unknown name lists the others '
        '(default: scone)',
    )
    add(
        '--preset',
        choices=['default', 'small', 'paper', 'full'],
        help="'default' trains for 5 minutes, 'small' does so with nothing "
        "but the published architecture, 'paper' is the SConE authors' "
        "recipe, and 'full' is ComplEx for a GPU",
    )
    add('--resume', action='store_true', help='continue the run in RUN')
    _add_training(parser)


def _update(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    for name in ('add', 'remove'):
        add(
            f'--{name}',
            nargs='+',
            action='extend',
            metavar='FILE',
            help=f'facts, values or labels to {name}, in any format of DATA',
        )
    add('--labels', metavar='FILE', help='labels that replace the old ones')
    add(
        '--attributes', metavar='FILE', help='values that replace the old ones'
    )
    add(
        '--minutes',
        type=float,
        metavar='M',
        help='also train on from the present weights',
    )
    add_reading(parser)
    add_device(parser)
    add_json(parser)


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('data', metavar='DATA', help=_DATA)
    add(
        '--out',
        required=True,
        metavar='DIR',
        help='a folder for the runs; the same command continues in it',
    )
    add(
        '--tables',
        nargs='+',
        choices=_TABLES,
        help='(default: all, or models with --models)',
    )
    add(
        '--models',
        nargs='+',
        metavar='NAME',
        help='the rows of the table models, each tested against the last '
        "(default: the paper's five)",
    )
    add(
        '--seeds',
        nargs='+',
        type=count,
        default=[0, 1, 2],
        metavar='S',
        help='(default: 0 1 2)',
    )
    add(
        '--preset',
        choices=['small', 'paper'],
        default='small',
        help='of every run (default: %(default)s)',
    )
    _add_training(parser)
    _add_ranking(parser)
    add_reading(parser)
    _add_root(parser)
    add_json(parser)


def _plot(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add(
        'picture',
        choices=['curves', 'shapes', 'reliability', 'tree', 'cones'],
        help='training curves, valid MRR by shape, how often completions are '
        "true, or a query's tree or cones",
    )
    add('sparql', nargs='?', metavar='SPARQL', help=SPARQL)
    add('--out', required=True, metavar='FILE', help='a .png, .svg or .pdf')


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='a run folder')
    add(
        '--data',
        metavar='DATA',
        help='where the queries are (default: what the run trained on)',
    )
    add_other_graph(parser)
    _add_ranking(parser)
    add(
        '--reasoner',
        choices=REASONERS,
        help='it reads the train facts only (default: graph for ComplEx, and '
        'with --triples unless the model reads the graph; or else embedding)',
    )
    add(
        '--triples',
        action='store_true',
        help='rank both ends of each fact instead, and report by relation',
    )
    _add_root(parser)
    add(
        '--by-missing-facts',
        action='store_true',
        help='also split MRR by how many missing facts an answer needs',
    )
    add(
        '--de-morgan',
        action='store_true',
        help="also rank the unions in De Morgan's form",
    )
    add(
        '--ogb',
        action='store_true',
        help="report OGB's link prediction metrics instead",
    )
    add_device(parser)
    add_json(parser)


def _import(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        'authors_run',
        metavar='AUTHORS_RUN',
        help='a folder with config.json and checkpoint',
    )
    add(
        '--data',
        required=True,
        metavar='DATA',
        help='the benchmark that it was trained on',
    )
    add('--out', required=True, metavar='RUN', help=_NEW_RUN)
    _add_root(parser)


def _add_data(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add('data', metavar='DATA', help=_DATA)
    add('--seed', type=count, metavar='S', help='(default: 0)')
    add('--labels', metavar='FILE', help='rows of entity and label')
    add(
        '--attributes',
        metavar='FILE',
        help='rows of entity, attribute and value, or a column for each',
    )
    add_reading(parser)
    _add_root(parser)


def _add_training(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_budget(parser)
    add_device(parser)
    add(
        '--precision',
        choices=['fp32', 'bf16'],
        help='of matrix products (default: the faster on the device)',
    )
    add(
        '--shapes',
        nargs='+',
        metavar='SHAPE',
        help="to train on, such as 1p 2i (default: the benchmarks' ten)",
    )
    add(
        '--tensorboard',
        action='store_true',
        help='log the validations for TensorBoard',
    )
    add_settings(parser, 'or a model argument, such as hidden_channels=64')


def _add_ranking(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        '--split',
        choices=['train', 'valid', 'val', 'test'],
        default='test',
        help='(default: %(default)s)',
    )
    add(
        '--max-queries',
        type=count,
        metavar='N',
        help='rank a fixed random choice of N queries per shape',
    )


def _add_root(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--root',
        default='datasets',
        metavar='DIR',
        help='where benchmarks are downloaded to (default: %(default)s)',
    )
