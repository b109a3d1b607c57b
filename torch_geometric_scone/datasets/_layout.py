r"""Reads folders in the layout of the BetaE benchmarks."""

import operator
import re
import reprlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._progress import tracked
from .._ragged import Ragged, offsets
from ..graph import (
    SPLITS,
    KnowledgeGraph,
    answer_for_split,
    are_among,
    exact_answers,
    other_answers,
)
from ..query import (
    DE_MORGAN_SHAPES,
    SHAPES,
    AnsweredQueries,
    QueryArrays,
    check_ids,
    from_tuples,
)
from ._pickles import read_dict
from .readers import (
    STEMS,
    TRIPLES,
    Notes,
    Options,
    arrange,
    read_lines,
    read_sheet,
)


def is_benchmark(folder: Path) -> bool:
    return (folder / 'stats.txt').is_file()


def query_files(folder: Path, split: str) -> list[Path]:
    r"""The split's queries, its answers, and for held-out ones easy ones."""
    kinds = (
        ['answers'] if split == 'train' else ['hard-answers', 'easy-answers']
    )
    return [folder / f'{STEMS[split]}-{k}.pkl' for k in ['queries', *kinds]]


def query_lists(folder: Path, split: str) -> list[Path]:
    r"""KGReasoning's generator writes a file of queries for each shape."""
    whole = query_files(folder, split)[0]
    parts = folder.glob(f'{STEMS[split]}-*-queries.pkl')
    return [whole] if whole.exists() else sorted(parts)


def layout_files(folder: Path) -> set[str]:
    r"""The files that are read, or that only repeat those."""
    names = {
        'stats.txt',
        'id2ent.pkl',
        'id2rel.pkl',
        'ent2id.pkl',
        'rel2id.pkl',
    }
    for split in SPLITS:
        lists = query_lists(folder, split)
        answers = query_files(folder, split)[1:] if lists else []
        names.update(
            p.name for p in (_fact_file(folder, split), *lists, *answers)
        )
    return names


def _fact_file(folder: Path, split: str) -> Path:
    r"""KGReasoning's generator puts the ids in ``train_indexified.txt``."""
    is_generated = (folder / 'train_indexified.txt').exists()
    suffix = '_indexified.txt' if is_generated else '.txt'
    return folder / f'{STEMS[split]}{suffix}'


def read_graph(folder: Path) -> tuple[KnowledgeGraph, int]:
    r"""Returns the graph and the number of facts read, repeats included."""
    num_nodes, num_relations = _read_stats(folder / 'stats.txt')
    facts = {
        split: _read_facts(path, num_nodes, num_relations)
        for split in SPLITS
        if (path := _fact_file(folder, split)).exists() or split == 'train'
    }
    entities = _read_names(folder, 'ent', num_nodes)
    spelled = _read_names(folder, 'rel', num_relations)
    relations = [
        name[1:] if name[:1] == '+' and inverse == f'-{name[1:]}' else name
        for name, inverse in zip(spelled[::2], spelled[1::2], strict=True)
    ]
    graph = KnowledgeGraph(entities, relations, facts)
    return graph, sum(map(len, facts.values())) // 2


def read_queries(
    folder: Path, graph: KnowledgeGraph, split: str, de_morgan: bool
) -> AnsweredQueries:
    r"""Reads a split's queries. Answers without a file are computed."""
    answer_paths = query_files(folder, split)[1:]
    lists = query_lists(folder, split)
    listed = (
        (path, *item) for path in lists for item in read_dict(path).items()
    )
    skipped = [] if de_morgan else [SHAPES[name] for name in DE_MORGAN_SHAPES]
    tuples: list[Any] = []
    parts = []
    for path, shape, members in tracked(listed, 'Reading shapes'):
        if shape in skipped:
            continue
        try:
            members = list(members)
            part = from_tuples(shape, members)
            part.check(graph.num_nodes, graph.num_relations)
        except (TypeError, ValueError) as error:
            raise ValueError(f'{path}: {error}') from error
        if members:  # A set has no order, so the queries are sorted.
            order = np.lexsort(part.arg.reshape(part.size, -1).T[::-1])
            tuples += [members[row] for row in order]
            parts.append(part.take(order))
    queries = QueryArrays.concat(parts)

    read: dict[str, Any] = {
        field: _read_answers(path, tuples, graph.num_nodes)
        for field, path in zip(
            ('answers', 'easy_answers'), answer_paths, strict=False
        )
        if path.exists()
    }
    if 'answers' not in read:
        answered = answer_for_split(graph, split, queries)._replace(**read)
    else:
        answered = AnsweredQueries.plain(queries, read['answers'])
        if len(read) < len(answer_paths):
            others = other_answers(graph, split, queries, answered.answers)
            read['easy_answers'] = others
        answered = answered._replace(**read)
    unanswered = np.flatnonzero(answered.answers.counts == 0)
    if len(unanswered) > 0:
        place = lists[0] if len(lists) == 1 else folder
        raise ValueError(
            f'{place}: {len(unanswered)} queries, such as '
            f'{reprlib.repr(tuples[unanswered[0]])}, have no answer to '
            f'{"learn" if split == "train" else "rank"}. Do the queries, the '
            f'answers and the facts belong together?'
        )
    return answered


