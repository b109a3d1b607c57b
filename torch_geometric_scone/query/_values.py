r"""Tables of values. Each is kept as text with its datatype, as in RDF."""

import math
import re
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from .._dates import parse_date
from .._numerals import parse_number

XSD = 'http://www.w3.org/2001/XMLSchema#'
RDF = 'http://www.w3.org/1999/02/22-rdf-syntax-ns#'
CLASS_RELATIONS = (RDF + 'type', 'type', 'is_a', 'isa', 'instance_of', 'P31')
STRING, BOOLEAN, TAGGED = XSD + 'string', XSD + 'boolean', RDF + 'langString'
LABEL_PROPERTIES = (
    'http://www.w3.org/2000/01/rdf-schema#label',
    'http://www.w3.org/2004/02/skos/core#prefLabel',
    'http://schema.org/name',
    'https://schema.org/name',
    'http://xmlns.com/foaf/0.1/name',
)
TEXT = pd.StringDtype('pyarrow')

VALUE_COLUMNS = ('entity', 'attribute', 'value', 'datatype', 'language')
FACT_COLUMNS = ('head', 'relation', 'tail')
FACT_VALUE_COLUMNS = (*FACT_COLUMNS, *VALUE_COLUMNS[1:], 'edge')
# The datatype of an edge's property that names an entity.
RESOURCE = 'http://www.w3.org/2000/01/rdf-schema#Resource'
REIFIES = RDF + 'reifies'
# A number's unit follows this in its datatype.
UNITS = 'urn:unit:'

Attribute = tuple[str, str, float | str]

_RECURRING = ('relation', 'attribute', 'datatype', 'language')
_DATES = ('date', 'dateTime', 'dateTimeStamp', 'gYearMonth')
_NUMBERS = re.compile(
    'decimal|double|float|.*[iI]nteger|(unsigned)?(long|int|short|byte)', re.I
)
_YEAR = re.compile(r'(-?\d{1,12})(Z|[+-]\d\d:\d\d)?', re.ASCII)


def value_table(
    data: Any = (), columns: Sequence[str] = VALUE_COLUMNS
) -> pd.DataFrame:
    r"""Takes rows or a table, and keeps each row once."""
    if not isinstance(data, pd.DataFrame):
        data = pd.DataFrame(list(data), columns=list(columns), dtype=TEXT)
    if missing := [name for name in columns if name not in data]:
        raise ValueError(f'A table of values needs the columns {missing}')
    table = data[list(columns)].astype(TEXT).fillna('')
    table = table.astype({n: 'category' for n in columns if n in _RECURRING})
    return table.drop_duplicates(ignore_index=True)


def joined(
    tables: Iterable[pd.DataFrame], columns: Sequence[str] = VALUE_COLUMNS
) -> pd.DataFrame:
    return value_table(stacked(tables, columns), columns)


def stacked(
    tables: Iterable[pd.DataFrame], columns: Sequence[str] = VALUE_COLUMNS
) -> pd.DataFrame:
    r"""Like :func:`joined`, for tables that share no row. Their text is not
    copied."""
    if not (parts := [table for table in tables if len(table) > 0]):
        return value_table((), columns)

    def coded(column: pd.Series) -> pd.Series:
        column = column.astype('category')
        names: Any = column.cat.categories.astype(TEXT)
        return column.cat.rename_categories(names)

    found = {
        name: union_categoricals(
            [coded(table[name]) for table in parts], sort_categories=True
        )
        if name in _RECURRING
        else pd.concat(
            [table[name].astype(TEXT) for table in parts], ignore_index=True
        )
        for name in columns
    }
    return pd.DataFrame(found, copy=False)


def is_in(texts: Any, others: Any) -> np.ndarray:
    r"""Like pandas' ``isin``, which makes an object of each of the others."""
    texts, others = (
        pa.array(pd.Series(x).astype(TEXT)) for x in (texts, others)
    )
    return pc.is_in(texts, others).to_numpy(zero_copy_only=False)


def edge_names(numbers: np.ndarray) -> Any:
    r"""An edge without a name of its own is a blank node, as in RDF."""
    digits = pa.array(numbers).cast(pa.string())
    names = pc.binary_join_element_wise('_:e', digits, '')
    return pd.arrays.ArrowStringArray(names.cast(pa.large_string()))


def last_edge_number(edges: pd.DataFrame) -> int:
    r"""The highest number among a table's :func:`edge_names`, or 0."""
    numbers = pd.Series(edges['edge'].unique()).str.extract(r'^_:e(\d{1,15})$')
    return int(numbers[0].fillna('0').to_numpy(np.int64).max(initial=0))


def with_edge_names(values: pd.DataFrame) -> pd.DataFrame:
    r"""A table without the column ``edge`` has one edge for each fact."""
    if 'edge' in values:
        return values
    values = value_table(values, FACT_VALUE_COLUMNS[:-1])
    facts = values.groupby([*FACT_COLUMNS], sort=False, observed=True)
    return values.assign(edge=edge_names(1 + facts.ngroup().to_numpy()))


def literal_of(value: float | str) -> tuple[str, str]:
    r"""The text and the datatype of a number or an ISO date."""
    if isinstance(value, str):
        kind = 'gYearMonth' if value[1:].count('-') == 1 else 'date'
        return value, XSD + ('dateTime' if ':' in value else kind)
    if isinstance(value, Integral) or (
        float(value).is_integer() and abs(value) < 1e16
    ):
        return str(int(value)), XSD + 'integer'
    text = repr(float(value))
    return text, XSD + ('double' if 'e' in text else 'decimal')


def unit_of(datatype: str) -> str:
    r"""The unit that a column's numbers were written with, if any."""
    return (
        unquote(datatype[len(UNITS) :]) if datatype.startswith(UNITS) else ''
    )


def family(datatype: str) -> str | None:
    r"""Values of one family can be compared. A datatype of a graph's own, such
    as a unit, is one by itself, and text has none."""
    kind = datatype.removeprefix(XSD)
    if kind == datatype:
        return None if datatype.startswith(RDF) or not kind else datatype
    if kind in (*_DATES, 'gYear'):
        return 'dates'
    return 'numbers' if _NUMBERS.fullmatch(kind) else None


def measure(text: str, datatype: str) -> float | str | None:
    r"""The number or ISO date that a value is. A year is a number."""
    text, kind = text.strip(), family(datatype)
    if kind == 'dates':
        if not (year := _YEAR.fullmatch(text)):
            return parse_date(text, is_typed=True)
        return float(year[1]) if datatype.endswith('gYear') else year[1]
    number = math.nan if kind is None else parse_number(text)
    return number if math.isfinite(number) else None


def measures(values: pd.DataFrame) -> np.ndarray:
    r"""The :func:`measure` of each row, as objects."""
    found = np.full(len(values), None, object)
    groups = values.groupby('datatype', observed=True).indices
    for datatype, rows in groups.items():
        if family(str(datatype)) is not None:
            codes, texts = values['value'].iloc[rows].factorize()
            of_texts = [
                measure(str(text), str(datatype)) for text in texts.tolist()
            ]
            found[rows] = np.array(of_texts, object)[codes]
    return found
