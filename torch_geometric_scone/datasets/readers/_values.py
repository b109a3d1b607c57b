r"""Tells numbers, dates and booleans from text, as people write them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._dates import parse_date
from ..._numerals import NUMBERS, ORNAMENTS, plain_number
from ...query import BOOLEAN, STRING, TEXT, UNITS, XSD
from ._notes import Notes, how_many
from ._options import CHOICES, Options
from ._sheet import ANY_DATE, ANY_NUMBER, NO_NUMBER, Sheet
from ._units import WITH_UNIT, first_unit, without_unit

_NO_DATE = '0000-00-00( 00:00:00)?'  # As MySQL writes a missing one.
_NO_VALUE = rf'(?i)#n/a|n/a|na|nan|none|null|\\n|{_NO_DATE}'
_ISO_DATE = (
    r'\d{4}-\d\d-\d\d'
    r'([ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-][01]\d:[0-5]\d)?)?'
)
_YEAR_LAST = re.compile(r'(\d\d?)([-/.])(\d\d?)\2(\d{4})( .*)?', re.ASCII)
_MONTH_NAME = (
    r'(\d\d?[-,. ]+[A-Za-z]{3,9}|[A-Za-z]{3,9}[-,. ]+\d\d?)[-,. ]+\d{4}'
)
_WITH_MONTH_NAME = ('%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y')
_OF_CODES = re.compile(
    r'zip|post(al|.?(code|n|l))|plz|code|phone|fax|(?<![a-z])(id|no|tel)\b',
    re.I,
)
_OF_NAMES = re.compile('name|title|label|address|street', re.I)
_OF_DATES = re.compile(
    r'\b(date|dated|day|dob|birth(day|date)?|born|died|founded|established'
    r'|opened|closed|created|updated|modified|published|released|issued|joined'
    r'|hired|discovered|built|launched|started|ended|since|until|expires'
    r'|deadline)( on| at)?$|^date\b'
)
# A spreadsheet counts the days since 1900. Smaller numbers may be years.
_LAST_YEAR, _LAST_SERIAL = 2200, 110_000
_DECLARED = {
    XSD + 'integer': r'[+-]?\d+',
    XSD + 'double': r'[+-]?\d+(\.\d+)?([eE][+-]?\d+)?',
}
# What a value is told that contradicts the others, and one that stays unclear.
_CONFLICTS = {
    'decimal': 'has another decimal mark than',
    'dates': 'has its day and month in another order than',
}
_DOUBTS = {
    'decimal': 'the mark in {!r} could stand for decimals or for thousands. '
    'Name the decimal one: --decimal . or --decimal ,',
    'dates': '{!r} could start with its day or with its month. Pass --dates '
    'day-first or --dates month-first',
}


class Column(NamedTuple):
    r"""An attribute's filled cells, indexed by their rows' places."""

    attribute: str
    datatype: str
    texts: pd.Series


def typed_columns(
    columns: Sequence[Column], sheet: Sheet, options: Options, notes: Notes
) -> list[pd.DataFrame]:
    r"""Gives each ``value`` its ``datatype``, and its usual spelling.

    An attribute holds numbers and dates if at least half of its values are
    such. A sheet's numbers must agree on a decimal mark, and its dates on the
    order of day and month. A database is never refused: a column of text that
    is unclear stays text.
    """
    tables = [_as_written(column, sheet, options) for column in columns]
    others = [at for at, table in enumerate(tables) if table is None]
    readers = [_Reader(columns[at], sheet, options) for at in others]
    for group in [[r] for r in readers] if sheet.is_exact else [readers]:
        try:
            point = _settled('decimal', plain_number, group, options, notes)
            order = _settled('dates', _year_last, group, options, notes)
        except ValueError as error:
            if not sheet.is_exact:
                raise
            notes.doubts.append(f'{error}. It is kept as text')
            continue
        for reader in group:
            reader.read(point, order, notes)
    read = (reader.table(notes) for reader in readers)
    return [next(read) if table is None else table for table in tables]


def _as_written(
    column: Column, sheet: Sheet, options: Options
) -> pd.DataFrame | None:
    r"""Most columns of a database are plain numbers, ISO dates or plain text,
    which one pass shows."""
    name, hint, cells = column
    if not sheet.is_exact or ':' in hint or name in options.texts:
        return None
    if (
        hint == ANY_NUMBER
        and _are(cells, r'-?(0|[1-9]\d{0,99})(\.\d+)?').all()
    ):
        kinds, codes = (
            ['integer', 'decimal'],
            cells.str.contains('.', regex=False),
        )
    elif hint != ANY_NUMBER and not is_measure(first := cells.iloc[0]):
        if (
            hint != NO_NUMBER
            or re.match(_NO_DATE, first)
            or WITH_UNIT.match(first)
        ):
            return None
        kinds, codes = ['string'], pd.Series(False, cells.index)
    elif _are(cells, _ISO_DATE).all() and len(dates := _dates(cells)) == len(
        cells
    ):
        cells, kinds, codes = dates, ['date', 'dateTime'], dates.str.len() > 10
    else:
        return None
    datatypes = pd.Categorical.from_codes(
        np.asarray(codes, np.int8), pd.Index([XSD + kind for kind in kinds])
    )
    return pd.DataFrame({'value': cells, 'datatype': datatypes}, copy=False)


class _Reader:
    r"""Works on the distinct ``texts`` of a column. ``unclear`` has those that
    a decimal mark or an order of dates must decide, by their row's place."""

    def __init__(self, column: Column, sheet: Sheet, options: Options) -> None:
        self.column, self.sheet = column, sheet
        self.name, hint, cells = column
        self.codes, distinct = cells.factorize()
        self.texts = texts = pd.Series(distinct, dtype=TEXT)
        self.is_declared, self.has_mixed_units = ':' in hint, False
        self.kinds = np.array([STRING], object).repeat(len(texts))
        self.unclear: dict[str, list[tuple[int, str]]] = {
            n: [] for n in CHOICES
        }
        self.is_text = self.name in options.texts and not self.is_declared
        if self.is_declared and hint not in _DECLARED:
            self.kinds[:], self.is_text = hint, True
            self.texts = texts.str.lower() if hint == BOOLEAN else texts
        if self.is_text:
            return

        self.is_gap = _are(texts, _NO_DATE if sheet.is_exact else _NO_VALUE)
        self.unit, texts = self._without_unit(options.units.get(self.name))
        self.digits = texts = texts.str.replace('\u2212', '-')
        self.fits = _are(texts, _DECLARED.get(hint, '^$'))
        self.is_flag = _are(texts, '(?i)true|false')
        self.dates = _dates(texts)
        year_last = texts[
            _are(texts, _YEAR_LAST.pattern.replace(r'\2', '[-/.]'))
        ]
        self.year_last = {
            at: text
            for at, text in year_last.items()
            if any(_year_last(text, order) for order in CHOICES['dates'])
        }
        # A float cannot hold a number of 300 digits.
        may_count = ~_are(texts, r'.*[eE]\+?([3-9]\d\d|\d{4,})')
        may_count &= texts.str.len().to_numpy(int) < 300
        may_count &= hint != NO_NUMBER or bool(self.unit)
        point, comma = (
            _are(texts, NUMBERS[m].pattern) & may_count for m in '.,'
        )
        # Programs and dollars have a decimal point, whatever their sheet has.
        self.has_point = point & (hint == ANY_NUMBER or self.unit in [*'$£¥'])
        self.is_number = point | comma
        self.is_stray = ~(
            self.is_gap | self.is_flag | self.is_number | self.fits
        )
        self.is_stray[[*self.dates.index, *self.year_last]] = False
        self.is_text = not self.is_declared and self._is_text(hint)
        if not self.is_text:
            is_open = _are(texts, '.*[.,].*') & ~self.has_point & ~self.fits
            for kind in (point & comma, point & ~comma, comma & ~point):
                self._note('decimal', np.flatnonzero(kind & is_open)[:1])
            self._note('dates', list(self.year_last))

    def _without_unit(self, known: str | None) -> tuple[str, pd.Series]:
        given = self.texts[~self.is_gap]
        is_name = _OF_CODES.search(self.name) or _OF_NAMES.search(self.name)
        if not is_name and (unit := first_unit(given, known)):
            if (bare := without_unit(given, unit)) is not None:
                return unit, self.texts.mask(~self.is_gap, bare)
            self.has_mixed_units = all(map(WITH_UNIT.match, given.iloc[:100]))
        return '', self.texts

    def _is_text(self, hint: str) -> bool:
        r"""Postcodes and phone numbers would lose a leading 0 or + as numbers.
        A padded year, such as 0800, is no code."""
        given, strays = self.digits[~self.is_gap], self.is_stray.sum()
        is_named = bool(_OF_CODES.search(self.name))
        if 2 * strays > len(given) or (
            strays and (is_named or hint == NO_NUMBER)
        ):
            return True
        if len(given) == 0:
            return hint == NO_NUMBER
        has_dates = len(self.dates) or self.year_last
        if has_dates or self.unit or not _are(given, r'\+?\d[\w ()/-]*').all():
            return False
        marked = given[_are(given, r'(0\d|\+).*')]
        is_long = (marked.str.len() > 4).any()
        is_mixed = marked.str.startswith('+').any() and len(marked) < len(
            given
        )
        return bool(len(marked) and (is_named or (is_long and not is_mixed)))

    def _note(self, name: str, places: Any) -> None:
        if len(places) > 0:
            first = np.flatnonzero(~pd.Index(self.codes).duplicated())[places]
            rows, texts = self.column.texts.index[first], self.digits[places]
            self.unclear[name] += zip(rows, texts.tolist(), strict=True)

    def read(self, point: str, order: str, notes: Notes) -> None:
        if self.is_text and self.has_mixed_units:
            notes.doubts.append(
                f'In {self.sheet.title}, {self.name!r} has several units, so '
                f'it is kept as text. To sort it, write all its values in one'
            )
        if self.is_text:
            return
        texts, kinds = self.texts.copy(), self.kinds
        is_number = self.is_number & ~self.fits
        for mark, rows in (('.', self.has_point), (point, ~self.has_point)):
            if (rows := rows & is_number).any():
                plain = self.digits.str.replace(
                    ORNAMENTS[mark].pattern, '', regex=True
                )
                texts = texts.mask(rows, plain.str.replace(',', '.'))
        for pattern, kind in (
            ('.*', 'integer'),
            (r'.*\..*', 'decimal'),
            ('.*[eE].*', 'double'),
        ):
            kinds[is_number & _are(texts, pattern)] = XSD + kind
        if self.unit:
            kinds[is_number] = UNITS + quote(self.unit, safe='$€£¥°/²³µ')
            texts = texts.str.replace(
                r'^([^.eE]*)\.0*$|(\.\d*[1-9])0+$', r'\1\2', regex=True
            )
        settled = {
            at: _year_last(t, order) for at, t in self.year_last.items()
        }
        dates = pd.concat([self.dates, pd.Series(settled, dtype=TEXT)])
        if len(dates) > 0:
            texts = texts.mask(texts.index.isin(dates.index), dates)
            for pattern, kind in (
                ('.*', 'gYearMonth'),
                ('.+-.*-.*', 'date'),
                ('.*:.*', 'dateTime'),
            ):
                kinds[dates.index[_are(dates, pattern)]] = XSD + kind
        if self.is_flag.any():
            texts = texts.mask(self.is_flag, texts.str.lower())
        kinds[self.is_flag], kinds[self.is_gap] = BOOLEAN, ''
        kinds[self.fits] = self.column.datatype
        self._warn(texts[is_number], len(dates) > 0, notes)
        self.texts = texts

    def _warn(self, numbers: pd.Series, has_dates: bool, notes: Notes) -> None:
        r"""A spreadsheet may have turned dates into their serial numbers.
        Other dates, the declared type or the attribute's name show it."""
        name, hint, cells = self.column
        sheet = self.sheet
        if count := int(self.is_stray.sum()):
            at = int(self.is_stray[self.codes].argmax())
            notes.doubts.append(
                f'{sheet.place(cells.index[at])}: '
                f'{cells.iloc[at][:60]!r} is no number or date, unlike other '
                f'values of {name!r}. It is kept as text, and comparisons '
                f'pass over it{how_many(count)}'
            )
        words = (
            re.sub(r'[\W_]+|(?<=[a-z])(?=[A-Z])', ' ', name).strip().lower()
        )
        is_named = hint in ('', ANY_NUMBER) and _OF_DATES.search(words)
        if sheet.is_exact or not (has_dates or is_named or hint == ANY_DATE):
            return
        limit = _LAST_SERIAL if is_named and not has_dates else np.inf
        for text in numbers[
            numbers.astype(float).between(_LAST_YEAR, limit, 'neither')
        ][:1]:
            notes.doubts.append(
                f'In {sheet.title}, {text[:60]} stands among the dates of '
                f'{name!r}, and is compared as a year'
                if has_dates
                else f'In {sheet.title}, {name!r} has numbers such as '
                f'{text[:60]}. If a spreadsheet made them from dates, write '
                f'those as in 1912-06-23'
            )

    def table(self, notes: Notes) -> pd.DataFrame:
        cells = self.column.texts
        values = cells.array
        if not (self.texts.array == cells.unique()).all():
            values = self.texts.array.take(self.codes)
        kinds = pd.Categorical(self.kinds).take(self.codes)
        table = pd.DataFrame(
            {'value': values, 'datatype': kinds}, cells.index, copy=False
        )
        if '' not in kinds.categories:
            return table
        notes.dropped['rows with an empty value'] += int((kinds == '').sum())
        return table[kinds != ''].assign(
            datatype=kinds[kinds != ''].remove_unused_categories()
        )


