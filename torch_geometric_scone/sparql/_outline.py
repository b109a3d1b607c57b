r"""Reads the structure of any query. Whether the query is valid, and what it
means, is left to Oxigraph."""

import itertools
from contextlib import suppress

from ._expressions import NAMES, ExpressionReader, Unfamiliar
from ._syntax import Expression, Part, Path, Select, SortKey, Term, Triple
from ._terms import REIFYING
from ._tokens import FORMS, Token, text_of, tokenize, variables_of

MAX_CHARACTERS = 1_000_000
_MAX_DEPTH = 150
_UPDATES = 'INSERT DELETE LOAD CLEAR CREATE DROP COPY MOVE ADD WITH'
_OPENING = ('{', '(', '[', '{|', '<<', '<<(')
_CLOSING = ('}', ')', ']', '|}', '>>', ')>>')
_AFTER_KEYS = ('HAVING', 'ORDER', 'LIMIT', 'OFFSET', 'VALUES', '}')


class Outline(ExpressionReader):
    r"""``select`` is the outermost query, or ``None`` if the text goes beyond
    SPARQL 1.1 and the edges of 1.2. ``parts`` and ``selects`` have all that
    were read, at any depth. In the triples, a blank node is a variable that we
    made up."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f'The query is too long: the limit is {MAX_CHARACTERS:,} '
                f'characters'
            )
        super().__init__(tokenize(text))
        self._typed = {token: token.gap + token.text for token in self.tokens}
        used = variables_of(self.tokens)
        self._fresh = (
            name
            for number in itertools.count()
            if (name := f'?_{number}·') not in used
        )
        self.blanks: dict[str, Token] = {}
        self.declarations: list[list[Token]] = []
        self.form = ''
        self.select: Select | None = None
        self.selects: list[Select] = []
        self.parts: list[Part] = []
        self._check_keywords()
        with suppress(Unfamiliar, RecursionError):
            self._query()

    @property
    def prologue(self) -> str:
        return ''.join(map(text_of, self.declarations)) + '\n'

    def variable(self) -> Token:
        r"""A variable that the query does not use."""
        return Token('variable', next(self._fresh))

    def tokens_near(self, line: int, column: int) -> list[Token]:
        r"""The tokens around a place in the rewritten query."""
        lines = text_of(self.tokens).split('\n')[: line - 1]
        place = sum(map(len, lines)) + len(lines) + column
        ends = itertools.accumulate(len(t.gap + t.sent) for t in self.tokens)
        at = sum(end < place for end in ends)
        return self.tokens[max(0, at - 5) : at + 2]

    def fault(self, message: str, tokens: list[Token]) -> ValueError:
        r"""An error about some consecutive tokens. Its ``place`` is the range
        of their typed characters."""
        earlier = self.tokens[: self.tokens.index(tokens[0])]
        start = sum(len(self._typed[token]) for token in earlier)
        end = start + sum(len(self._typed[token]) for token in tokens)
        error = ValueError(message)
        vars(error)['place'] = start + len(tokens[0].gap), end
        return error

    def typed(self, tokens: list[Token]) -> str:
        r"""The start of what the user wrote for some tokens."""
        words = ''.join(self._typed[token] for token in tokens[:80]).split()
        return ' '.join(words)[:80]

    def _check_keywords(self) -> None:
        depth, updates = 0, _UPDATES.split()
        for key in (token.key for token in self.tokens):
            depth += (key in _OPENING) - (key in _CLOSING)
            if depth > _MAX_DEPTH:
                raise ValueError(
                    f'The query nests deeper than the limit of {_MAX_DEPTH}'
                )
            if key == 'SERVICE':
                raise ValueError(
                    'SERVICE is not supported: no query reaches the network'
                )
            if depth == 0 and key in updates:
                raise ValueError(
                    f'{key} is not supported: queries only read, and scone '
                    f'update changes a run'
                )

    def _query(self) -> None:
        while self._next.key in ('PREFIX', 'BASE', 'VERSION'):
            if self._accept('VERSION'):
                self._take('string')
                continue
            size = 3 if self._next.key == 'PREFIX' else 2
            self.declarations.append([self._take() for _ in range(size)])
            for token in self.declarations[-1]:
                token.role = 'declared'
        self.form, start = self._take(*FORMS).key, self._at
        if self.form == 'CONSTRUCT' and self._next.key == '{':
            self._group()
            self.parts.clear()
            for token in self._since(start):
                token.role = 'new ' + token.role
        select = self._select()
        if self._next.kind == 'end':
            self.select = select

    def _select(self) -> Select:
        select = Select()
        self.selects.append(select)
        if self._next.key in ('DISTINCT', 'REDUCED'):
            select.clauses.add(self._take().key)
        start = self._at
        while self._next.key not in ('WHERE', '{', 'FROM'):
            if self._next.key == '*':
                select.clauses.add(self._take().key)
            elif self._next.key == '(':
                select.variables.append(self._alias(select))
            elif (token := self._take('variable', *NAMES)).kind == 'variable':
                select.variables.append(token.text)
        select.head = self._since(start)
        while self._accept('FROM'):
            select.clauses.add('FROM')
            self._accept('NAMED')
            self._take(*NAMES)
        self._accept('WHERE')
        select.where = self._group()
        start = self._at
        while self._next.key != '}' and self._next.kind != 'end':
            self._clause(select)
        select.tail = self._since(start)
        return select

    def _alias(self, select: Select) -> str:
        r"""Reads ``(expression AS ?name)``, and returns the name. GROUP BY
        may leave it out."""
        self._take('(')
        expression = self._expression()
        name = self._take('variable').text if self._accept('AS') else ''
        self._take(')')
        if name:
            select.aliases[name] = expression
        else:
            select.grouping.append(expression)
        return name

    def _clause(self, select: Select) -> None:
        key = self._next.key
        select.clauses.add(key)
        if key == 'VALUES':
            select.values = self._part()
        elif self._accept('LIMIT', 'OFFSET'):
            if not (digits := self._take('number').text).isdecimal():
                raise Unfamiliar
            if key == 'LIMIT':
                select.limit = int(digits[:18])
        else:
            self._take('GROUP', 'HAVING', 'ORDER')
            self._accept('BY')
            while (
                self._next.kind != 'end' and self._next.key not in _AFTER_KEYS
            ):
                if key == 'ORDER':
                    is_descending = self._next.key == 'DESC'
                    self._accept('ASC', 'DESC')
                    select.order.append(SortKey(self._key(), is_descending))
                elif self._next.key == '(':
                    self._alias(select)
                else:
                    select.grouping.append(self._key())

    def _key(self) -> Expression:
        if self._next.kind == 'variable':
            return Expression('', [self._take()])
        return self._operand()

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
            part.select = self._select()
        elif self._accept('OPTIONAL', 'MINUS', 'GRAPH', 'LATERAL'):
            if part.kind == 'GRAPH':
                graph = self._take('variable', *NAMES)
                part.variables = (
                    [graph.text] if graph.kind == 'variable' else []
                )
            part.groups = [self._group()]
        elif self._accept('VALUES'):
            self._values_block(part)
        elif self._accept('FILTER'):
            part.expression = self._operand()
        elif self._accept('BIND'):
            self._take('(')
            part.expression = self._expression()
            self._take('AS')
            part.variables = [self._take('variable').text]
            self._take(')')
        else:
            part.kind = 'TRIPLES'
            self._properties(self._node(part), part)
        part.tokens = self._since(start)
        self.parts.append(part)
        return part

    def _values_block(self, part: Part) -> None:
        def cell() -> Term:
            return (
                [self._take()] if self._next.key == 'UNDEF' else self._term()
            )

        def row() -> list[Term]:
            if not self._accept('('):
                return [cell()]
            cells = []
            while not self._accept(')'):
                cells.append(cell())
            return cells

        part.variables = [term[0].text for term in row()]
        self._take('{')
        while not self._accept('}'):
            part.rows.append(row())

    def _properties(self, subject: Term, part: Part) -> None:
        while self._next.kind in ('variable', *NAMES) or (
            self._next.key in ('A', '^', '!', '(')
        ):
            path = self._path()
            self._object(subject, path, part)
            while self._accept(','):
                self._object(subject, path, part)
            if not self._accept(';'):
                return
            while self._accept(';'):
                pass

    def _object(self, subject: Term, path: Path, part: Part) -> None:
        r"""Reads an object, and the edges that follow it as ``~ ?edge`` or as
        ``{| :property ?value |}``."""
        triple = Triple(subject, path, self._node(part))
        part.triples.append(triple)
        while self._next.key in ('~', '{|'):
            edge = self._edge(triple, part)
            if self._accept('{|'):
                self._properties(edge, part)
                self._take('|}')

    def _edge(self, triple: Triple, part: Part) -> Term:
        is_named = self._accept('~') and (
            self._next.kind in ('variable', 'blank', *NAMES)
            or self._next.key == '['
        )
        edge = self._node(part) if is_named else [self.variable()]
        reifies = Path('', [], [Token('iri', REIFYING)])
        part.triples.append(Triple(edge, reifies, _quoted(triple, part)))
        return edge

    def _node(self, part: Part) -> Term:
        if self._next.key in ('<<', '<<('):
            is_term = self._take().key == '<<('
            triple = Triple(self._node(part), self._path(), self._node(part))
            node = (
                _quoted(triple, part) if is_term else self._edge(triple, part)
            )
            self._take(')>>' if is_term else '>>')
            return node
        if self._accept('['):
            node = [self.variable()]
            self._properties(node, part)
            self._take(']')
            return node
        if self._accept('('):
            part.kind = 'LIST'
            while not self._accept(')'):
                part.variables += [
                    t.text for t in self._node(part) if t.kind == 'variable'
                ]
            return [self.variable()]
        if self._next.kind == 'blank':
            return [self.blanks.setdefault(self._take().text, self.variable())]
        if self._next.kind in NAMES:
            self._next.role = 'entity'
        return self._term()


def _quoted(triple: Triple, part: Part) -> Term:
    r"""A triple as one term."""
    part.quoted.append(triple)
    subject, path, object_ = triple
    start, gap, end = (Token('mark', text) for text in ('<<( ', '', ')>>'))
    return [start, *subject, gap, *path.tokens, gap, *object_, end]
