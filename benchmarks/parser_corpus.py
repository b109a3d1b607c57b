"""The questions that the parser's general weights are fitted on, and the
search that lists their readings."""

import itertools
import json
import random
import re
import sqlite3
import warnings
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from freebase_views import tables_of
from scipy import sparse

from torch_geometric_scone import qa
from torch_geometric_scone._encoders import ENCODER
from torch_geometric_scone.datasets import load_graph
from torch_geometric_scone.engine import SparqlEngine
from torch_geometric_scone.qa._parser_training import example_of
from torch_geometric_scone.qa._questions import answered
from torch_geometric_scone.qa.parser import Example, Knowledge, Parser
from torch_geometric_scone.qa.parser._context import WordInputs
from torch_geometric_scone.qa.parser._entries import NAME
from torch_geometric_scone.qa.parser._explanation import is_misread
from torch_geometric_scone.qa.parser._parser import BEAM
from torch_geometric_scone.qa.parser._search import decisions
from torch_geometric_scone.qa.parser._supervision import (
    closest,
    faults,
    recalls,
    term_of,
)
from torch_geometric_scone.qa.parser._weights import (
    PER_GRAPH,
    Weights,
)
from torch_geometric_scone.qa.text import (
    TextEncoder,
    Unanswerable,
    entity_text,
)
from torch_geometric_scone.query import local_name

QUESTIONS = Path(__file__).parents[1] / 'datasets/questions'
LIMITED = re.compile(
    r'SELECT (.*?) FROM (.*) ORDER BY ([^,]*?)( DESC| ASC)? LIMIT (\d+)'
)
MAX_RIGHT, MAX_WRONG, MAX_FAULTS = 6, 30, 1
GUIDED = {'mean': 'avg', 'sum': 'sum', 'count': 'count', 'text': 'like'}
# Spider has no question without an answer. These shares of the questions are
# asked again as if an attribute were missing, and about another entity.
LACKING, EMPTIED = 0.2, 0.5


class Item(NamedTuple):
    """A question about the graph that ``load_graph(*graph)`` reads."""

    source: str
    graph: tuple
    question: qa.Question
    is_answerable: bool = True


class Choices(NamedTuple):
    """``table`` has a row for each option, and a column for each of the
    ``features``, which are names with positions. The options of one of the
    ``groups`` compete."""

    features: list[tuple[str, int]]
    table: sparse.csr_array
    groups: np.ndarray
    rights: np.ndarray

    @staticmethod
    def of(groups: list[list[tuple]]) -> 'Choices':
        options = [
            (at, *option) for at, g in enumerate(groups) for option in g
        ]
        columns = {}
        cells = [
            (x, row, columns.setdefault((name, position), len(columns)))
            for row, (_, features, _) in enumerate(options)
            for name, x, position in features
            if not name.startswith(PER_GRAPH)
        ]
        values, *index = zip(*cells, strict=True)
        table = sparse.csr_array(
            (values, index), (len(options), len(columns)), np.float32
        )
        numbers, _, rights = zip(*options, strict=True)
        return Choices(
            list(columns), table, np.array(numbers), np.array(rights)
        )


class Searched(NamedTuple):
    """``readings`` are the features of some readings, each with whether it is
    right, and ``decisions`` are such lists for the steps of a right one.
    ``trials`` has the features of a confidence, whether the reading was right,
    and whether a rule declined it: for the question, and then for variants."""

    trials: list = []
    inputs: WordInputs | None = None
    readings: Choices | None = None
    decisions: Choices | None = None


def cuts_a_tie(sql: str, database: Path) -> bool:
    """Whether a query's LIMIT drops a row that is as good as its last. The
    parser keeps such a tie, so its right reading would count as wrong."""
    match = LIMITED.fullmatch(sql)
    if match is None or 'SELECT' in match[2]:
        return False
    columns, tables, key, way, limit = match.groups('')
    uri = f'{database.resolve().as_uri()}?immutable=1'
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        query = f'SELECT {columns}, {key} FROM {tables} ORDER BY {key}{way}'
        rows = connection.execute(query).fetchall()
    kept, dropped = rows[: int(limit)], rows[int(limit) :]
    return any(row[-1] == kept[-1][-1] and row not in kept for row in dropped)


