r"""Cuts SPARQL into tokens, each of which can be replaced."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..query import RDF, XSD

_LETTER = r'\w\xb7\u0300-\u036f\u203f\u2040\u3001-\ud7ff\U00010000-\U000effff'
_LOCAL = rf'(?:[{_LETTER}:-]|%[0-9A-Fa-f]{{2}}|\\[^\s\w]|\\_)'
_TOKEN = re.compile(
    rf"""
    (?P<gap> (?: \s | \#[^\r\n]*+ )*+ )
    (?: (?P<string> \"\"\" (?: [^"\\] | \\. | "(?!"") )*+ (?:\"\"\")?
        | ''' (?: [^'\\] | \\. | '(?!'') )*+ (?:''')?
        | " (?: [^"\\\r\n] | \\. )*+ "? | ' (?: [^'\\\r\n] | \\. )*+ '? )
    | (?P<iri> < (?: [^<>"{{}}|^`\\\x00-\x20] | \\[uU] )*+ > )
    | (?P<variable> [?$][{_LETTER}]+ )
    | (?P<blank> _: [{_LETTER}] (?: \.*+ [{_LETTER}-] )*+ )
    | (?P<name> (?: [^\W\d_] [{_LETTER}.-]{{0,100}}+ (?<!\.) )?
        : (?: (?!-) {_LOCAL} (?: \.*+ {_LOCAL} )*+ )? )
    | (?P<tag> @[A-Za-z][A-Za-z0-9-]* )
    | (?P<number> (?: \d*+\.\d+ | \d+ (?: \.(?=[eE][+-]?\d) )? )
        (?: [eE][+-]?\d+ )? )
    | (?P<word> [A-Za-z_]\w* )
    | (?P<mark> <<\(? | \)?>> | \{{\| | \|\}}
        | \^\^ | != | <= | >= | && | \|\| | . )
    | (?P<end> \Z ) )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r'\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|(.))', re.DOTALL
)
# In ?a<5&&?a>2, there is no IRI.
_COMPARISONS = re.compile(r'<(?!.*://)(?:.*&&.*|[?$=(\d].*[?$]\w+\)*)>')
_ESCAPED = dict(zip('tbnrf', '\t\b\n\r\f', strict=True))
USUAL_PREFIXES = {
    'rdf': RDF,
    'rdfs': 'http://www.w3.org/2000/01/rdf-schema#',
    'owl': 'http://www.w3.org/2002/07/owl#',
    'xsd': XSD,
}
FORMS = ('SELECT', 'ASK', 'CONSTRUCT', 'DESCRIBE')


@dataclass(eq=False, slots=True)
class Token:
    r"""``gap`` is the space and the comments before it. ``role`` says what a
    name stands for where it is: an entity, a relation, or anything. The store
    is sent the ``rewritten`` text, if there is one."""

    kind: str
    text: str
    gap: str = ' '
    role: str = 'any'
    rewritten: str | None = None

    @property
    def sent(self) -> str:
        return self.text if self.rewritten is None else self.rewritten

    @property
    def key(self) -> str:
        r"""A keyword in capitals, a mark, or else nothing."""
        return self.text.upper() if self.kind in ('word', 'mark') else ''

    @property
    def content(self) -> str:
        r"""A string or an IRI without its brackets and escapes."""
        is_long = self.text[:3] in ('"""', "'''")
        return unescaped(self.text[3:-3] if is_long else self.text[1:-1])


def tokenize(text: str) -> list[Token]:
    r"""The last token is of the kind ``end``."""
    tokens: list[Token] = []
    text, at = text.removeprefix('\ufeff'), 0
    while not (tokens and tokens[-1].kind == 'end'):
        match = _TOKEN.match(text, at)
        assert match is not None
        kind, at = str(match.lastgroup), match.end()
        word = '?' + match[kind][1:] if kind == 'variable' else match[kind]
        follows_operand = tokens and (
            tokens[-1].kind in ('variable', 'number', 'string')
            or tokens[-1].key == ')'
        )
        if kind == 'iri' and follows_operand and _COMPARISONS.fullmatch(word):
            kind, word = 'mark', '<=' if word[1] == '=' else '<'
            at = match.start('iri') + len(word)
        tokens.append(Token(kind, word, match['gap']))
    return tokens


def text_of(tokens: Iterable[Token]) -> str:
    return ''.join(token.gap + token.sent for token in tokens)


def one_line(tokens: Iterable[Token]) -> str:
    r"""Like :func:`text_of`, without comments and line breaks."""
    return ''.join((t.gap and ' ') + t.sent for t in tokens).strip()


def rewrite(tokens: Sequence[Token], text: str) -> None:
    r"""Sends the store ``text`` in place of the tokens."""
    for token in tokens:
        token.rewritten = ''
    tokens[0].rewritten = f' {text} '


def variables_of(tokens: Iterable[Token]) -> set[str]:
    return {token.text for token in tokens if token.kind == 'variable'}


def unescaped(text: str) -> str:
    def letter(match: re.Match[str]) -> str:
        if digits := match[1] or match[2]:
            return chr(min(int(digits, 16), 0x10FFFF))
        return _ESCAPED.get(match[3], match[3])

    return _ESCAPE.sub(letter, text)


def split_queries(text: str) -> list[str]:
    r"""Cuts a file before each query. A prefix holds for all later ones."""
    queries: list[list[Token]] = [[]]
    declared: list[Token] = []
    depth, has_form, tokens = 0, False, tokenize(text)[:-1]
    for at, token in enumerate(tokens):
        if depth == 0 and token.key in (*FORMS, 'PREFIX', 'BASE'):
            if has_form:
                queries.append(list(declared))
            has_form = token.key in FORMS
            if not has_form:
                line = tokens[at : at + (3 if token.key == 'PREFIX' else 2)]
                declared += [Token(t.kind, t.text) for t in line]
        depth = max(
            0, depth + (token.key in ('{', '(')) - (token.key in ('}', ')'))
        )
        if depth > 0 or token.key != ';':
            queries[-1].append(token)
    return [text_of(query).strip() for query in queries if query]
