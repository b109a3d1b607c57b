r"""RDF in any of its syntaxes, which Oxigraph parses."""

import io
import itertools
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from pyoxigraph import (
    BlankNode,
    DefaultGraph,
    Literal,
    NamedNode,
    Quad,
    QueryResultsFormat,
    RdfFormat,
    parse,
    parse_query_results,
)

from ...query import (
    FACT_COLUMNS,
    FACT_VALUE_COLUMNS,
    LABEL_PROPERTIES,
    OWN_NAMESPACE,
    RDF,
    REIFIES,
    RESOURCE,
    SINGLE_VALUED,
    SYMMETRIC,
    is_in,
    joined,
    split_iri,
    usual_iri,
    value_table,
)
from ._notes import Notes
from ._roles import TRIPLES
from ._statements import Statements, best_labels
from ._text import opened, suffix_of
from ._xml import check_xml

# Turtle includes N-Triples, and forgives the relative IRIs that it often has.
RDF_SUFFIXES = {
    **dict.fromkeys(('.nt', '.ttl', '.n3'), RdfFormat.TURTLE),
    **dict.fromkeys(('.rdf', '.owl', '.xml'), RdfFormat.RDF_XML),
    '.nq': RdfFormat.N_QUADS,
    '.trig': RdfFormat.TRIG,
    '.jsonld': RdfFormat.JSON_LD,
}
_BOM = b'\xef\xbb\xbf'
_TURTLE = re.compile(
    rb'(?:\s|#[^\r\n]*+)*+(?:@prefix\s|@base\s|(?i:prefix)\s+[\w.-]*:\s*<'
    rb'|(?:<[^>\n]*>|_:\S+)[ \t]+<[^>\n]*>'
    rb'[ \t]+[<"_][^\r\n]*\.[ \t]*([\r\n]|$))'
)
_RESULTS = re.compile(rb'\?\w+\t\?\w+\t\?\w+\r?\n(<\w+:|_:)')
# Relative IRIs must not depend on where the file is.
_BASE = 'file:///'
_VALUES_AT_ONCE = 2**17
_OWL = 'http://www.w3.org/2002/07/owl#'
_TRAITS = {'SymmetricProperty': SYMMETRIC, 'FunctionalProperty': SINGLE_VALUED}


def rdf_syntax(path: Path) -> Any:
    r"""Goes by the suffix, and by the content if the suffix is ambiguous. The
    three columns of a SPARQL result count as a syntax."""
    suffix = suffix_of(path)
    if suffix not in ('.txt', '.tsv', '.owl', '.rdf', '.json', ''):
        return RDF_SUFFIXES.get(suffix)
    with opened(path) as file:
        start = file.read(2**16).removeprefix(_BOM)
    if suffix == '.tsv' or _RESULTS.match(start):
        return _RESULTS.match(start) and QueryResultsFormat.TSV
    if suffix == '.json':
        is_linked = re.search(rb'"@(context|graph|id)"\s*:', start)
        return RdfFormat.JSON_LD if is_linked else None
    if suffix in RDF_SUFFIXES:
        is_xml = re.match(rb'\s*<([?!]|[\w:.-]+\s)|\xff\xfe', start)
        return RdfFormat.RDF_XML if is_xml else RdfFormat.TURTLE
    return RdfFormat.TURTLE if _TURTLE.match(start) else None


