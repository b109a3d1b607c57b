r"""Finds the data of a run again, and checks that it is the run's."""

import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._files import PathLike
from .._log import logger
from ..datasets import (
    GraphLike,
    Options,
    Source,
    annotations_digest,
    listed_traits,
    open_source,
)
from ..graph import SPLITS, KnowledgeGraph
from ..query import joined
from ._graph_files import check_features, read_graph, read_reading
from ._storage import FACTS, NAMES, Record, current


def reopened_source(
    data: GraphLike,
    folder: Path,
    record: Record,
    root: PathLike,
    files: dict[str, Any],
    options: Options,
) -> Source:
    r"""Reads the data that a run goes on training with, as it was read before.
    ``files`` are those of labels and attributes."""
    latest, seed = current(folder), record.settings.seed_of_split
    if (
        isinstance(data, str | Path)
        and Path(data).resolve() == folder.resolve()
    ):
        if any(files.values()) or options.declare:
            raise ValueError(
                f'Change the labels, values and declarations of {folder} '
                f'with scone update'
            )
        queries = Path(record.queries) if record.queries else None
        return Source(read_graph(latest, record), record.data, queries)
    if not (latest / NAMES).exists():  # It was killed at its start.
        source = open_source(data, root, seed, options=options, **files)
        record.check_graph(source)
        return source
    reading = read_reading(latest)
    if options.declare and listed_traits(options.declare) != listed_traits(
        reading.get('declare')
    ):
        raise ValueError(
            f'Change the declarations of {folder} with scone update --declare'
        )
    for name, path in (reading.get('files') or {}).items():
        if Path(path).exists() and not isinstance(data, KnowledgeGraph):
            files[name] = files[name] or path
    source = open_source(
        data, root, seed, options=options.like(reading), **files
    )
    source = _resumed_source(folder, record, source)
    check_features(latest, source.graph)
    return source


def matching_source(
    folder: Path, record: Record, source: Source, may_be_earlier: bool
) -> Source:
    r"""Returns the source, with the run's own graph where the two differ only
    by updates, or by how the release of format 1 read the same files."""
    given, folder = source.graph, current(folder)
    if given.fingerprint != record.graph and (folder / FACTS).exists():
        stored = read_graph(folder, record)
        is_earlier = may_be_earlier and given.fingerprint in record.earlier
        if is_earlier:
            logger.info(
                'The run has been updated, and goes on with its own graph.'
            )
        if is_earlier or (
            source.notes.read and _have_same_facts(stored, given)
        ):
            return replace(source, graph=stored, folder=None)
        if given.fingerprint in record.earlier:
            raise ValueError(
                f'{source.name} holds another graph than the run, which has '
                f'been updated since'
            )
        if given.entities == stored.entities and _named(
            given, 'test'
        ) == _named(stored, 'test'):
            raise ValueError(
                f"{source.name} has the run's facts in other splits, which "
                f"makes it another graph. The run's split has the seed "
                f'{record.settings.seed_of_split}'
            )
    record.check_graph(source)
    return source


def _resumed_source(folder: Path, record: Record, source: Source) -> Source:
    r"""A run that goes on takes the labels and values that its files have now.
    After an update it keeps its own, and refuses files that have changed."""
    given, stored = source.graph, read_graph(current(folder), record)
    source = matching_source(folder, record, source, True)
    # The files of labels and values. Up to format 2, a run does not name them.
    files, now = stored.reading.get('files'), given.reading.get('files', {})
    has_all = files is not None and files.keys() <= now.keys()
    if current(folder) != folder:
        # The digest is that of the labels and values before the first update.
        digest = stored.reading.get('digest') if has_all else None
        has_changed = (
            digest != annotations_digest(given) if digest else bool(now)
        )
        if has_changed:
            raise ValueError(
                f'{folder} has been updated. Change its values with scone '
                f'update, and name the run itself as DATA to train on'
            )
        return Source(stored, source.name, source.folder)
    if source.graph is not given:  # Format 1 named the same things otherwise.
        return Source(stored, source.name)
    if not has_all:  # What other files gave earlier stays.
        is_new = stored.values['attribute'].isin(
            given.values['attribute'].unique()
        )
        given.values = joined([given.values, stored.values[~is_new]])
        given.labels = stored.labels | given.labels
        given.relation_labels = stored.relation_labels | given.relation_labels
        given.reading['files'] = files and files | now
    return source


def _have_same_facts(a: KnowledgeGraph, b: KnowledgeGraph) -> bool:
    are_resplit = a.is_split_by_pair and b.is_split_by_pair
    splits = ['test'] if are_resplit else SPLITS
    return all(_named(a, split) == _named(b, split) for split in splits)


def _named(graph: KnowledgeGraph, split: str) -> list[tuple[str, ...]]:
    def plain(name: str) -> str:
        is_blank = name.startswith('_:')
        return (
            '_:'
            if is_blank
            else unicodedata.normalize('NFC', name.strip('<>'))
        )

    entities, relations = (
        [*map(plain, n)] for n in (graph.entities, graph.relations)
    )
    facts = graph.facts_up_to(split).tolist()
    return sorted(
        (entities[h], relations[r // 2], entities[t]) for h, r, t in facts
    )
