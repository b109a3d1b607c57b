r"""The table that every query gives."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyoxigraph as ox

from ..query import BOOLEAN, XSD
from ..sparql import GraphTerms, original_term
from ._cells import label_of, plain_value, typed_column, typed_value
from ._reasoner import Step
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
_NOT_IN_XML = re.compile('[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]')
_REPLACED = (
    'XML cannot hold control characters, so U+FFFD stands for them. The other '
    'formats keep them'
)


def boolean_term(value: bool) -> str:
    return f'"{str(value).lower()}"^^<{BOOLEAN}>'


@dataclass(repr=False)
class Result:
    r"""The rows of a query, as a table or in the W3C's formats.

    The table has a column for each variable, and then :obj:`NAME_label` for
    each that can hold entities, if the graph has labels. :obj:`probability`,
    :obj:`known` and :obj:`predicted_facts` follow. A reasoner whose scores are
    no probabilities has :obj:`score` in that place. A lone COUNT also has
    :obj:`expected`, and an explained query has :obj:`explanation`. Where a
    variable has one of these names, the added column ends in :obj:`_`.

    Attributes:
        form (str): :obj:`"SELECT"`, :obj:`"ASK"`, :obj:`"CONSTRUCT"` or
            :obj:`"DESCRIBE"`.
        variables ([str]): The selected variables. Triples have a
            :obj:`subject`, a :obj:`predicate` and an :obj:`object`, and an ASK
            has its :obj:`answer`.
        entity_variables ([str]): Those that can hold entities.
        mode (str): :obj:`"stated"`, :obj:`"ranked"` (predicted rows follow the
            known ones), :obj:`"probability"` (of an ASK), :obj:`"expected"`
            (of a COUNT), or :obj:`"threshold"` (likely facts count as stated).
        note (str): The mode as a sentence, with its reason.
        hints ([str]): What in the query may be a slip.
    """

    form: str
    variables: list[str]
    # The store's terms, with an empty text for an unbound variable.
    rows: list[Row]
    terms: GraphTerms
    entity_variables: list[str] = field(default_factory=list)
    mode: str = 'stated'
    note: str = 'These are the answers on the stated facts'
    hints: list[str] = field(default_factory=list)
    score_name: str = 'probability'
    # The numbers of the rows that are not known. By a row's number, its score
    # unless that is 1, and the facts behind it.
    predicted: set[int] = field(default_factory=set)
    scores: dict[int, float] = field(default_factory=dict)
    steps: dict[int, list[Step]] = field(default_factory=dict)
    # The known rows that were cut off, because fewer were asked for.
    num_cut: int = 0
    # NaN for a count that has no estimate, and None for any other query.
    expected: float | None = None
    asks_predictions: bool = False
    is_explained: bool = False

    @property
    def num_known(self) -> int:
        return len(self.rows) - len(self.predicted) + self.num_cut

    def add(self, row: Row, score: float, steps: list[Step]) -> None:
        r"""Appends a predicted row."""
        self.rows.append(row)
        self.mark(len(self.rows) - 1, score, steps)

    def mark(self, at: int, score: float, steps: list[Step]) -> None:
        r"""Marks a row as predicted."""
        self.predicted.add(at)
        self.scores[at], self.steps[at] = score, steps

    def cut(self, top: int | None) -> None:
        r"""Keeps the first rows."""
        num_known, self.rows = self.num_known, self.rows[:top]
        self.predicted = {at for at in self.predicted if at < len(self.rows)}
        self.num_cut += num_known - self.num_known

    def value(self, term: str) -> Any:
        r"""A term of :obj:`rows` as the cell that :meth:`to_dict` has."""
        return plain_value(term, self.terms)

    def labels(self) -> dict[str, str]:
        r"""The label, or else the name, of each entity in the rows."""
        terms = {term for row in self.rows for term in row}
        labels = (
            (self.value(t), label_of(t, self.terms)) for t in sorted(terms)
        )
        return {name: label for name, label in labels if label is not None}

    def column_name(self, name: str) -> str:
        r"""The name of a column that the table adds to the variables."""
        while name in self.variables:
            name += '_'
        return name

    def to_frame(self) -> pd.DataFrame:
        r"""Returns the table. Numbers, dates and booleans have their types,
        and :obj:`attrs` has the attributes above and :obj:`num_known`."""
        types = {self.score_name: float, 'known': bool, 'expected': float}
        columns: dict[str, Any] = {
            name: typed_column(cells)
            for name, cells in self._selected(typed_value).items()
        }
        for name, cells in self._added().items():
            columns[self.column_name(name)] = np.fromiter(
                cells, types.get(name, object)
            )
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs.update(self._about())
        return frame

    def to_dict(self) -> dict[str, Any]:
        r"""Returns what JSON can hold: the :obj:`attrs` of :meth:`to_frame`,
        its :obj:`columns`, and its :obj:`rows` as dictionaries. Dates are ISO
        text."""
        columns = self._selected(plain_value)
        for name, cells in self._added().items():
            # NaN differs from itself, and JSON has null for it.
            columns[self.column_name(name)] = [
                c if c == c else None for c in cells
            ]
        rows = [
            dict(zip(columns, cells, strict=True))
            for cells in zip(*columns.values(), strict=True)
        ]
        return self._about() | {'columns': list(columns), 'rows': rows}

    def serialize(self, format: str) -> bytes:
        r"""Writes one of the W3C's formats. If predictions were asked for,
        rows gain the variable :obj:`probability`, or a count :obj:`expected`.

        Args:
            format (str): :obj:`"sparql-json"`, :obj:`"sparql-xml"`,
                :obj:`"csv"` or :obj:`"tsv"`. Triples can also be
                :obj:`"turtle"`, :obj:`"ntriples"`, :obj:`"rdf-xml"` or
                :obj:`"json-ld"`.
        """
        is_graph = self.form in ('CONSTRUCT', 'DESCRIBE')
        if is_graph and format in GRAPH_FORMATS:
            lines = ''.join(
                ' '.join(map(original_term, row)) + ' .\n' for row in self.rows
            )
            triples = ox.parse(lines, ox.RdfFormat.N_TRIPLES, lenient=True)
            if format == 'json-ld' and any(
                row[2].startswith('<<') for row in self.rows
            ):
                raise ValueError('JSON-LD has no triple terms: ask for Turtle')
            text = ox.serialize(triples, format=GRAPH_FORMATS[format]) or b''
            return self._well_formed(text) if format == 'rdf-xml' else text
        if format not in RESULT_FORMATS:
            names = [*RESULT_FORMATS, *(GRAPH_FORMATS if is_graph else ())]
            raise ValueError(
                f'The formats of {self.form} are {", ".join(names)} '
                f'(got {format!r})'
            )
        parsed = ox.parse_query_results(self._tsv(), ox.QueryResultsFormat.TSV)
        try:
            text = parsed.serialize(format=RESULT_FORMATS[format]) or b''
        except SyntaxError as error:
            raise ValueError(
                f'The result has a term that is not valid RDF: {error}'
            ) from error
        return self._well_formed(text) if format == 'sparql-xml' else text

    def _well_formed(self, xml: bytes) -> bytes:
        r"""Oxigraph writes every character as it is, and writes a nameless
        element for a property whose IRI does not end in a name."""
        if b'<oxprefix: ' in xml:
            raise ValueError(
                'RDF/XML cannot hold a property whose IRI does not end in a '
                'name: ask for Turtle'
            )
        text, count = _NOT_IN_XML.subn('\ufffd', xml.decode())
        if count > 0 and _REPLACED not in self.hints:
            self.hints.append(_REPLACED)
        return text.replace('\r', '&#13;').encode()

    def _tsv(self) -> str:
        if self.form == 'ASK':
            return self.rows[0][0].split('"')[1]
        names = self.variables
        lines = ['\t'.join(map(original_term, row)) for row in self.rows]
        if self.asks_predictions and self.form == 'SELECT':
            name = self.score_name if self.expected is None else 'expected'
            cells = [
                '' if math.isnan(x) else f'"{x:.6g}"^^<{XSD}double>'
                for x in self._added()[name]
            ]
            lines = (
                list(map('\t'.join, zip(lines, cells, strict=True)))
                if names
                else cells
            )
            names = [*names, self.column_name(name)]
        header = '\t'.join(f'?{name}' for name in names)
        return '\n'.join([header, *lines]) + '\n'

    def _about(self) -> dict[str, Any]:
        keys = 'form variables entity_variables mode note hints num_known'
        return {key: getattr(self, key) for key in keys.split()}

    def _selected(
        self, read: Callable[[str, GraphTerms], Any]
    ) -> dict[str, list[Any]]:
        r"""The variables' columns, and then their labels."""
        value = cache(lambda term: read(term, self.terms))
        label = cache(lambda term: label_of(term, self.terms))
        columns, labels = {}, {}
        for at, name in enumerate(self.variables):
            terms = [row[at] for row in self.rows]
            columns[name] = list(map(value, terms))
            if name in self.entity_variables and self.terms.graph.labels:
                labels[self.column_name(f'{name}_label')] = list(
                    map(label, terms)
                )
        return columns | labels

    def _added(self) -> dict[str, list[Any]]:
        numbers = range(len(self.rows))
        steps = [self.steps.get(at, []) for at in numbers]
        columns: dict[str, list[Any]] = {
            self.score_name: [self.scores.get(at, 1.0) for at in numbers],
            'known': [at not in self.predicted for at in numbers],
            'predicted_facts': [
                [
                    self._fact(step)
                    for step in chain
                    if step['status'] == 'predicted'
                ]
                for chain in steps
            ],
        }
        if self.expected is not None:
            columns['expected'] = [self.expected] * len(self.rows)
        if self.is_explained:
            columns['explanation'] = steps
        return columns

    def _fact(self, step: Step) -> dict[str, Any]:
        names = {key: step[key] for key in ('head', 'relation', 'tail')}
        return names | {self.score_name: step['score']}

    def __repr__(self) -> str:
        return (
            f'Result({self.form}, variables={self.variables}, '
            f'num_rows={len(self.rows)}, mode={self.mode!r})'
        )
