r"""From what users type to ids."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from urllib.parse import unquote

from rapidfuzz import fuzz, process

_MAX_HINTS = 5
_MAX_LISTED = 20
IRI = re.compile(r'[a-z][a-z0-9+.-]*://|urn:', re.IGNORECASE)
_QUOTES = re.compile('["‘’“”]')


def split_iri(iri: str) -> tuple[str, str]:
    r"""Returns the namespace and the local name."""
    cut = 1 + max(iri.rfind('/'), iri.rfind('#'))
    cut = cut or 1 + iri.rfind(':')
    return iri[:cut], iri[cut:]


def _loosely(text: str) -> str:
    return unicodedata.normalize('NFKC', text).replace('_', ' ')


def look_alikes(names: Iterable[str]) -> list[tuple[str, str]]:
    r"""Pairs the names that differ only as slips of typing do: in case,
    spacing, the style of quotes, or a final period."""
    first: dict[str, str] = {}
    pairs = []
    for name in names:
        key = _loosely(' '.join(name.split())).casefold().rstrip('.')
        if (twin := first.setdefault(_QUOTES.sub("'", key), name)) != name:
            pairs.append((twin, name))
    return pairs


class Vocabulary:
    r"""The names of a graph's entities, relations or attributes.

    ``namespace`` is what reading an RDF file took off their IRIs.
    """

    def __init__(
        self,
        kind: str,
        names: Sequence[str],
        labels: Mapping[str, str],
        namespace: str,
    ) -> None:
        self.kind = kind
        self.names = names
        self.labels = labels
        self.namespace = namespace

    def get(self, name: str) -> int | None:
        r"""Returns the id of an exact name or IRI."""
        found = self._ids.get(name)
        if found is None and self.namespace:
            local = name.removeprefix(self.namespace)
            return self._ids.get(unquote(local)) if local != name else None
        return found

    def knows(self, *spellings: str) -> bool:
        return any(
            self.get(text) is not None or _loosely(text) in self._aliases
            for text in spellings
        )

    def find(self, *spellings: str) -> int:
        r"""Returns the id of the first spelling that is a name, or else of the
        first that is a label or the end of an IRI."""
        for spelling in spellings:
            if (found := self.get(spelling)) is not None:
                return found
        for spelling in spellings:
            ids = self._aliases.get(_loosely(spelling), [])
            if len(ids) == 1:
                return ids[0]
            if ids:
                raise ValueError(
                    f'{spelling!r} is ambiguous, so use one of these '
                    f'{len(ids):,} names: {self._list(ids)}'
                )
        hints = self._list(self._nearest(spellings[0]))
        raise ValueError(
            f'The graph has no {self.kind} {spellings[0][:200]!r}'
            + (f'. Nearest: {hints}' if hints else '')
        )

    def label(self, index: int) -> str:
        return self.labels.get(self.names[index], self.names[index])

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {name: i for i, name in enumerate(self.names)}
        for name in [name for name in ids if not name.isascii()]:
            # As the readers of files spell it.
            ids.setdefault(unicodedata.normalize('NFC', name), ids[name])
        return ids

    @cached_property
    def _aliases(self) -> dict[str, list[int]]:
        aliases = defaultdict(list)
        for i, name in enumerate(self.names):
            for alias in set(map(_loosely, self._spellings(name))):
                aliases[alias].append(i)
        return aliases

    def _spellings(self, name: str) -> Iterator[str]:
        yield name
        if name in self.labels:
            yield self.labels[name]
        # An entity called `AC/DC` is not also `DC`.
        if self.kind != 'entity' or IRI.match(name):
            yield unquote(split_iri(name)[1])

    def _nearest(self, text: str) -> list[int]:
        if IRI.match(text):
            text = split_iri(text)[1]
        text = _loosely(text[:200])
        words = f' {text.casefold()} '
        holding = [a for a in self._aliases if words in f' {a.casefold()} ']
        matches = process.extract(
            text,
            list(self._aliases),
            scorer=fuzz.ratio,
            processor=str.casefold,
            limit=_MAX_HINTS,
            score_cutoff=60,
        )
        near = sorted(holding, key=len) + [alias for alias, _, _ in matches]
        ids = [i for alias in near for i in self._aliases[alias]]
        return list(dict.fromkeys(ids))[:_MAX_HINTS]

    def _list(self, ids: Sequence[int]) -> str:
        names = [self.names[i] for i in ids[:_MAX_LISTED]]
        shown = [
            f'{n!r} ({self.labels[n]!r})' if n in self.labels else repr(n)
            for n in names
        ]
        return ', '.join(shown + ['...'] * (len(ids) > _MAX_LISTED))
