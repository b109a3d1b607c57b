r"""From what users type to ids."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from urllib.parse import quote, unquote

from rapidfuzz import fuzz, process

_MAX_HINTS = 5
_MAX_LISTED = 20
IRI = re.compile(r'[a-z][a-z0-9+.-]*://|urn:', re.IGNORECASE)
# Holds the names of a graph that has no IRIs.
OWN_NAMESPACE = 'urn:graph:'
_UNSAFE = r'\x00-\x20<>"{}|^`\\'
_IN_NO_IRI = re.compile(f'[{_UNSAFE}]')
_IN_NO_NAME = re.compile(rf'[{_UNSAFE}%#?\[\]]')
_QUOTES = re.compile('["‘’“”]')


def split_iri(iri: str) -> tuple[str, str]:
    r"""Returns the namespace and the local name."""
    cut = 1 + max(iri.rfind('/'), iri.rfind('#'))
    cut = cut or 1 + iri.rfind(':')
    return iri[:cut], iri[cut:]


def local_name(name: str) -> str:
    return unquote(split_iri(name)[1]) if IRI.match(name) else name


def safe_iri(iri: str) -> str:
    return _IN_NO_IRI.sub(_percent_encoded, iri)


def usual_iri(name: str, namespace: str) -> str:
    r"""The IRI of a name, unless its file wrote another."""
    if IRI.match(name) or name.startswith('_:'):
        return name
    local = _IN_NO_NAME.sub(_percent_encoded, name)
    return (namespace or OWN_NAMESPACE) + local


def _percent_encoded(match: re.Match[str]) -> str:
    return quote(match[0], safe='')


def nearest(text: str, options: Sequence[str]) -> list[str]:
    matches = process.extract(
        text[:200],
        options,
        scorer=fuzz.ratio,
        processor=str.casefold,
        limit=_MAX_HINTS,
        score_cutoff=60,
    )
    return [option for option, _, _ in matches]


def _loosely(text: str) -> str:
    return unicodedata.normalize('NFKC', text).replace('_', ' ')


def look_alikes(names: Sequence[str]) -> list[tuple[str, str]]:
    r"""Pairs the names that differ only as slips of typing do: in case,
    spacing, the style of quotes, or a final period."""
    # As one text, since a million names would take seconds one by one.
    text = '\n'.join([' '.join(name.split()) for name in names])
    text = _QUOTES.sub("'", _loosely(text).casefold())
    keys = [key.rstrip('.') for key in text.split('\n')]
    if len(set(keys)) >= len(names):
        return []
    first: dict[str, str] = {}
    twins = map(first.setdefault, keys, names)
    return [
        pair for pair in zip(twins, names, strict=True) if pair[0] != pair[1]
    ]


class Vocabulary:
    r"""The names of a graph's entities, relations or attributes.

    ``namespace`` is what reading an RDF file took off their IRIs, and
    ``iris`` has those that are not the :func:`usual_iri`.
    """

    def __init__(
        self,
        kind: str,
        names: Sequence[str],
        labels: Mapping[str, str],
        namespace: str,
        iris: Mapping[str, str],
    ) -> None:
        self.kind = kind
        self.names = names
        self.labels = labels
        self.namespace = namespace
        self.iris = iris

    def get(self, name: str) -> int | None:
        r"""Returns the id of an exact name or IRI."""
        found = self._ids.get(name)
        if found is not None:
            return found
        if name.startswith('<') and name.endswith('>'):
            return self.get(name[1:-1])
        local = name.removeprefix(self.namespace or OWN_NAMESPACE)
        return self._ids.get(unquote(local)) if local != name else None

    def __contains__(self, name: object) -> bool:
        return self.get(str(name)) is not None

    def iri(self, name: str) -> str:
        return self.iris.get(name) or usual_iri(name, self.namespace)

    def knows(self, *spellings: str) -> bool:
        return any(
            self.get(text) is not None or _loosely(text) in self._aliases
            for text in spellings
        )

    def aliased(self, text: str) -> list[int]:
        return self._aliases.get(_loosely(text), [])

    def find(self, *spellings: str) -> int:
        r"""Returns the id of the first spelling that is a name, or else of the
        first that is a label or the end of an IRI."""
        for spelling in spellings:
            if (found := self.get(spelling)) is not None:
                return found
        for spelling in spellings:
            ids = self.aliased(spelling)
            if len(ids) == 1:
                return ids[0]
            if ids:
                raise ValueError(
                    f'{spelling!r} is ambiguous, so use one of these '
                    f'{len(ids):,} names: {self.listed(ids)}'
                )
        raise ValueError(self.unknown(spellings[0]))

    def unknown(self, name: str) -> str:
        hints = self.listed(self.nearest(name))
        text = f'The graph has no {self.kind} {name[:200]!r}'
        return text + (f'. Nearest: {hints}' if hints else '')

    def label(self, index: int) -> str:
        return self.labels.get(self.names[index], self.names[index])

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {name: i for i, name in enumerate(self.names)}
        for name in [name for name in ids if not name.isascii()]:
            # As the readers of files spell it.
            ids.setdefault(unicodedata.normalize('NFC', name), ids[name])
        for name, iri in self.iris.items():
            if name in ids:
                ids.setdefault(iri, ids[name])
        return ids

    @cached_property
    def _aliases(self) -> dict[str, list[int]]:
        aliases = defaultdict(list)
        for i, name in enumerate(self.names):
            for alias in set(map(_loosely, self._spellings(name))):
                aliases[alias].append(i)
        if self.kind != 'entity':  # Its label must not hide another's name.
            named = set(aliases)
            for i, name in enumerate(self.names):
                if (
                    alias := _loosely(self.labels.get(name, name))
                ) not in named:
                    aliases[alias].append(i)
        return aliases

    def _spellings(self, name: str) -> Iterator[str]:
        yield name
        if name.startswith('<') and name.endswith('>'):
            yield name[1:-1]
        if self.kind == 'entity' and name in self.labels:
            yield self.labels[name]
        # An entity called `AC/DC` is not also `DC`.
        if self.kind != 'entity' or IRI.match(name):
            yield unquote(split_iri(name)[1])

    def nearest(self, text: str, count: int = _MAX_HINTS) -> list[int]:
        if IRI.match(text):
            text = split_iri(text)[1]
        text = _loosely(text[:200])
        words = f' {text.casefold()} '
        holding = [a for a in self._aliases if words in f' {a.casefold()} ']
        near = sorted(holding, key=len) + nearest(text, list(self._aliases))
        ids = [i for alias in near for i in self._aliases[alias]]
        return list(dict.fromkeys(ids))[:count]

    def listed(self, ids: Sequence[int]) -> str:
        names = [self.names[i] for i in ids[:_MAX_LISTED]]
        shown = [
            f'{n!r} ({self.labels[n]!r})' if n in self.labels else repr(n)
            for n in names
        ]
        return ', '.join(shown + ['...'] * (len(ids) > _MAX_LISTED))
