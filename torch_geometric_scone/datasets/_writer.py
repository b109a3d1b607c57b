r"""Writes folders in the layout of the BetaE benchmarks."""

import csv
import pickle
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._files import PARTIAL_SUFFIX, PathLike, is_vacant
from .._log import logger
from .._progress import tracked
from ..graph import (
    BALANCED_PAIRS,
    SPLITS,
    KnowledgeGraph,
    de_morgan_twins,
    sample_balanced,
    sample_split,
)
from ..query import (
    LARGE_SHAPES,
    NEGATION_SHAPES,
    POSITIVE_SHAPES,
    XSD,
    AnsweredQueries,
    named_shape,
    to_tuples,
)
from ._layout import query_files
from .readers import ATTRIBUTES, LABELS, STEMS

_FORMULA_SIGNS = ('=', '+', '-', '@')


def write_benchmark(
    graph: KnowledgeGraph,
    folder: PathLike,
    *,
    seed: int = 0,
    num_train: int | None = None,
    num_held_out: int | None = None,
    shapes: Sequence[str] | None = None,
    balanced: bool = False,
) -> dict[str, dict[str, int]]:
    r"""Samples queries and writes a complete folder in the benchmark layout,
    which the research programs of this field read too.

    Args:
        graph (KnowledgeGraph): The graph.
        folder (str): A new or empty folder. It is filled whole or not at all.
        seed (int, optional): The seed. (default: :obj:`0`)
        num_train (int, optional): Training queries of each of 2p, 3p, 2i and
            3i; each negation shape gets a tenth. (default: as many as 1p)
        num_held_out (int, optional): Queries of each multi-hop shape in the
            valid and test splits. (default: 1,000 and 5,000, or as many as 1p)
        shapes ([str], optional): The shapes of the valid and test splits.
            (default: the benchmarks' 14, and 4p and 4i too if balanced)
        balanced (bool, optional): Whether those splits are balanced, as in
            :func:`sample_queries`. :obj:`num_held_out` then counts the pairs
            of each reduced shape, by default 2,000 and 10,000.

    Returns:
        The number of queries by split and shape. A small graph may have fewer
        than were asked for.
    """
    if shapes is None:
        large = LARGE_SHAPES if balanced else ()
        shapes = POSITIVE_SHAPES + large + NEGATION_SHAPES
    shapes = [*dict.fromkeys(shapes)]
    for name in shapes:
        named_shape(name)
    folder = Path(folder).resolve()
    if not is_vacant(folder):
        raise FileExistsError(f'{folder} is not empty: choose another folder')
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(PARTIAL_SUFFIX, dir=folder))
    counts = {}
    try:
        _write_graph(graph, draft)
        for split in SPLITS:
            count = num_train if split == 'train' else num_held_out
            if balanced and split != 'train':
                count = BALANCED_PAIRS[split] if count is None else count
                by_shape = {
                    name: sample_balanced(graph, split, name, count, seed)
                    for name in tracked(shapes, 'Sampling')
                }
            else:
                by_shape = sample_split(graph, split, seed, count, shapes)
            by_shape |= de_morgan_twins(by_shape)
            _write_queries(by_shape, query_files(draft, split))
            counts[split] = {n: q.queries.size for n, q in by_shape.items()}
        for path in draft.iterdir():
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(draft)
    return counts


def _write_graph(graph: KnowledgeGraph, folder: Path) -> None:
    (folder / 'stats.txt').write_text(
        f'numentity: {graph.num_nodes}\nnumrelations: {graph.num_relations}'
    )
    for split, facts in graph.facts.items():
        inverses = facts[:, ::-1] ^ np.array([0, 1, 0])
        rows = np.stack([facts, inverses], axis=1).reshape(-1, 3)
        np.savetxt(folder / f'{STEMS[split]}.txt', rows, '%d', delimiter='\t')

    relations = [sign + name for name in graph.relations for sign in '+-']
    for kind, names in (('ent', graph.entities), ('rel', relations)):
        _dump(dict(enumerate(names)), folder / f'id2{kind}.pkl')
        _dump({n: i for i, n in enumerate(names)}, folder / f'{kind}2id.pkl')

    if labels := graph.relation_labels | graph.labels:
        write_table(folder / 'labels.tsv', LABELS.words, labels.items())
    if len(graph.fact_values) > 0:
        logger.warning(
            "The benchmarks' layout has no place for the properties of edges."
        )
    path, values = folder / 'attributes.tsv', graph.entity_values
    has_units = not all(
        kind.startswith(XSD) for kind in values['datatype'].unique()
    )
    if has_units or len(values) > len(graph.attributes):
        write_table(path, values.columns, values.itertuples(index=False))
    elif graph.attributes:
        write_table(path, ATTRIBUTES.words, graph.attributes)


def write_table(
    path: Path,
    header: Iterable[str],
    rows: Iterable[Iterable[object]],
    dialect: str = 'excel-tab',
) -> None:
    def inert(cell: object) -> object:
        # A leading tab stops a spreadsheet from running the cell as a
        # formula, and reading strips it.
        if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_SIGNS):
            return f'\t{cell}'
        return cell

    with path.open('w', encoding='utf-8', newline='') as file:
        writer = csv.writer(file, dialect, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(inert, row) for row in rows)


def _write_queries(
    by_shape: dict[str, AnsweredQueries], paths: list[Path]
) -> None:
    tuples = {
        name: to_tuples(named_shape(name), answered.queries)
        for name, answered in by_shape.items()
    }
    queries = (
        (named_shape(n), set(rows)) for n, rows in tuples.items() if rows
    )
    _dump(_SetDict(queries), paths[0])
    for field, path in zip(
        ('answers', 'easy_answers'), paths[1:], strict=False
    ):
        answers = (
            (query, set(getattr(answered, field).row(row).tolist()))
            for name, answered in by_shape.items()
            for row, query in enumerate(tuples[name])
        )
        _dump(_SetDict(answers), path)


class _SetDict:
    r"""Pickles as a ``defaultdict(set)`` without ever being one in memory."""

    def __init__(self, items: Iterator[tuple[Any, set[Any]]]) -> None:
        self.items = items

    def __reduce__(self) -> tuple[Any, ...]:
        return defaultdict, (set,), None, None, self.items


def _dump(content: Any, path: Path) -> None:
    with path.open('wb') as file:
        # The published files' protocol, whose sets we can read compactly.
        pickler = pickle.Pickler(file, protocol=3)
        pickler.fast = True  # A memo would keep every set alive.
        pickler.dump(content)
