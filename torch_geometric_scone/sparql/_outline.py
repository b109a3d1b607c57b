r"""Finds the parts of any query: its groups, triples and clauses. Expressions
stay tokens, and whether the query is valid is left to the engine."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ._tokens import FORMS, Token, text_of, tokenize

MAX_CHARACTERS = 1_000_000
_MAX_DEPTH = 150
_NAMES = ('iri', 'name')
_UPDATES = [
    'INSERT',
    'DELETE',
    'LOAD',
    'CLEAR',
    'CREATE',
    'DROP',
    'COPY',
    'MOVE',
    'ADD',
    'WITH',
]


class Triple(NamedTuple):
    subject: list[Token]
    path: list[Token]
    object: list[Token]


@dataclass
class Part:
    r"""``kind`` is ``TRIPLES``, ``UNION`` (of one group or more), ``SELECT``,
    or the keyword that the part starts with."""

    kind: str
    tokens: list[Token] = field(default_factory=list)
    triples: list[Triple] = field(default_factory=list)
    groups: list[list['Part']] = field(default_factory=list)


class _Unfamiliar(Exception):
    pass


class Outline:
    r"""``head`` lies between the form's keyword and the pattern ``where``, and
    ``tail`` after it. ``parts`` has those of all groups. In the triples, a
    blank node is a variable that starts with ``fresh``."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f'The query is too long: the limit is {MAX_CHARACTERS:,} '
                f'characters'
            )
        self.tokens, self._at, self._depth = tokenize(text), 0, 0
        self._typed = [token.gap + token.text for token in self.tokens]
        self.fresh = next(
            name
            for i in itertools.count()
            if (name := f'?_{i}_')[1:] not in text
        )
        self._numbers = itertools.count()
        self._blanks: dict[str, Token] = {}
        self.declarations: list[list[Token]] = []
        self.form = ''
        self.head: list[Token] = []
        self.where: list[Part] | None = None
        self.tail: list[Token] = []
        self.parts: list[Part] = []
        self._check_keywords()
        with suppress(_Unfamiliar):
            self._query()

    def variable(self) -> Token:
        return Token('variable', f'{self.fresh}{next(self._numbers)}')

    def typed_near(self, line: int, column: int) -> str:
        r"""What the user wrote around a place in the rewritten query."""
        lines = text_of(self.tokens).split('\n')[: line - 1]
        place = sum(map(len, lines)) + len(lines) + column
        ends = itertools.accumulate(len(t.gap + t.text) for t in self.tokens)
        at = sum(end < place for end in ends)
        return ' '.join(''.join(self._typed[max(0, at - 5) : at + 2]).split())[
            :80
        ]

    def _check_keywords(self) -> None:
        depth = 0
        for token in self.tokens:
            depth += (token.key in ('{', '(', '[')) - (
                token.key in ('}', ')', ']')
            )
            if depth > _MAX_DEPTH:
                raise ValueError(
                    f'The query nests deeper than the limit of {_MAX_DEPTH}'
                )
            if token.key == 'SERVICE':
                raise ValueError(
                    'SERVICE is not supported: no query reaches the network'
                )
            if depth == 0 and token.key in _UPDATES:
                raise ValueError(
                    f'{token.key} is not supported: queries only read, and '
                    f'scone update changes a run'
                )

    @property
    def _next(self) -> Token:
        return self.tokens[self._at]

    def _take(self, *expected: str) -> Token:
        token = self._next
        if token.kind == 'end' or (
            expected and not {token.key, token.kind} & {*expected}
        ):
            raise _Unfamiliar
        self._at += 1
        return token

    def _accept(self, *keys: str) -> bool:
        is_there = self._next.key in keys
        self._at += is_there
        return is_there

    def _query(self) -> None:
        while self._next.key in ('PREFIX', 'BASE'):
            size = 3 if self._next.key == 'PREFIX' else 2
            self.declarations.append([self._take() for _ in range(size)])
            for token in self.declarations[-1]:
                token.role = 'declared'
        self.form, start = self._take(*FORMS).key, self._at
        if self.form == 'CONSTRUCT' and self._next.key == '{':
            self._group()
            self.parts.clear()
            for token in self.tokens[start : self._at]:
                token.role = 'new ' + token.role
        self._until('WHERE', '{')
        self.head = self.tokens[start : self._at]
        self._accept('WHERE')
        where, start = self._group(), self._at
        self._until()
        self.where, self.tail = where, self.tokens[start:-1]

    def _until(self, *keys: str) -> list[list[Part]]:
        r"""Passes over expressions, and returns the groups within them."""
        groups = []
        while self._next.key not in keys and self._next.kind != 'end':
            if self._next.key == 'VALUES':
                self._part()
            elif self._next.key == '{':
                groups.append(self._group())
            elif self._take().key == '(':
                groups += self._until(')')
                self._take(')')
        return groups

    def _group(self) -> list[Part]:
        self._take('{')
        parts = []
        while not self._accept('}'):
            if not self._accept('.'):
                parts.append(self._part())
        return parts

    def _part(self) -> Part:
        start, part = self._at, Part(self._next.key)
        if part.kind == '{':
            part.kind, part.groups = 'UNION', [self._group()]
            while self._accept('UNION'):
                part.groups.append(self._group())
        elif self._accept('SELECT'):
            part.groups = self._until('}')
        elif self._accept('OPTIONAL', 'MINUS', 'GRAPH', 'LATERAL'):
            self._until('{')
            part.groups = [self._group()]
        elif self._accept('VALUES'):
            while self._take().key != '}':
                pass
        elif self._accept('FILTER', 'BIND'):
            self._until('(', '{')
            if self._accept('('):
                part.groups = self._until(')')
                self._take(')')
            else:
                part.groups = [self._group()]
        else:
            part.kind = 'TRIPLES'
            self._properties(self._node(part), part)
        part.tokens = self.tokens[start : self._at]
        self.parts.append(part)
        return part

    def _properties(self, subject: list[Token], part: Part) -> None:
        while self._next.kind in ('variable', *_NAMES) or (
            self._next.key in ('A', '^', '!', '(')
        ):
            path = self._path()
            part.triples.append(Triple(subject, path, self._node(part)))
            while self._accept(','):
                part.triples.append(Triple(subject, path, self._node(part)))
            if not self._accept(';'):
                return
            while self._accept(';'):
                pass

    def _node(self, part: Part) -> list[Token]:
        start, token = self._at, self._take()
        if token.key == '[':
            node = [self.variable()]
            self._properties(node, part)
            self._take(']')
            return node
        if token.key == '(':
            part.kind = 'LIST'
            while not self._accept(')'):
                self._node(part)
            return [self.variable()]
        if token.kind == 'blank':
            return [self._blanks.setdefault(token.text, self.variable())]
        if token.key in ('+', '-'):
            self._take('number')
        elif token.kind == 'string':
            if self._next.kind == 'tag' or self._accept('^^'):
                self._take()
        elif token.kind in _NAMES:
            token.role = 'entity'
        elif token.kind not in ('variable', 'number') and (
            token.key not in ('TRUE', 'FALSE')
        ):
            raise _Unfamiliar
        return self.tokens[start : self._at]

    def _path(self) -> list[Token]:
        start = self._at
        while True:
            while self._accept('^', '!'):
                pass
            if self._accept('('):
                self._path()
                self._take(')')
            else:
                self._take('variable', 'A', *_NAMES).role = 'relation'
            after = self.tokens[min(self._at + 1, len(self.tokens) - 1)]
            is_sign = after.kind == 'number' and not after.gap
            self._accept('*', '?', *([] if is_sign else ['+']))
            if not self._accept('/', '|'):
                return self.tokens[start : self._at]
