r"""The arguments and flags that several commands take."""

import json
from typing import Annotated, Any, Literal

import typer


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(metavar: str | None, help: str, *names: str) -> Any:
    r"""A flag with a value, or with several if its metavar ends in ``...``."""
    return typer.Option(*names, metavar=metavar, help=help)


def count(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, parser=_whole_number)


def switch(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def _whole_number(value: str | int) -> int:
    if not str(value).isdecimal() or len(str(value)) > 18:
        raise typer.BadParameter(f'expected a whole number, not {value!r}')
    return int(value)


def declarations_of(pairs: list[str] | None) -> dict[str, list[str]] | None:
    found: dict[str, list[str]] = {}
    for pair in pairs or ():
        name, sign, traits = pair.rpartition('=')
        if not sign:
            message = f'expected RELATION=TRAIT, not {pair!r}'
            raise typer.BadParameter(message, param_hint="'--declare'")
        found.setdefault(name, []).extend(traits.split(','))
    return found or None


def settings_of(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    r"""Joins the settings of ``--set`` and the flags that were given."""
    given = {name: value for name, value in flags.items() if value is not None}
    settings = {}
    for assignment in assignments or ():
        name, sign, value = assignment.partition('=')
        if not sign:
            message = f'expected NAME=VALUE, not {assignment!r}'
            raise typer.BadParameter(message, param_hint="'--set'")
        if name in given:
            raise ValueError(
                f'{name!r} is given twice: by a flag and by --set'
            )
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings | given


_DATA = (
    'a table (CSV, TSV, Parquet, JSON lines, Excel), RDF or GraphML; an '
    "SQLite file or a database's URL; a folder of train, valid and test "
    "files, of tables, or in a benchmark's layout; geography (built in); or a "
    'benchmark (FB15k, FB15k-237, NELL995, ogbl-biokg, ogbl-wikikg2)'
)
_SCHEMA = 'which tables are nodes or edges, as scone inspect proposes it'
_SPARQL = (
    "such as 'SELECT ?x WHERE { ?x :relation :name }', or - to read it from "
    'standard input'
)
_IMPORT = 'first run this Python file, which registers your models'
_DEVICE = 'such as cpu or cuda:1'
_MISSING = (
    'the share of the true facts that the graph is assumed to lack '
    "(default: an estimate, or the run's setting)"
)
_OTHER_GRAPH = (
    'another graph with the same relations, for a model such as gnnqe that '
    "has no weights for entities; an inductive benchmark's inference graph"
)
_COLUMNS = (
    'of the facts: in order, as in head,tail,_,relation, or by the header, as '
    'in head=x_name,relation=kind,tail=y_name'
)
_MAX_QUERIES = 'rank a fixed random choice of N queries per shape'
_NETWORKS = (
    'graph, exact, nsm, graftnet or embedkgqa; a network reads numbers as in '
    'nsm+sort, nsm+num or nt-nsm'
)

Data = Annotated[str, argument('DATA', _DATA)]
RunFolder = Annotated[str, argument('RUN', 'a run folder')]
Sparql = Annotated[str | None, argument('SPARQL', _SPARQL)]

# The files are run before the command, whose body does not read this flag.
Imports = Annotated[list[str] | None, option('FILE', _IMPORT, '--import')]
Json = Annotated[bool, switch('--json', 'print JSON')]
Explain = Annotated[bool, switch('--explain', 'show the facts behind each')]
Device = Annotated[str, option('D', _DEVICE)]
BestDevice = Annotated[
    str | None, option('D', f'{_DEVICE} (default: a GPU if there is one)')
]
Root = Annotated[str, option('DIR', 'where benchmarks are downloaded to')]
Missing = Annotated[float | None, option('SHARE', _MISSING)]
OtherGraph = Annotated[str | None, option('DATA', _OTHER_GRAPH)]
ReasonerName = Literal['exact', 'embedding', 'graph']

Schema = Annotated[str | None, option('FILE', _SCHEMA)]
Declare = Annotated[
    list[str] | None,
    option(
        'RELATION=TRAIT',
        'that a relation is symmetric, single-valued or complete; may be '
        'repeated',
    ),
]
Columns = Annotated[str | None, option('ROLES', _COLUMNS)]
Separator = Annotated[
    str | None, option('S', "of the facts, such as ';' or tab")
]
Encoding = Annotated[
    str | None, option('E', 'of tables, such as cp1252 (default: utf-8)')
]
Decimal = Annotated[
    Literal['.', ','] | None, option('MARK', 'of numbers: . or ,')
]
Dates = Annotated[
    Literal['day-first', 'month-first'] | None, option(None, 'of tables')
]

Triples = Annotated[
    bool, switch('--triples', 'rank both ends of each fact, and not queries')
]
ByMissingFacts = Annotated[
    bool,
    switch(
        '--by-missing-facts',
        'also split MRR by how many missing facts an answer needs',
    ),
]
AnswerSizes = Annotated[
    bool,
    switch('--answer-sizes', 'also judge the predicted numbers of answers'),
]

Minutes = Annotated[float | None, option('M', 'a budget in time')]
Steps = Annotated[int | None, count('N', 'a budget in updates')]
Seed = Annotated[int | None, count('S', '(default: 0)')]
Split = Annotated[
    Literal['train', 'valid', 'val', 'test'], option(None, 'to rank')
]
MaxQueries = Annotated[int | None, count('N', _MAX_QUERIES)]

AnswererName = Annotated[
    str,
    option('NAME', 'of the answerer, since a run can hold several', '--name'),
]
QaReasonerName = Literal[
    'graph', 'exact', 'nsm', 'graftnet', 'embedkgqa',
    'nsm+sort', 'graftnet+sort', 'embedkgqa+sort',
    'nsm+num', 'graftnet+num', 'embedkgqa+num',
    'nt-nsm', 'nt-graftnet', 'nt-embedkgqa',
]  # fmt: skip
QaReasoner = Annotated[
    QaReasonerName | None,
    option('NAME', f'{_NETWORKS} (default: the first that was trained)'),
]
QaReasoners = Annotated[
    list[QaReasonerName] | None,
    option(
        'NAME...',
        f'{_NETWORKS}. The first answers by default (default: graph)',
        '--reasoner',
    ),
]