def corpus(data: Path) -> list[Item]:
    items = []

    def add(source, graph, files, count=None):
        found = []
        for file in files:
            for question in qa.read_questions(file):
                found.append(
                    Item(
                        source,
                        graph,
                        question._replace(topics=()),
                        'unanswerable' not in file.name,
                    )
                )
        items.extend(random.Random(0).sample(found, count) if count else found)

    for file in sorted(data.glob('Spider/train/*.jsonl')):
        lines = map(json.loads, file.read_text().splitlines())
        for line, question in zip(lines, qa.read_questions(file), strict=True):
            graph = (file.with_suffix('.sqlite'),)
            if cuts_a_tie(line['sql'], *graph):
                continue
            # Only the names in the query are used, so SQL does as well.
            question = question._replace(sparql=line['sql'])
            items.append(Item('Spider', graph, question))
    graphs = {
        'geography': 'geography',
        'air-routes': data / 'air-routes/2019',
        'CK25': data / 'CK25/graph.ttl',
    }
    for folder in sorted(QUESTIONS.iterdir()):
        if files := sorted(folder.glob('dev*.jsonl')):
            places = (
                folder / 'graph',
                folder / 'view.json',
                data / f'Spider/train/{folder.name}.sqlite',
            )
            path = graphs.get(folder.name) or next(filter(Path.exists, places))
            is_view = path == places[1]
            graph = (path, data / 'FB15k-237-betae') if is_view else (path,)
            add('model-written', graph, files)
    geo = data / 'GeoQuery'
    graph = geo / 'triples.tsv', geo / 'attributes.tsv'
    add('GeoQuery', graph, sorted(geo.glob('*train.jsonl')))
    add('POLE', (data / 'POLE/graph',), [data / 'POLE/train.jsonl'], 600)
    files = sorted(data.glob('MetaQA/*/vanilla/qa_dev.txt'))
    add('MetaQA', (data / 'MetaQA/kb.txt',), files, 300)
    football = data / 'WC2014'
    add('WC2014', (football / 'triples.tsv',), [football / 'train.jsonl'], 30)
    return items


@cache
def encoder() -> TextEncoder:
    return TextEncoder.download(ENCODER)


@cache
def opened(graph: tuple) -> tuple[Parser, SparqlEngine]:
    path, *attributes = graph
    if Path(path).name == 'view.json':
        path, attributes = tables_of(*graph), []
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        loaded = load_graph(path, attributes=next(iter(attributes), None))
    return Parser(loaded, encoder(), Knowledge()), SparqlEngine(loaded)


def search_all(items, weights, network) -> list[Searched]:
    torch.set_num_threads(1)
    weights, found = Weights(weights), []
    for item in items:
        parser, _ = opened(item.graph)
        parser.weights, parser.network = weights, network
        found.append(search(item, parser))
    return found


def search(item: Item, parser: Parser) -> Searched:
    question = answered(item.question, opened(item.graph)[1].query)
    example, schema = example_of(question, parser.graph), parser.schema
    lookup, readings = readings_of(parser, example.text, BEAM)
    if lookup is None:
        return Searched()
    rights = judged(example, readings, parser, item.is_answerable)
    trials = [trial(parser, lookup, readings, rights)] if readings else []
    if not item.is_answerable:
        return Searched(trials=trials)
    if any(rights):
        trials += variants(parser, example, lookup, readings, rights)
    if fewest_faults(example, readings, rights, schema) > 0 or not any(
        rights[:1]
    ):
        beam = BEAM if example.terms else 2 * BEAM
        weights = guided(parser, example)
        more = readings_of(parser, example.text, beam, weights)[1]
        readings = readings + more
        rights += judged(example, more, parser)
    if fewest_faults(example, readings, rights, schema) > MAX_FAULTS:
        return Searched(trials=trials)
    rights = closest(example, readings, rights, schema)
    places = np.flatnonzero(rights)[:MAX_RIGHT].tolist()
    places += np.flatnonzero(np.logical_not(rights))[:MAX_WRONG].tolist()
    options = [(readings[at].all_features(), rights[at]) for at in places]
    steps = [
        group
        for group in decisions(readings[places[0]].parse, lookup)
        if len({is_right for _, is_right in group}) == 2
    ]
    return Searched(
        trials,
        lookup.inputs,
        Choices.of([options]),
        Choices.of(steps) if steps else None,
    )


def readings_of(parser: Parser, text: str, beam: int, weights=None) -> tuple:
    try:
        return parser.parse(text, beam=beam, weights=weights)
    except Unanswerable:
        return None, []


