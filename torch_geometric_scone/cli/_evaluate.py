r"""The command that ranks a split's queries, facts or OGB links."""

from typing import TYPE_CHECKING, Annotated

from . import _options as shared
from ._format import format_fact_metrics
from ._options import option, switch
from ._output import print_result, warnings_said_last

if TYPE_CHECKING:
    from ..datasets import QueryDataset
    from ..evaluation import Metrics
    from ..runs import Run

_DATA = (
    "a benchmark folder over the run's graph, or a folder of its queries "
    '(default: what the run trained on)'
)
_REASONER = (
    'it reads the train facts only (default: graph for ComplEx, and with '
    '--triples unless the model reads the graph; or else embedding)'
)
_DE_MORGAN = "also rank the unions in De Morgan's form"
_OGB = "report OGB's link prediction metrics instead"


def evaluate(
    folder: shared.RunFolder,
    data: Annotated[str | None, option('DATA', _DATA, '--data')] = None,
    graph: shared.OtherGraph = None,
    split: shared.Split = 'test',
    max_queries: shared.MaxQueries = None,
    reasoner: Annotated[
        shared.ReasonerName | None, option(None, _REASONER)
    ] = None,
    triples: shared.Triples = False,
    root: shared.Root = 'datasets',
    by_missing_facts: shared.ByMissingFacts = False,
    answer_sizes: shared.AnswerSizes = False,
    de_morgan: Annotated[bool, switch('--de-morgan', _DE_MORGAN)] = False,
    ogb: Annotated[bool, switch('--ogb', _OGB)] = False,
    device: shared.BestDevice = None,
    as_json: shared.Json = False,
    imports: shared.Imports = None,
) -> None:
    r"""Rank a split's queries or facts with a run."""
    from .._device import choose_device
    from .._processes import first_rank_first, process_group
    from ..evaluation import format_metrics
    from ..runs import load_run

    for_queries = {
        '--max-queries': max_queries is not None,
        '--by-missing-facts': by_missing_facts,
        '--answer-sizes': answer_sizes,
        '--de-morgan': de_morgan,
    }
    if triples:
        _refuse(
            '--triples', {'--data': bool(data), **for_queries, '--ogb': ogb}
        )
    if ogb:
        _refuse('--ogb', {'--graph': graph is not None, **for_queries})
        if reasoner not in (None, 'embedding'):
            raise ValueError('--ogb ranks by the embedding reasoner only')

    split_name = 'val' if split == 'valid' else split
    chosen = choose_device(device)
    with process_group(chosen), warnings_said_last():
        run = load_run(folder, chosen)
        run.require_model()
        if graph is not None:
            run = run.with_graph(graph, root=root)
        if triples:
            return _rank_triples(run, split_name, reasoner, as_json)
        if ogb:
            metrics = _rank_ogb_links(run, split_name, data, root)
        else:
            with first_rank_first():
                dataset = run.dataset(
                    split_name, data, root=root, de_morgan=de_morgan
                )
            if max_queries is not None:
                dataset = dataset.select(per_shape=max_queries)
            if len(dataset) == 0:
                raise ValueError(f'The {split} split has no queries to rank')
            metrics = _rank_queries(
                run, dataset, reasoner, by_missing_facts, answer_sizes
            )
        print_result(as_json, metrics, format_metrics(metrics))


def _refuse(flag: str, others: dict[str, bool]) -> None:
    for other, is_given in others.items():
        if is_given:
            raise ValueError(f'{flag} takes no {other}')


def _rank_triples(
    run: 'Run', split: str, reasoner: str | None, as_json: bool
) -> None:
    from ..models import graph_inputs

    default = 'embedding' if graph_inputs(run.require_model()) else 'graph'
    table = run.evaluate_triples(
        split, reasoner=reasoner or default, progress=True
    )
    by_relation = table.set_index('relation').to_dict('index')
    result = {**table.attrs, 'by_relation': by_relation}
    print_result(
        as_json, result, format_fact_metrics(table.attrs, by_relation)
    )


def _rank_queries(
    run: 'Run',
    dataset: 'QueryDataset',
    reasoner: str | None,
    by_missing_facts: bool,
    answer_sizes: bool,
) -> 'Metrics':
    from ..evaluation import evaluate

    default = 'graph' if run.settings.model == 'complex' else 'embedding'
    metrics = evaluate(
        run.reasoner(reasoner or default, 'train'),
        dataset,
        progress=True,
        by_missing_facts=by_missing_facts,
        answer_sizes=answer_sizes,
        allow_leak=dataset.split == 'train',  # The user has asked for it.
    )
    if not metrics:
        raise ValueError('The model answers none of these queries by itself')
    return metrics


def _rank_ogb_links(
    run: 'Run', split: str, data: str | None, root: str
) -> 'Metrics':
    from ..datasets import open_source
    from ..evaluation import evaluate_ogb
    from ..runs import Record

    record = Record.read(run.folder)
    data = data or record.data
    record.check_graph(open_source(data, root, run.settings.seed_of_split))
    return evaluate_ogb(
        run.require_model(), data, split, root=root, progress=True
    )
