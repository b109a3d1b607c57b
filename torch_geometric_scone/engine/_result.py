import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd
import pyoxigraph as ox

from .._numerals import parse_number
from ..query import BOOLEAN, XSD, family
from ..sparql import unescaped
from ._names import Lexicon
from ._store import Row

RESULT_FORMATS = {
    'sparql-json': ox.QueryResultsFormat.JSON,
    'sparql-xml': ox.QueryResultsFormat.XML,
    'csv': ox.QueryResultsFormat.CSV,
    'tsv': ox.QueryResultsFormat.TSV,
}
GRAPH_FORMATS = {
    'turtle': ox.RdfFormat.TURTLE,
    'ntriples': ox.RdfFormat.N_TRIPLES,
    'rdf-xml': ox.RdfFormat.RDF_XML,
    'json-ld': ox.RdfFormat.JSON_LD,
}


@dataclass
class Result:
    r"""What :meth:`SparqlEngine.query` found.

    Attributes:
        form (str): :obj:`"SELECT"`, :obj:`"ASK"`, :obj:`"CONSTRUCT"` or
            :obj:`"DESCRIBE"`.
        variables ([str]): The names of the columns. Triples have a
            :obj:`subject`, a :obj:`predicate` and an :obj:`object`, and an ASK
            has its :obj:`answer`.
        rows ([(str, ...)]): Terms as N-Triples writes them. An unbound
            variable is empty.
        mode (str): :obj:`"stated"`, :obj:`"ranked"` (predicted rows follow the
            known ones), :obj:`"probability"` (of an ASK), :obj:`"expected"`
            (of a COUNT), or :obj:`"threshold"` (likely facts count as stated).
        note (str): The mode as a sentence, with its reason.
        hints ([str]): What in the query may be a slip.
    """

    form: str
    variables: list[str]
    rows: list[Row] = field(repr=False)
    _lexicon: Lexicon = field(repr=False)
    mode: str = 'stated'
    note: str = 'These are the answers on the stated facts'
    hints: list[str] = field(default_factory=list)
    # By a row's number: the probabilities of those that are not known, and
    # the facts behind a row.
    _chances: dict[int, float] = field(default_factory=dict, repr=False)
    _steps: dict[int, list[dict[str, Any]]] = field(
        default_factory=dict, repr=False
    )
    _expected: float | None = field(default=None, repr=False)
    _is_explained: bool = field(default=False, repr=False)

    @property
    def _probability(self) -> float:
        r"""That of an ASK's yes."""
        return self._chances.get(0, 1.0)

    def to_frame(self) -> pd.DataFrame:
        r"""Returns a column for each variable, with names, numbers, booleans
        and text, and then :obj:`probability`, :obj:`known` and
        :obj:`predicted_facts`. A COUNT has :obj:`expected` too. Where a
        variable has one of these names, ours ends in :obj:`_`."""
        read = cache(
            lambda term: self.describe(term)['value'] if term else None
        )
        frame = pd.DataFrame(index=range(len(self.rows)))
        for at, name in enumerate(self.variables):
            cells = [read(row[at]) for row in self.rows]
            is_alike = len(set(map(type, cells))) == 1
            is_long = any(type(c) is int and abs(c) > 2**53 for c in cells)
            frame[name] = pd.Series(
                cells, dtype=object if is_long and not is_alike else None
            )
        for name, column in self._columns().items():
            kind = {'known': bool, 'probability': float, 'expected': float}
            frame[self._free(name)] = pd.Series(
                column, dtype=kind.get(name, object)
            )
        frame.attrs = {
            'form': self.form,
            'variables': self.variables,
            'mode': self.mode,
            'note': self.note,
            'hints': self.hints,
            'num_known': len(self.rows) - len(self._chances),
        }
        return frame

    def to_dict(self) -> dict[str, Any]:
        r"""Returns all of it as plain data. A row's :obj:`values` are as
        :meth:`describe` gives them."""
        read, columns = cache(self.describe), self._columns()
        columns['probability'] = [
            None if math.isnan(p) else p for p in columns['probability']
        ]
        keys = ('form', 'variables', 'mode', 'note', 'hints')
        rows = [
            {'values': [read(term) if term else None for term in row]}
            | {name: column[at] for name, column in columns.items()}
            for at, row in enumerate(self.rows)
        ]
        return {key: getattr(self, key) for key in keys} | {'rows': rows}

    def describe(self, term: str) -> dict[str, Any]:
        r"""Returns a term's :obj:`kind` and :obj:`value`, and an entity's or a
        relation's :obj:`label`, or a literal's :obj:`language` or
        :obj:`datatype`."""
        lexicon, graph = self._lexicon, self._lexicon.graph
        if term.startswith('"'):
            text, _, tag = term[1:].rpartition('"')
            text, datatype = unescaped(text), tag[3:-1]
            if tag.startswith('@'):
                return {'kind': 'literal', 'value': text, 'language': tag[1:]}
            value: Any = (
                text == 'true'
                if datatype == BOOLEAN and text in ('true', 'false')
                else text
            )
            if family(datatype) == 'numbers' and math.isfinite(
                number := parse_number(text)
            ):
                value = int(number) if datatype == XSD + 'integer' else number
            return {'kind': 'literal', 'value': value} | (
                {'datatype': datatype} if tag else {}
            )
        if (index := lexicon.terms.entity_ids.get(term)) is not None:
            name = graph.entities[index]
            return {
                'kind': 'entity',
                'value': name,
                'label': graph.labels.get(name, name),
            }
        if (own := lexicon.property_names.get(term)) is not None:
            label = graph.relation_labels.get(own, own)
            return {'kind': 'relation', 'value': own, 'label': label}
        return {
            'kind': 'iri',
            'value': term.removeprefix('<').removesuffix('>'),
        }

    def serialize(self, format: str) -> bytes:
        r"""Writes one of the W3C's formats. Ranked rows gain the variable
        :obj:`probability`, and an expected count gains :obj:`expected`.

        Args:
            format (str): :obj:`"sparql-json"`, :obj:`"sparql-xml"`,
                :obj:`"csv"` or :obj:`"tsv"`. Triples can also be
                :obj:`"turtle"`, :obj:`"ntriples"`, :obj:`"rdf-xml"` or
                :obj:`"json-ld"`.
        """
        is_graph = self.form in ('CONSTRUCT', 'DESCRIBE')
        if is_graph and format in GRAPH_FORMATS:
            lines = ''.join(f'{" ".join(row)} .\n' for row in self.rows)
            triples = ox.parse(lines, ox.RdfFormat.N_TRIPLES, lenient=True)
            return ox.serialize(triples, format=GRAPH_FORMATS[format]) or b''
        if format not in RESULT_FORMATS:
            names = ', '.join(
                [*RESULT_FORMATS, *GRAPH_FORMATS][: None if is_graph else 4]
            )
            raise ValueError(
                f'The formats of {self.form} are {names} (got {format!r})'
            )
        parsed = ox.parse_query_results(self._tsv(), ox.QueryResultsFormat.TSV)
        try:
            return parsed.serialize(format=RESULT_FORMATS[format]) or b''
        except SyntaxError as error:
            raise ValueError(
                f'The result has a term that is not valid RDF: {error}'
            ) from error

    def _tsv(self) -> str:
        if self.form == 'ASK':
            return self.rows[0][0].split('"')[1]
        names, rows = self.variables, self.rows
        if extra := {'ranked': 'probability', 'expected': 'expected'}.get(
            self.mode
        ):
            pairs = zip(rows, self._columns()[extra], strict=True)
            rows = [(*row, f'"{x:.6g}"^^<{XSD}double>') for row, x in pairs]
            names = [*names, self._free(extra)]
        lines = [
            '\t'.join(f'?{name}' for name in names),
            *map('\t'.join, rows),
        ]
        return '\n'.join(lines) + '\n'

    def _columns(self) -> dict[str, list[Any]]:
        numbers = range(len(self.rows))
        steps = [self._steps.get(at, []) for at in numbers]
        keys = {
            'head': 'head',
            'relation': 'relation',
            'tail': 'tail',
            'probability': 'score',
        }
        columns: dict[str, list[Any]] = {
            'probability': [self._chances.get(at, 1.0) for at in numbers],
            'known': [at not in self._chances for at in numbers],
            'predicted_facts': [
                [
                    {k: s[old] for k, old in keys.items()}
                    for s in own
                    if s['status'] == 'predicted'
                ]
                for own in steps
            ],
        }
        if self._expected is not None:
            columns = {'expected': [self._expected]} | columns
        return columns | ({'explanation': steps} if self._is_explained else {})

    def _free(self, name: str) -> str:
        while name in self.variables:
            name += '_'
        return name