class _Triples:
    r"""Numbers each IRI as it comes, and keeps a fact as three numbers."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.nodes: dict[str, int] = defaultdict(itertools.count().__next__)
        self.links: dict[str, int] = defaultdict(itertools.count().__next__)
        self.facts: dict[str, np.ndarray] = {}
        self.values: list[pd.DataFrame] = []
        self.prefixes: dict[str, str] = {}
        # Each edge's name, and the head, relation and tail that it reifies.
        self.edges: list[tuple[str, ...]] = []
        self.graphs: set[object] = set()
        self.blank_names = map('_:b{}'.format, itertools.count(1))

    def read(self, split: str, path: Path, syntax: Any) -> None:
        nodes, links, ids, values = self.nodes, self.links, array('i'), []
        # The parser's own ids of blank nodes are random.
        blanks: dict[str, str] = defaultdict(self.blank_names.__next__)
        has_graphs = getattr(syntax, 'supports_datasets', False)

        def name_of(term: Any) -> str:
            if type(term) is Literal:
                return str(term)
            return (
                blanks[term.value] if type(term) is BlankNode else term.value
            )

        with opened(path) as file:
            if file.read(len(_BOM)) != _BOM:
                file.seek(0)
            # XML reads every line end as \n, but Oxigraph keeps them.
            is_xml = syntax == RdfFormat.RDF_XML
            source = io.TextIOWrapper(file, 'utf-8') if is_xml else file
            quads: Any = (
                parse(source, syntax, base_iri=_BASE, lenient=True)
                if isinstance(syntax, RdfFormat)
                else _result_triples(file)
            )
            for quad in quads:
                subject, value = quad.subject, quad.object
                name = subject.value
                if type(subject) is BlankNode:
                    name = blanks[name]
                if has_graphs:
                    self.graphs.add(quad.graph_name)
                predicate = quad.predicate.value
                if type(value) is NamedNode:
                    ids.extend(
                        (nodes[name], links[predicate], nodes[value.value])
                    )
                elif type(value) is BlankNode:
                    head, tail = nodes[name], nodes[blanks[value.value]]
                    ids.extend((head, links[predicate], tail))
                elif type(value) is Literal:
                    tag = value.language or ''
                    if tag and value.direction is not None:
                        tag += f'--{value.direction}'
                    kind = value.datatype.value
                    values.append((name, predicate, value.value, kind, tag))
                    if len(values) == _VALUES_AT_ONCE:
                        self.values.append(value_table(values))
                        values = []
                elif predicate == REIFIES and hasattr(value.object, 'value'):
                    self.edges.append((name, *map(name_of, value)))
                else:
                    self.notes.dropped['triples that hold a triple'] += 1
            self.prefixes |= getattr(quads, 'prefixes', {})
        self.values.append(value_table(values))
        self.facts[split] = np.frombuffer(ids, np.int32).reshape(-1, 3)


def _result_triples(file: Any) -> Iterator[Quad]:
    rows: Any = parse_query_results(file, QueryResultsFormat.TSV)
    places = TRIPLES.completed(
        TRIPLES.find([v.value for v in rows.variables]), range(3)
    )
    for line, row in enumerate(rows, 2):
        try:
            yield Quad(*(row[place] for place in places.values()))
        except TypeError:
            raise SyntaxError(
                f'line {line} is no subject, predicate and object'
            ) from None


def read_rdf(files: Mapping[str, Path], notes: Notes) -> Statements:
    r"""Takes a file for each split. Names in the commonest namespace lose it,
    so that they equal a table's."""
    triples = _Triples(notes)
    for split, path in files.items():
        syntax = rdf_syntax(path)
        assert syntax is not None
        if syntax == RdfFormat.RDF_XML:
            check_xml(path)
        try:
            triples.read(split, path, syntax)
        except SyntaxError as error:
            raise _invalid(path, syntax, error) from error
        except UnicodeError as error:
            raise ValueError(
                f'{path} is not UTF-8 text. Save it as UTF-8'
            ) from error
    traits = _traits(triples)
    statements = _named(triples)
    statements.traits = traits
    of_entities, of_relations = statements.namespaces
    for path in files.values():
        notes.read[path.name] = (
            f'RDF; entities named within <{of_entities}>, relations within '
            f'<{of_relations}>'
        )
    if count := len(triples.graphs - {DefaultGraph()}):
        notes.dropped['names of graphs, whose triples are merged'] = count
    return statements


def _traits(triples: _Triples) -> dict[str, list[str]]:
    r"""What OWL declares of properties, by their IRIs."""
    traits: dict[str, list[str]] = {}
    for name, trait in _TRAITS.items():
        if (kind := triples.nodes.get(_OWL + name)) is None:
            continue
        iris, link = list(triples.nodes), triples.links.get(RDF + 'type', -1)
        for rows in triples.facts.values():
            for node in rows[(rows[:, 1] == link) & (rows[:, 2] == kind), 0]:
                traits.setdefault(iris[node], []).append(trait)
    return traits


def _invalid(path: Path, syntax: Any, error: SyntaxError) -> ValueError:
    line = f', line {error.lineno}' if error.lineno else ''
    cause = re.sub(r'^Parser error [^:]*: ', '', error.msg)[:200]
    if 'LoadDocumentCallback' in cause:
        return ValueError(
            f'{path} takes its JSON-LD context from another file or from the '
            f'network, and neither is opened. Paste the context into it'
        )
    name = 'Turtle or N-Triples' if syntax == RdfFormat.TURTLE else syntax.name
    return ValueError(f'{path}{line}: this is not valid {name}: {cause}')


