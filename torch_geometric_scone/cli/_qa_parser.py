from argparse import ArgumentParser

from ._options import (
    add_budget,
    add_commands,
    add_device,
    add_json,
    add_settings,
    count,
)

_NETWORKS = ['nsm', 'graftnet', 'embedkgqa']
_REASONERS = ['graph', 'exact'] + [
    form.format(network)
    for form in ('{}', '{}+sort', '{}+num', 'nt-{}')
    for network in _NETWORKS
]
_KINDS = (
    'graph, exact, nsm, graftnet or embedkgqa; a network reads numbers as in '
    'nsm+sort, nsm+num or nt-nsm'
)
_FILES = "JSON lines, or in MetaQA's, NSM's or GRAFT-Net's layout"


def ask(parser: ArgumentParser) -> None:
    _add_answerer(parser)
    add = parser.add_argument
    add(
        'question',
        metavar='QUESTION',
        help='square brackets may mark the names in it',
    )
    add(
        '--top',
        type=count,
        metavar='K',
        help='the most answers to list (default: 10)',
    )
    add(
        '--topic',
        action='append',
        default=[],
        metavar='ENTITY',
        help='an entity that it is about (default: those that it names)',
    )
    _add_reasoner(parser)
    add('--explain', action='store_true', help='show the facts behind each')
    add_device(parser, default='cpu')
    add_json(parser)


def qa(parser: ArgumentParser) -> None:
    add_commands(
        parser,
        'action',
        ('train', _train, 'teach a run to answer questions'),
        (
            'evaluate',
            _evaluate,
            'measure how often questions are answered right',
        ),
        ('coverage', _coverage, "compare the subgraphs with PageRank's"),
        ('facts', _facts, "write the graph in NSM's or GRAFT-Net's files"),
        ('numbers', _facts, 'write the values in numerical sidecar files'),
    )


def _train(parser: ArgumentParser) -> None:
    _add_answerer(parser)
    add = parser.add_argument
    for flag, meaning in (
        ('--questions', f'examples to learn from, as {_FILES}'),
        ('--valid', 'questions to report on (default: hold some out)'),
    ):
        add(flag, nargs='+', action='extend', metavar='FILE', help=meaning)
    add(
        '--documents',
        nargs='+',
        action='extend',
        default=[],
        metavar='FILE',
        help='a passage on each line, as text or JSON',
    )
    add(
        '--words',
        nargs='+',
        action='extend',
        default=[],
        metavar='NAME=WORDS',
        help='more words for a relation, attribute or class, as in '
        'route=flight,hop',
    )
    add(
        '--encoder',
        metavar='MODEL',
        help='on Hugging Face or in a folder, such as FacebookAI/roberta-base '
        '(default: sentence-transformers/all-MiniLM-L6-v2)',
    )
    add(
        '--retriever',
        choices=['paths', 'pagerank', 'none'],
        help='use a retriever in place of the parser',
    )
    add(
        '--reasoner',
        dest='reasoners',
        nargs='+',
        action='extend',
        choices=_REASONERS,
        metavar='NAME',
        help=f'{_KINDS}. The first answers by default (default: graph)',
    )
    add_budget(parser)
    add('--seed', type=count, metavar='S', help='(default: 0)')
    add_device(parser)
    add_settings(parser, 'such as max_hops=2 or end_to_end=true')


def _evaluate(parser: ArgumentParser) -> None:
    _add_measuring(parser)
    _add_reasoner(parser)
    parser.add_argument(
        '--link',
        action='store_true',
        help='find the topics in the text, even where the file gives them',
    )


def _coverage(parser: ArgumentParser) -> None:
    _add_measuring(parser)
    parser.add_argument(
        '--out', metavar='FILE', help='also plot it, as .png, .svg or .pdf'
    )


def _facts(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        'questions',
        nargs='+',
        metavar='FILE',
        help='JSON lines with subgraphs',
    )
    add('--out', required=True, metavar='FILE', help='a new .tsv')


def _add_answerer(parser: ArgumentParser) -> None:
    parser.add_argument('run', metavar='RUN', help='a run folder')
    parser.add_argument(
        '--name',
        default='default',
        help='of the answerer, since a run can hold several',
    )


def _add_measuring(parser: ArgumentParser) -> None:
    _add_answerer(parser)
    add = parser.add_argument
    add(
        '--questions',
        required=True,
        nargs='+',
        action='extend',
        metavar='FILE',
        help=_FILES,
    )
    add(
        '--max-questions',
        type=count,
        metavar='N',
        help='ask a fixed random choice of N',
    )
    add_device(parser)
    add_json(parser)


def _add_reasoner(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--reasoner',
        choices=_REASONERS,
        metavar='NAME',
        help=f'{_KINDS} (default: the first that was trained)',
    )