def _are(texts: pd.Series, pattern: str) -> np.ndarray:
    matches = pc.match_substring_regex(pa.array(texts), f'^(?:{pattern})$')
    return matches.to_numpy(zero_copy_only=False)


def _dates(texts: pd.Series) -> pd.Series:
    r"""The ISO form of the texts that are dates in any order of day and month.
    Only those in other forms are parsed one by one."""
    may_be_date = _are(texts, rf'-?\d{{4}}[-/]\d.*|{_MONTH_NAME}')
    if not may_be_date.any():
        return texts.iloc[:0]
    is_iso = _are(texts, _ISO_DATE)
    iso = texts if is_iso.all() else texts[is_iso]
    days = iso.str.slice(0, 10)
    if wrong := [day for day in days.unique() if not parse_date(day)]:
        iso = iso[~days.isin(wrong)]
    iso = iso.str.replace(' ', 'T', regex=False)
    iso = iso.str.replace(r'T00:00:00(\.0+)?(Z|\+00:00)?$', '', regex=True)
    if is_iso.all():
        return iso
    others = texts[~is_iso & may_be_date]
    return pd.concat([iso, others.map(_date).dropna().astype(TEXT)])


def _date(text: str) -> str | None:
    for form in _WITH_MONTH_NAME if re.fullmatch(_MONTH_NAME, text) else ():
        with suppress(ValueError):
            moment = datetime.strptime(re.sub('[-,.]', ' ', text), form)
            return moment.date().isoformat()
    return parse_date(text)