def check_queries(folder: Path, graph: KnowledgeGraph, split: str) -> None:
    r"""Refuses queries whose stored answers do not hold in the graph."""
    queries, answers, _ = read_queries(folder, graph, split, False)
    true = exact_answers(graph.adjacency(split), queries)
    if count := np.count_nonzero(~are_among(answers, true, graph.num_nodes)):
        raise ValueError(
            f'{folder} holds the queries of another graph: {count:,} of their '
            f'{len(answers.values):,} answers are false in this one'
        )


def _read_stats(path: Path) -> tuple[int, int]:
    text = ''.join(read_lines(path))
    pattern = r'\s*numentity:\s*(\d{1,9})\s*numrelations:\s*(\d{1,9})\s*'
    match = re.fullmatch(pattern, text, re.IGNORECASE)
    if match is None:
        raise ValueError(
            f"{path}: expected the lines 'numentity: N' and 'numrelations: R'"
        )
    if int(match[2]) % 2 == 1:
        raise ValueError(
            f'{path}: numrelations counts inverses, so it must be even'
        )
    return int(match[1]), int(match[2])


def _read_ids(path: Path) -> np.ndarray:
    try:
        with warnings.catch_warnings(action='ignore'):  # About empty files.
            rows = np.loadtxt(path, np.int64, ndmin=2, encoding='utf-8-sig')
        if rows.size == 0 or rows.shape[1] == 3:
            return rows.reshape(-1, 3)
    except ValueError:
        pass
    # The slow reader knows headers and quotes, and names the line at fault.
    table = arrange(read_sheet(path, Options()), TRIPLES, Notes())
    cells = table.sheet.cells[[table.places[role] for role in TRIPLES.words]]
    for _, column in cells.items():
        if not (is_id := column.str.fullmatch('[0-9]{1,18}')).all():
            raise table.sheet.error(
                is_id.idxmin(),
                f'a folder with stats.txt holds ids, not '
                f'{tuple(cells[~is_id].iloc[0])!r}',
            )
    return cells.astype(np.int64).to_numpy()


def _read_facts(path: Path, num_nodes: int, num_relations: int) -> np.ndarray:
    facts = _read_ids(path)
    head, relation, tail = facts.T
    try:
        check_ids(facts[:, ::2], num_nodes, 'Entity')
        check_ids(relation, num_relations, 'Relation')
    except ValueError as error:
        raise ValueError(f'{path}: {error}, says stats.txt') from error
    sizes = (num_nodes, num_relations, num_nodes)
    keys = np.sort(np.ravel_multi_index((head, relation, tail), sizes))
    inverses = np.ravel_multi_index((tail, relation ^ 1, head), sizes)
    paired = (
        keys.take(np.searchsorted(keys, inverses), mode='clip') == inverses
    )
    if not paired.all():
        h, r, t = facts[np.argmin(paired)]
        raise ValueError(
            f'{path}: the fact "{h} {r} {t}" lacks its inverse '
            f'"{t} {r ^ 1} {h}". Is the file cut short? The layout lists '
            f'every fact in both directions'
        )
    return facts


def _read_names(folder: Path, kind: str, count: int) -> list[str]:
    if (path := folder / f'id2{kind}.pkl').exists():
        pairs = list(read_dict(path).items())
    elif (path := folder / f'{kind}2id.pkl').exists():
        pairs = [(i, name) for name, i in read_dict(path).items()]
    else:
        return [str(i) for i in range(count)]
    names = {
        i: str(name)
        for i, name in pairs
        if isinstance(i, int) and isinstance(name, str | int)
    }
    if len(names) != count or not all(0 <= i < count for i in names):
        raise ValueError(
            f'{path} does not name exactly the {count} ids of stats.txt'
        )
    return [names[i] for i in range(count)]


def _read_answers(path: Path, queries: list[Any], num_nodes: int) -> Ragged:
    table = read_dict(path)
    rows = [np.empty(0, np.int32)]
    try:
        for query in queries:
            ids = table.pop(query, ())
            if not isinstance(ids, np.ndarray):
                ids = np.fromiter(map(operator.index, ids), np.int32)
            rows.append(ids)
        values = np.concatenate(rows)
        check_ids(values, num_nodes, 'Entity')
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f'{path}: {error}') from error
    return Ragged(values, offsets(np.array([len(row) for row in rows[1:]])))