def _without_edges(triples: _Triples) -> pd.DataFrame:
    r"""Takes what is said of edges out of the facts and values."""
    edges = pd.DataFrame(triples.edges, columns=['edge', *FACT_COLUMNS])
    if len(edges) == 0:
        return value_table((), FACT_VALUE_COLUMNS)
    nodes, links = (
        np.array(list(x), object) for x in (triples.nodes, triples.links)
    )
    values, is_edge = (
        joined(triples.values),
        pd.Index(nodes).isin(edges['edge']),
    )
    is_theirs = is_in(values['entity'], edges['edge'])
    said, triples.values = [values[is_theirs]], [values[~is_theirs]]
    is_node, is_link = ~is_edge, np.zeros(len(links), bool)
    for split, rows in triples.facts.items():
        head, link, tail = rows[is_edge[rows[:, 0]]].T
        columns = {
            'entity': nodes[head],
            'attribute': links[link],
            'value': nodes[tail],
        }
        said.append(
            pd.DataFrame(columns).assign(datatype=RESOURCE, language='')
        )
        triples.facts[split] = rows = rows[~is_edge[rows[:, 0]]]
        is_node[tail] = is_node[rows[:, 2]] = is_link[rows[:, 1]] = True
    for rows in triples.facts.values():
        rows[:, ::2] = (is_node.cumsum() - 1)[rows[:, ::2]]
        rows[:, 1] = (is_link.cumsum() - 1)[rows[:, 1]]
    ends = [
        n for n in edges[['head', 'tail']].to_numpy().ravel() if n[:1] != '"'
    ]
    triples.nodes = dict.fromkeys([*nodes[is_node], *ends], 0)
    triples.links = dict.fromkeys(links[is_link], 0)
    table = joined(said).rename(columns={'entity': 'edge'})
    return value_table(edges.merge(table, 'left', 'edge'), FACT_VALUE_COLUMNS)


def _named(triples: _Triples) -> Statements:
    edges = _without_edges(triples)
    nodes, links, values = triples.nodes, triples.links, joined(triples.values)
    attributes = values['attribute'].unique().tolist()
    attributes += filter(
        None, [*edges['attribute'].unique(), *edges['relation'].unique()]
    )
    owners = values['entity'].unique().tolist()
    of_entities = _commonest_namespace(nodes or owners)
    of_relations = _commonest_namespace(links or attributes)
    properties = _shortened({*links, *attributes}, of_relations)
    lone = [
        iri for iri in owners if iri not in nodes and iri not in properties
    ]
    names = _shortened([*nodes, *lone], of_entities)

    entities, entity = _sorted(list(names.values()))
    relations, relation = _sorted([properties[iri] for iri in links])
    for rows in triples.facts.values():
        rows[:, ::2] = entity[rows[:, ::2]]
        rows[:, 1] = 2 * relation[rows[:, 1]]
    statements = Statements(entities, relations, triples.facts)
    statements.is_rdf, statements.prefixes = True, triples.prefixes
    statements.namespaces = (of_entities, of_relations)
    statements.iris = [
        {
            name: iri
            for iri, name in shortened.items()
            if usual_iri(name, space) != iri
        }
        for shortened, space in (
            (names, of_entities),
            (properties, of_relations),
        )
    ]

    labels = best_labels(values, LABEL_PROPERTIES).items()
    statements.labels = {names[i]: text for i, text in labels if i in names}
    statements.relation_labels = {
        properties[iri]: text for iri, text in labels if iri in properties
    }
    statements.values = with_names(values, names, properties)
    statements.fact_values = with_names(edges, names, properties)
    return statements


def with_names(
    values: pd.DataFrame,
    entities: Mapping[str, str],
    properties: Mapping[str, str],
) -> pd.DataFrame:
    r"""Renames throughout a table of values, of entities or of edges."""
    names = dict.fromkeys(('entity', 'head', 'tail', 'edge'), entities)
    names |= dict.fromkeys(('attribute', 'relation'), properties)
    new = {c: renamed(values[c], names[c]) for c in names if c in values}
    if (is_node := values['datatype'] == RESOURCE).any():
        new['value'] = values['value'].mask(
            is_node, renamed(values['value'], entities)
        )
    return values.assign(**new)


def renamed(column: pd.Series, names: Mapping[str, str]) -> pd.Series:
    codes, distinct = column.factorize()
    new = [names.get(str(name), name) for name in distinct.tolist()]
    return pd.Series(
        pd.array(new, 'string[pyarrow]').take(codes), column.index
    )


def _sorted(names: list[str]) -> tuple[list[str], np.ndarray]:
    r"""Returns the sorted names, and each old id's new one."""
    order = sorted(range(len(names)), key=names.__getitem__)
    return [names[i] for i in order], np.argsort(order).astype(np.int32)


def _commonest_namespace(iris: Iterable[str]) -> str:
    r"""Leaves out blank nodes, and RDF's own words such as ``rdf:type``."""
    counts = Counter(
        OWN_NAMESPACE if iri.startswith(OWN_NAMESPACE) else split_iri(iri)[0]
        for iri in iris
        if not iri.startswith(('_:', 'http://www.w3.org/'))
    )
    return min(counts, key=lambda space: (-counts[space], space), default='')


def short_name(iri: str, namespace: str) -> str:
    is_within = namespace and iri.startswith(namespace)
    return unquote(iri[len(namespace) :]) if is_within else iri


def _shortened(iris: Collection[str], namespace: str) -> dict[str, str]:
    names = {iri: short_name(iri, namespace) for iri in iris}
    counts = Counter(names.values())
    for iri, name in names.items():
        if not name or counts[name] > 1:
            names[iri] = iri
    return names
