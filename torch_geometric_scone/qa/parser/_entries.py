r"""A lexical entry is one possible meaning of a span of the question."""

from typing import Any, NamedTuple

from ._weights import Scored

# Entries of these types describe one variable of the query.
KIND, NAME, VALUE, BOUND, EXTREME = 'kind', 'name', 'value', 'bound', 'extreme'
TEXT = 'text'
# Entries of these types link two variables.
STEP, THAN = 'step', 'than'
# These apply to the entry after them.
NOT, OR = 'not', 'or'
# These operators shape the table. Their variables are chosen after the search.
COUNT, SUM, MEAN, MIN, MAX = 'count', 'sum', 'mean', 'min', 'max'
AGGREGATES = (COUNT, SUM, MEAN, MIN, MAX)
TALLY, SORT, DETAILS = 'tally', 'sort', 'details'
TABLE_OPERATORS = (*AGGREGATES, TALLY, SORT, DETAILS)
SKIP = 'skip'


class LexicalEntry(NamedTuple):
    r"""A meaning of the words ``start:end``, which fits the given ``kinds``.

    ======== =====================================================
    type     ``content``
    ======== =====================================================
    KIND     The kind's number
    NAME     Entities, of which any may be meant
    VALUE    Ranks of texts, of which any may be meant
    TEXT     A :class:`Substring`
    BOUND    Tests, which must all hold
    EXTREME  An :class:`Extreme`
    STEP     A step in its forward direction
    TALLY    Tests or an extreme, for how many there are of a kind
    SORT     The :class:`Grade` objects of what comes first
    ======== =====================================================

    ``match`` says from 0 to 1 how well the words fit. ``rest`` are later
    words that belong to the entry.
    """

    type: str
    start: int
    end: int
    scored: Scored
    content: Any = None
    kinds: int = 0
    match: float = 1.0
    rest: tuple[int, int] | None = None
