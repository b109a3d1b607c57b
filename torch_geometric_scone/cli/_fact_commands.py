r"""The commands that work on single facts."""

from typing import TYPE_CHECKING, Annotated

import typer

from .._log import logger
from .._text import printable
from . import _options as shared
from ._format import format_facts
from ._options import argument, count, option, switch
from ._output import print_result, say_assumption, warnings_said_last

if TYPE_CHECKING:
    import pandas as pd

    from ..runs import Run

_MAX_PROBLEMS = 10
_TOP = (
    'the most facts to list (default: 20, or all that reach --min-probability)'
)
_PREDICTOR = "write the predictor's ComplEx instead of the run's model"

Relation = Annotated[str | None, option('R', 'only facts of this relation')]


def complete(
    folder: shared.RunFolder,
    relation: Relation = None,
    entity: Annotated[
        str | None, option('E', 'only facts with this head or tail')
    ] = None,
    top: Annotated[int | None, count('K', _TOP)] = None,
    min_probability: Annotated[
        float | None, option('P', 'only facts that are at least so likely')
    ] = None,
    missing: shared.Missing = None,
    device: shared.Device = 'cpu',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""List the likeliest missing facts."""
    from ..runs import load_run

    run = load_run(folder, device)
    with warnings_said_last():
        facts = run.complete(
            relation=relation,
            entity=entity,
            top=top,
            min_probability=min_probability,
            missing=missing,
        )
        _print_facts(as_json, facts, run)
    say_assumption(facts.attrs)


def score(
    folder: shared.RunFolder,
    file: Annotated[
        str, argument('FILE', 'a CSV or TSV of head, relation and tail')
    ],
    explain: Annotated[
        bool, switch('--explain', 'show the reason for each')
    ] = False,
    columns: shared.Columns = None,
    separator: shared.Separator = None,
    encoding: shared.Encoding = None,
    missing: shared.Missing = None,
    device: shared.Device = 'cpu',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Give probabilities to a list of facts."""
    from ..runs import load_run

    run = load_run(folder, device)
    with warnings_said_last():
        facts = run.score(
            file,
            missing=missing,
            columns=columns,
            separator=separator,
            encoding=encoding,
        )
        _print_facts(as_json, facts, run, explain)
    say_assumption(facts.attrs)
    problems = facts['problem'].dropna().drop_duplicates()[:_MAX_PROBLEMS]
    for row, problem in zip(problems.index + 1, problems, strict=True):
        logger.info(printable(f'Row {row}: {problem}.'))


def audit(
    folder: shared.RunFolder,
    relation: Relation = None,
    top: Annotated[
        int | None, count('K', 'the most facts to list (default: 20)')
    ] = None,
    device: shared.Device = 'cpu',
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""List the most doubtful stated facts."""
    from ..runs import load_run

    run = load_run(folder, device)
    facts = run.audit(relation=relation, top=top)
    _print_facts(as_json, facts, run)
    logger.info(
        f'Each number is the probability that the fact is right, if '
        f'{facts.attrs["wrong"]:.0%} of the facts are wrong. A fact that is '
        f'merely unusual gets a low one too.'
    )


def export(
    folder: shared.RunFolder,
    out: Annotated[
        str | None, option('DIR', 'a new or empty folder for embeddings')
    ] = None,
    rdf: Annotated[
        str | None,
        option('FILE', 'a new .ttl, .nt, .rdf or .jsonld for the graph'),
    ] = None,
    predictor: Annotated[bool, switch('--predictor', _PREDICTOR)] = False,
    imports: shared.Imports = None,
) -> None:
    r"""Write embeddings, or the graph as RDF."""
    from ..datasets import write_rdf
    from ..runs import load_run

    if out is not None and rdf is None:
        entities = load_run(folder).export(out, predictor=predictor)
        logger.info(
            f'The embeddings of {len(entities):,} entities are in {out}.'
        )
    elif rdf is not None and out is None:
        write_rdf(load_run(folder).graph, rdf)
        logger.info(f'The graph is in {rdf}.')
    else:
        raise typer.BadParameter('give either --out or --rdf')


def _print_facts(
    as_json: bool, facts: 'pd.DataFrame', run: 'Run', explain: bool = True
) -> None:
    from .._frames import records

    rows = records(facts)
    text = '' if as_json else format_facts(rows, run.graph.labels, explain)
    print_result(as_json, rows, text)
