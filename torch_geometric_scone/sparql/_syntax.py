r"""Runs rdflib's parser, within limits. rdflib never evaluates a query here,
so none can reach the network."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyparsing import ParseBaseException
from rdflib import Variable
from rdflib.plugins.sparql.parser import expandUnicodeEscapes, parseQuery

from ..query import MAX_DEPTH, MAX_OPERATORS, check_depth, check_size

MAX_CHARACTERS = 200_000
# No operator is written with more tokens, or opens more brackets.
_TOKENS_PER_OPERATOR, _BRACKETS_PER_LEVEL = 10, 2
# rdflib recurses once per triple and many times per bracket.
_FRAMES = 30 * MAX_OPERATORS + 200 * MAX_DEPTH

_TOKEN = re.compile(
    r"""
    (?P<comment> \#.* )
    | (?P<name> "(?:[^"\\\n]|\\.)*"? | '(?:[^'\\\n]|\\.)*'? | <[^<>\s]*>
        | (?<!\w)(?!_)\w*:(?:[\w%:.-]|\\.)* )
    | [?$]?\w+ | \S
    """,
    re.VERBOSE,
)
_UPDATE = re.compile('INSERT|DELETE|LOAD|CLEAR|CREATE|DROP|COPY|MOVE|ADD')
_lock = threading.Lock()


def unsupported(what: str, advice: str = '') -> ValueError:
    return ValueError(f'{what} is not supported' + (advice and f': {advice}'))


def variables_in(syntax: Any) -> set[Any]:
    if isinstance(syntax, str):
        return {syntax} if isinstance(syntax, Variable) else set()
    parts = syntax.values() if isinstance(syntax, dict) else syntax
    return set().union(*map(variables_in, parts))


@contextmanager
def deep_recursion() -> Iterator[None]:
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def parse_syntax(text: str) -> tuple[Any, Any]:
    r"""Returns the declarations and the query, as rdflib's nodes."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f'The query is too long: the limit is {MAX_CHARACTERS:,} '
            f'characters'
        )
    text = text.removeprefix('\ufeff')
    _check_tokens(expandUnicodeEscapes(text))
    try:
        declarations, query = parseQuery(text)
    except ParseBaseException as error:
        raise ValueError(
            f'This is not valid SPARQL at or after line {error.lineno}, '
            f'column {error.column}: {error.line[error.column - 1 :][:40]!r}. '
            f'A query looks like SELECT ?x WHERE {{ ?x :relation :name . ?x '
            f':relation "a name" }}'
        ) from error
    except TypeError as error:  # rdflib fails to negate a decimal there.
        raise unsupported(
            'A negative decimal in a triple', 'compare it in a FILTER'
        ) from error
    return declarations, query


def _check_tokens(text: str) -> None:
    r"""Refuses an oversized query before the slow parser meets it."""
    tokens = (t for t in _TOKEN.finditer(text) if t.lastgroup != 'comment')
    depth = num_names = 0
    for count, token in enumerate(tokens):
        depth += (token[0] in '{[(') - (token[0] in ')]}')
        num_names += depth > 0 and token.lastgroup == 'name'
        check_depth(depth // _BRACKETS_PER_LEVEL)
        check_size(max(num_names, count // _TOKENS_PER_OPERATOR))
        if depth == 0 and _UPDATE.fullmatch(token[0].upper()):
            raise unsupported(token[0].upper(), 'use SELECT')