def fewest_faults(example, readings, rights, schema) -> float:
    right = itertools.compress(readings, rights)
    return min((faults(example, r, schema) for r in right), default=np.inf)


def judged(example, readings, parser, is_answerable=True) -> list[bool]:
    found = recalls(example, readings, parser.schema)
    return [is_answerable and recall == 1 for recall in found]


def trial(parser, lookup, readings, rights) -> tuple:
    found = parser.assess(lookup, readings)
    features = [(name, x) for name, x, _ in found.features]
    return features, rights[0], is_misread(lookup, found)


def guided(parser: Parser, example: Example) -> Weights:
    """Steers the search to the attributes and operators of the right query."""
    weights, schema = Weights(parser.weights), parser.schema
    if example.terms is None:
        return weights
    terms = example.terms.names
    for at, name in enumerate(schema.names):
        if schema.is_attribute(2 * at):
            bonus = 1.5 if term_of(2 * at, schema) in terms else -6.0
        else:
            ends = (is_named(schema, 2 * at + end, terms) for end in (0, 1))
            bonus = 0.0 if any(ends) else -4.0
        weights.update(dict.fromkeys(step_features(name), bonus))
    for name, term in GUIDED.items():
        weights[name] = weights.get(name, 0) + (1.0 if term in terms else -4.0)
    weights['hidden value says nothing'] = -8.0
    return weights


def is_named(schema, step: int, terms: set[str]) -> bool:
    """Whether a query names a relation, or a class that has it."""
    name = schema.names[step // 2]
    if part := schema.edge_parts.get(name):
        return part.relation.lower() in terms
    entity = schema.kinds[schema.home[step]].entity
    names = [name] if entity is None else [name, schema.graph.entities[entity]]
    return any(local_name(name).lower() in terms for name in names)


def step_features(name: str) -> list[str]:
    return [f'{PER_GRAPH}step {name}', f'{PER_GRAPH}step {name} reversed']


def variants(parser, example, lookup, readings, rights) -> list[tuple]:
    rng, trials = random.Random(example.text), []
    nodes = readings[rights.index(True)].parse.nodes
    said = [
        node.step // 2
        for node in nodes
        if node.words
        or (node.entries and parser.schema.is_attribute(node.step))
    ]
    if said and rng.random() < LACKING:
        trials += without_item(parser, example, rng.choice(said))
    right = readings[rights.index(True)]
    if rng.random() < EMPTIED and right.table.columns:
        trials += with_other_name(parser, lookup, right, rng)
    return trials


def with_other_name(parser: Parser, lookup, right, rng) -> list[tuple]:
    """Asks about another entity of the same kind, for which the answer is
    likely to be empty."""
    schema, named = parser.schema, right.parse.nodes[-1]
    if named.status != NAME or named.step < 0 or len(named.entries) > 1:
        return []
    entry, home = named.entries[0], schema.home[named.step ^ 1]
    members = schema.kinds[home].members
    lacking = np.setdiff1d(members, schema.sources(named.step ^ 1))
    other = rng.choice(lacking if len(lacking) else members)
    old, new = (
        entity_text(schema.graph, e) for e in (entry.content[0], other)
    )
    typed = lookup.sentence.typed(entry.start, entry.end)
    text = lookup.sentence.text.replace(typed, new)
    lookup, readings = readings_of(parser, text, BEAM)
    wanted = parser.english(right.table).replace(old, new)
    rights = [parser.english(each.table) == wanted for each in readings]
    if not any(rights) or not readings[rights.index(True)].is_empty:
        return []
    # Other empty readings give the same answer.
    rights = [each.is_empty for each in readings]
    return [trial(parser, lookup, readings, rights)]


def without_item(parser: Parser, example: Example, at: int) -> list[tuple]:
    """Asks as if the graph lacked a relation or an attribute."""
    matches, name = parser.labels.matches, parser.schema.names[at]
    is_kept = np.arange(len(parser.labels.keys)) != at
    barred = dict.fromkeys(step_features(name), -100.0)
    weights = Weights(parser.weights | barred)
    with mock.patch.object(
        parser.labels, 'matches', lambda x: matches(x) * is_kept
    ):
        lookup, readings = readings_of(parser, example.text, BEAM, weights)
    rights = judged(example, readings[:1], parser)
    return [trial(parser, lookup, readings, rights)] if readings else []