def _year_last(text: str, order: str) -> str | None:
    is_day_first = order == 'day-first' or '.' in text[:3]  # Never 12.25.2000.
    iso = r'\4-\3-\1\5' if is_day_first else r'\4-\1-\3\5'
    return parse_date(_YEAR_LAST.sub(iso, text))


def is_measure(text: str) -> bool:
    r"""Whether a cell is a number, a date or a boolean."""
    is_number = any(plain_number(text, mark) for mark in '.,')
    is_date = _date(text) or _YEAR_LAST.fullmatch(text)
    return bool(is_number or is_date or text.lower() in ('true', 'false'))


def _settled(
    name: str,
    read: Callable[[str, str], str | None],
    readers: Sequence[_Reader],
    options: Options,
    notes: Notes,
) -> str:
    r"""The choice of an option that fits all unclear values."""
    cells = sorted(cell for reader in readers for cell in reader.unclear[name])
    given = getattr(options, name)
    choices = [given] if given else list(CHOICES[name])
    for row, text in cells:
        if not (choices := [each for each in choices if read(text, each)]):
            other = f'--{name} says' if given else 'the lines above'
            raise readers[0].sheet.error_at(
                row, f'{text[:60]!r} {_CONFLICTS[name]} {other}'
            )
    if cells and len(choices) == 1:
        notes.settled.setdefault(name, set()).update(choices)
    if options.earlier.get(name) in choices:
        return options.earlier[name]
    unclear = [c for c in cells if len({read(c[1], x) for x in choices}) > 1]
    for row, text in unclear:
        sheet = readers[0].sheet
        # A point is taken as decimal, unless semicolons hint otherwise.
        if name == 'dates' or ',' in text or sheet.separator == ';':
            raise sheet.error_at(row, _DOUBTS[name].format(text))
    for _, text in unclear[:1]:
        notes.doubts.append(
            f'In {sheet.title}, the point in {text!r} is read as a decimal '
            f'point. If it marks thousands, pass --decimal ,'
        )
    return choices[0]
