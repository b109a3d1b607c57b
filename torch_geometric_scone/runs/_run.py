r"""A trained run, and what can be asked of it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch.nn import Module

from .. import prediction
from .._device import choose_device
from .._files import PathLike
from .._jobs import MAX_ROWS, SECONDS
from ..datasets import (
    DEFAULT_ROOT,
    Edits,
    GraphLike,
    Options,
    QueryDataset,
    Source,
    Update,
    load_graph,
    open_source,
    query_folder,
    read_triples,
)
from ..engine import Result
from ..evaluation import evaluate_triples
from ..graph import KnowledgeGraph, check_split
from ..learning import Settings, quick_complex
from ..models import Builder
from ..prediction import Audit, Predictor, Probabilities
from ..query import Query
from ..reasoning import (
    Calibration,
    EmbeddingReasoner,
    ExactReasoner,
    GraphReasoner,
    Reasoner,
)
from ._export import export_embeddings
from ._loading import read_parts
from ._sources import matching_source
from ._storage import Record
from ._transfer import aligned_graph, reading_split, transferred
from ._update import update_folder

REASONERS = ('exact', 'embedding', 'graph')


@dataclass(eq=False, repr=False)
class Run:
    r"""A graph with its trained model, as :func:`load_run` returns it.

    Args:
        folder (pathlib.Path): Where the run is saved.
        model (torch.nn.Module): The model, with its best validated weights.
            A run that was only loaded has none.
        graph (KnowledgeGraph): The names and all facts.
        settings (Settings): How the model was built and trained.
        calibration (Calibration, optional): The graph reasoner's weights, if
            they have been learned.
        predictor (Predictor, optional): What gives facts their probabilities,
            if the run keeps one. The graph reasoner then walks on those.
    """

    folder: Path
    model: Module | None
    graph: KnowledgeGraph
    settings: Settings
    calibration: Calibration | None = None
    predictor: Predictor | None = None

    def __post_init__(self) -> None:
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._reasoners: dict[tuple[str, str, float | None], Reasoner] = {}
        self._audit: Audit | None = None

    @property
    def device(self) -> torch.device:
        r"""Where the model is, or else the CPU."""
        if self.model is None:
            return torch.device('cpu')
        return next(self.model.parameters()).device

    def require_model(self) -> Module:
        if self.model is None:
            raise ValueError(
                f'{self.folder} is only loaded, so it gives the stated '
                f'answers alone. To train it: scone train {self.folder} --out '
                f'{self.folder}'
            )
        return self.model

    def query(
        self,
        query: str | Query,
        top: int | None = None,
        *,
        predicted: int | None = None,
        reasoner: str = 'graph',
        explain: bool = False,
        missing: float | None = None,
        min_probability: float | None = None,
        timeout: float = SECONDS,
        max_rows: int = MAX_ROWS,
    ) -> pd.DataFrame:
        r"""Returns all known rows of a query, and then the predicted ones.

        The table is that of :class:`~torch_geometric_scone.engine.Result`. A
        :class:`Query` selects :obj:`entity`. :obj:`reasoner` and
        :obj:`missing` are as in :meth:`reasoner`, and the other options as in
        :meth:`torch_geometric_scone.engine.SparqlEngine.query`.
        """
        result = self.sparql(
            query,
            top=top,
            predicted=predicted,
            reasoner=reasoner,
            explain=explain,
            missing=missing,
            min_probability=min_probability,
            timeout=timeout,
            max_rows=max_rows,
        )
        return _warned(result.to_frame(), result.hints)

    def sparql(
        self,
        sparql: str | Query,
        *,
        predicted: int | None = 0,
        reasoner: str = 'graph',
        missing: float | None = None,
        **options: Any,
    ) -> Result:
        r"""Like :meth:`query`, and returns the
        :class:`~torch_geometric_scone.engine.Result` itself. As in a triple
        store, nothing is predicted unless that is asked for."""
        if options.get('min_probability') is not None:
            self.require_predictor()
        if predicted and reasoner != 'exact':
            self.require_model()
        chosen = self.reasoner(reasoner, missing=missing)
        return chosen.result(sparql, predicted=predicted, **options)

    def reasoner(
        self,
        name: str = 'graph',
        split: str = 'test',
        *,
        missing: float | None = None,
    ) -> Reasoner:
        r"""Returns a reasoner over this run.

        Args:
            name (str, optional): :obj:`"exact"` reads the facts,
                :obj:`"embedding"` asks the model, and :obj:`"graph"` does
                both. (default: :obj:`"graph"`)
            split (str, optional): The last split whose facts it reads. To
                evaluate, use :obj:`"train"`. (default: :obj:`"test"`)
            missing (float, optional): The share of the true facts that the
                graph reasoner assumes the graph to lack. (default: the
                setting of that name, or else an estimate)
        """
        builders: dict[str, Callable[..., Reasoner]] = {
            'exact': lambda _, *rest: ExactReasoner(*rest),
            'embedding': EmbeddingReasoner,
            'graph': partial(
                GraphReasoner,
                calibration=None if self.predictor else self.calibration,
                predictor=self.predictor,
                missing=missing,
            ),
        }
        if name not in builders:
            raise ValueError(
                f'The reasoners are {", ".join(REASONERS)} (got {name!r})'
            )
        if missing is not None:
            if name != 'graph':
                raise ValueError("Only the 'graph' reasoner takes 'missing'")
            self.require_predictor()
        if name == 'graph' and self.model is None:
            name = 'exact'
        key = name, split, missing
        if (found := self._reasoners.get(key)) is None:
            model = None
            if name != 'exact':
                model = reading_split(self.require_model(), self.graph, split)
            found = builders[name](model, self.graph, split)
            # Only the latest share of missing facts is kept beside the run's.
            kept = self._reasoners.items()
            self._reasoners = {
                k: r for k, r in kept if None in (k[2], missing)
            }
            self._reasoners[key] = found
        return found

    def update(
        self,
        add: Edits | None = None,
        remove: Edits | None = None,
        *,
        reject: Edits | None = None,
        labels: PathLike | None = None,
        attributes: PathLike | None = None,
        minutes: float | None = None,
        loss: Callable[..., torch.Tensor] | None = None,
        optimizer: Callable[..., torch.optim.Optimizer] | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        r"""Changes the graph of this run and of its folder, and returns the
        :obj:`count` of each kind of :obj:`change`.

        Old ids stay, and new entities and relations are fitted in from their
        facts. The folder changes whole or not at all, and repeating an update
        changes nothing. :obj:`graph`, :obj:`model` and :obj:`predictor` are
        new objects afterwards.

        Args:
            add (optional): Anything that
                :func:`~torch_geometric_scone.datasets.load_graph` reads, a
                list of such, or rows of head, relation and tail. A table with
                the header :obj:`entity, attribute, value` holds values, and
                one with :obj:`entity, label` holds labels.
            remove (optional): Like :obj:`add`. It is applied first.
            reject (optional): Like :obj:`add`, for facts that are false. They
                are removed, and never predicted. Together with those of
                :obj:`add`, they refit the probabilities.
            labels, attributes (str, optional): As in :func:`load_graph`. They
                replace what the same entities had.
            minutes (float, optional): How long to train on from the present
                weights. (default: not at all)
            loss, optimizer (callable, optional): For :obj:`minutes`, your own
                that the run was trained with.
            **reading (optional): :obj:`columns`, :obj:`separator`,
                :obj:`encoding`, :obj:`decimal`, :obj:`dates`, :obj:`schema`
                and :obj:`declare`, as in :func:`load_graph`.
                (default: as the graph was read)
        """
        record = Record.read(self.folder)
        if self.graph.fingerprint not in (record.graph, *record.earlier):
            raise ValueError(
                f'This run is on another graph than {self.folder}'
            )
        device = self.device
        edits = Update(add, remove, reject, labels, attributes)
        counts = update_folder(
            self.folder,
            edits,
            Options(**reading),
            minutes,
            device,
            loss,
            optimizer,
        )
        parts = read_parts(self.folder, device)
        self.model, self.graph = parts.model, parts.graph
        self.settings, self.calibration = parts.settings, parts.calibration
        self.predictor = parts.predictor
        self._clear_caches()
        return pd.DataFrame(counts.items(), columns=['change', 'count'])

    def with_graph(
        self, data: GraphLike, *, root: PathLike = DEFAULT_ROOT
    ) -> 'Run':
        r"""Returns this run on another graph, with other entities.

        The model must read its graph and have no weights for entities, as
        :class:`~torch_geometric_scone.models.GNNQE` does. Relations are
        matched by name. Nothing is saved, and the predictor stays behind.

        Args:
            data (str or KnowledgeGraph): As in
                :func:`~torch_geometric_scone.datasets.load_graph`. An
                inductive benchmark gives its inference graph.
            root (str, optional): Where benchmarks are downloaded to.
        """
        seed = self.settings.seed_of_split
        other = load_graph(data, root, seed=seed, inference=True)
        graph = aligned_graph(other, self.graph)
        model = transferred(self.require_model(), self.settings, graph)
        return Run(self.folder, model, graph, self.settings, self.calibration)

    def complete(
        self,
        *,
        relation: str | None = None,
        entity: str | None = None,
        top: int | None = None,
        min_probability: float | None = None,
        missing: float | None = None,
    ) -> pd.DataFrame:
        r"""Returns the likeliest facts that the graph does not state.

        The columns are :obj:`head`, :obj:`relation`, :obj:`tail`,
        :obj:`probability`, the two ends' labels, and the :obj:`reason` as a
        sentence. Where a :obj:`rule` speaks for a fact, :obj:`support` lists
        the stated facts that it follows, and :obj:`confidence` is the share
        of its :obj:`cases` in which it holds.

        Args:
            relation (str, optional): Only facts of this relation.
            entity (str, optional): Only facts with this head or tail.
            top (int, optional): The most facts to return. (default: 20, or
                all that reach :obj:`min_probability`)
            min_probability (float, optional): The lowest one to return.
            missing (float, optional): As in :meth:`reasoner`.
        """
        found = prediction.complete(
            self.probabilities(missing),
            relation,
            entity,
            top,
            min_probability,
        )
        return _warned(*found)

    def score(
        self,
        facts: PathLike | pd.DataFrame | Iterable[Sequence[str]],
        *,
        missing: float | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        r"""Returns a row as in :meth:`complete` for each fact, in order.

        A stated fact is :obj:`known`, with the probability 1. A row with an
        unknown name has no probability, and :obj:`problem` says why.

        Args:
            facts (str or pandas.DataFrame or [(str, str, str)]): A CSV or TSV
                file, a table, or rows of head, relation and tail.
            missing (float, optional): As in :meth:`reasoner`.
            **reading (optional): :obj:`columns`, :obj:`separator` and
                :obj:`encoding`, as in :func:`load_graph`.
        """
        options = Options(**reading, known=self.graph.entity_names)
        triples = read_triples(facts, options)
        found = prediction.score(self.probabilities(missing), triples)
        return _warned(*found)

    def audit(
        self, *, relation: str | None = None, top: int | None = None
    ) -> pd.DataFrame:
        r"""Returns the stated facts that are most likely wrong.

        :obj:`probability` is that of the fact being right, judged without it,
        if 1% of all are wrong. Where the other facts point to an
        :obj:`expected` one instead, the reason is that fact's, as in
        :meth:`complete`. The first call trains five small models.

        Args:
            relation (str, optional): Only facts of this relation.
            top (int, optional): The most facts to return. (default: 20)
        """
        chosen = None if relation is None else self.graph.relation_id(relation)
        top = prediction.checked_top(top)
        if self._audit is None:
            seed = self.settings.seed
            train = partial(quick_complex, device=self.device, seed=seed)
            self._audit = Audit(self.graph, train, seed)
        return self._audit.table(chosen, top)

    def evaluate_triples(
        self,
        split: str = 'test',
        *,
        reasoner: str = 'graph',
        progress: bool = False,
    ) -> pd.DataFrame:
        r"""Returns filtered MRR and Hits@1, 3 and 10 for each relation.

        The tail and the head of each fact are ranked, as link prediction
        papers do. :obj:`popularity` and :obj:`common_neighbours` are the MRRs
        of two baselines. :obj:`attrs` holds the means over all facts, and the
        :obj:`"split"`. Where train facts are the reverse of ranked ones, it
        has the means of the others as :obj:`"without_reverse"`. In a process
        group, all ranks must call this.

        Args:
            split (str, optional): The facts to rank. Figures of
                :obj:`"train"` are marked as a :obj:`"leak"`.
                (default: :obj:`"test"`)
            reasoner (str, optional): As in :meth:`reasoner`. It reads the
                train facts only. (default: :obj:`"graph"`)
            progress (bool, optional): Whether to show a progress bar.
                (default: :obj:`False`)
        """
        check_split(split)
        self.require_model()
        return evaluate_triples(
            self.reasoner(reasoner, 'train'),
            self.graph,
            split,
            progress=progress,
            allow_leak=split == 'train',
        )

    def export(
        self, out: PathLike, *, predictor: bool = False
    ) -> pd.DataFrame:
        r"""Writes the embeddings of the entities and relations with their
        names, and returns the entities' table.

        Args:
            out (str): A new or empty folder.
            predictor (bool, optional): Whether to write the predictor's
                ComplEx instead of the model. (default: :obj:`False`)
        """
        model = (
            self.require_predictor().model
            if predictor
            else self.require_model()
        )
        return export_embeddings(model, self.graph, Path(out))

    def require_predictor(self) -> Predictor:
        if self.predictor is not None:
            return self.predictor
        self.require_model()
        advice = 'To give it one, repeat its training command with --resume'
        if self.settings.predictor_share == 0:
            advice += ' --set predictor_share=0.5'
        raise ValueError(
            f'{self.folder} has no predictor, so it gives no probabilities. '
            f'{advice}'
        )

    def probabilities(self, missing: float | None = None) -> Probabilities:
        r"""Returns what gives each fact its probability. :obj:`missing` is as
        in :meth:`reasoner`."""
        self.require_predictor()
        probabilities = self.reasoner('graph', missing=missing).probabilities
        assert probabilities is not None
        return probabilities

    def dataset(
        self,
        split: str = 'test',
        data: PathLike | None = None,
        *,
        root: PathLike = DEFAULT_ROOT,
        de_morgan: bool = False,
    ) -> QueryDataset:
        r"""Returns queries to evaluate the run on.

        Args:
            split (str, optional): The split. (default: :obj:`"test"`)
            data (str, optional): Where the run's graph is now, or another
                benchmark folder over it, which may hold only queries.
                (default: what the run trained on)
            root (str, optional): Where benchmarks are downloaded to.
            de_morgan (bool, optional): As in :class:`QueryDataset`.
        """
        check_split(split)
        record = Record.read(self.folder)
        is_trained_on = self.graph.fingerprint == record.graph
        if not is_trained_on and data is not None:
            raise ValueError('On another graph, the queries are sampled')
        if data is None and (record.queries is None or not is_trained_on):
            source = Source(self.graph, record.data)
        else:
            if data is None and not Path(record.data).exists():
                raise FileNotFoundError(
                    f"The run's queries were in {record.data}, which is gone: "
                    f'say where they are now (--data)'
                )
            found = (
                query_folder(Path(data), self.graph, split) if data else None
            )
            if found is None:
                seed = self.settings.seed_of_split
                found = open_source(data or record.data, root, seed)
                found = matching_source(self.folder, record, found, False)
            source = found
        return QueryDataset(source, split, de_morgan=de_morgan)

    def __repr__(self) -> str:
        return f'Run({str(self.folder)!r}, model={self.model})'


def _warned(table: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    for text in texts:
        warnings.warn(text, stacklevel=3)
    return table


def load_run(
    folder: PathLike,
    device: torch.device | str | None = 'cpu',
    *,
    model: Builder | None = None,
) -> Run:
    r"""Opens a saved run. Nothing in it is executed.

    Args:
        folder (str): The run's folder.
        device (torch.device or str, optional): Where to put the model;
            :obj:`None` picks a GPU if there is one. (default: :obj:`"cpu"`)
        model (callable, optional): The class or function of a model of your
            own, unless it is registered. (default: :obj:`None`)
    """
    folder = Path(folder)
    return Run(folder, *read_parts(folder, choose_device(device), model))
