r"""English for paths, made from nothing but a graph's names."""

import random
from typing import NamedTuple

import numpy as np

from ..retrieval import Path, Retrieval
from ..text import (
    FUNCTION_WORDS,
    KINDS,
    entity_text,
    nouns_like,
    relation_text,
)

_NAMES_SHOWN, _NAMES_PER_LIST, _KINDS_KEPT = 48, 8, 3

# `it` is where a hop starts, and `kind` or `kinds` what it finds. With
# `directed_by`, `words` is "directed by", `core` "directed" and `last` "by".
_DESCRIBE = (
    (
        'the {core} of {it}',
        'the {core} of {it}',
        "{it}'s {core}",
        'the {kinds} that {it} {verb}',
        'the {kind} that {core} {it}',
    ),
    (
        'the {kinds} {words} {it}',
        'the {kinds} that {verb} {it}',
        'the {kinds} whose {core} is {it}',
        'the {kinds} that {it} {core}',
        '{kinds} with {core} {it}',
    ),
)
_ASK = (
    (
        '{wh} {core} {it}',
        'which {kind} {core} {it}',
        'what {core} does {it} have',
        'which {kinds} does {it} {words}',
        'what {kind} is {it} {words}',
        '{it} {verb} which {kinds}',
        'what {core} is {it} {last}',
    ),
    (
        'which {kinds} {verb} {it}',
        'what {kinds} did {it} {core}',
        'what did {it} {core} {last}',
        '{wh} {verb} {it}',
        '{it} is the {core} of which {kinds}',
        'which {kind} has {it} as its {core}',
    ),
)
_SHARE = (
    'the {kinds} that share {core} with {it}',
    'the {kinds} with the same {core} as {it}',
    'the other {kinds} {words} the {core} of {it}',
)
_ASK_SHARED = (
    'which {kinds} share a {core} with {it}',
    'what {kinds} have the same {core} as {it}',
    'the {core} of {it} is also the {core} of which {kinds}',
)
OPENINGS = ('what is', 'what are', 'who is', 'who are', 'which are', 'list')
_CONDITIONS = (
    ('{it} {verb}', 'are the {core} of {it}'),
    ('{verb} {it}', 'have {core} {it}'),
)
_CLAUSES = (
    ('that {it} {verb}', 'that is a {core} of {it}', 'that {it} {core}'),
    ('{words} {it}', 'that {verb} {it}', '{core} {it}'),
)


class _Names(NamedTuple):
    words: str
    kinds: list[list[str]]


class Phrases:
    r"""The grammar is rough, since a name's part of speech is unknown. The
    encoder guesses what kind of thing a relation leads to from a few names."""

    def __init__(self, retrieval: Retrieval, rng: random.Random) -> None:
        self.retrieval, self.rng = retrieval, rng
        self.kinds = list(map(list, KINDS))
        self._names: dict[int, _Names] = {}

    def question(self, topic: str, path: Path) -> str:
        if self.rng.random() < 0.35:
            return f'{self.rng.choice(OPENINGS)} {self._phrase(topic, path)}'
        return self._phrase(topic, path, _ASK, _ASK_SHARED)

    def conjunction(self, starts: list[tuple[str, Path]]) -> str:
        conditions = [
            self._fill(
                _CONDITIONS[path[-1] % 2],
                path[-1],
                self._phrase(topic, path[:-1]),
            )
            for topic, path in starts
        ]
        opening = self._fill(('which {kinds}',), starts[0][1][-1], '')
        return f'{opening} {" and ".join(conditions)}'

    def clause(self, topic: str, path: Path) -> str:
        r"""What follows a noun to say that the path leads to it."""
        start = self._phrase(topic, path[:-1])
        return self._fill(_CLAUSES[path[-1] % 2], path[-1], start)

    def kind(self, relation: int) -> list[str]:
        r"""What a relation most likely leads to, and its plural."""
        kinds = [*self._of(relation).kinds, ['one', 'ones']]
        return self.rng.choices(kinds, (30, 1, 1, 2))[0]

    def role(self, relation: int) -> str:
        r"""What a relation leads to, as in "the capital of"."""
        words = self._of(relation).words
        nouns = nouns_like(words)
        return self.rng.choice([self._fill(('{core}',), relation, ''), *nouns])

    def _phrase(
        self,
        topic: str,
        path: Path,
        forms: tuple[tuple[str, ...], ...] = _DESCRIBE,
        shared: tuple[str, ...] = _SHARE,
    ) -> str:
        if not path:
            return topic
        last = path[-1]
        if (
            path[-2:] == (last ^ 1, last)
            and last % 2
            and self.rng.random() < 0.5
        ):
            return self._fill(shared, last, self._phrase(topic, path[:-2]))
        return self._fill(
            forms[last % 2], last, self._phrase(topic, path[:-1])
        )

    def _fill(self, forms: tuple[str, ...], relation: int, start: str) -> str:
        words, kinds = self._of(relation)
        kind, plural = self.rng.choice([*kinds, ['thing', 'things']])
        parts = words.split()
        core = [word for word in parts if word not in FUNCTION_WORDS] or parts
        core = core[-3:]
        if len(core) > 1 and self.rng.random() < 0.4:
            core = [self.rng.choice(core)]
        has_verb = parts[0] in ('has', 'is') or parts[0].endswith('s')
        helper = '' if has_verb else self.rng.choice(['is', 'are', 'was'])
        text = self.rng.choice(forms).format(
            it=start,
            kind=kind,
            kinds=plural,
            words=words,
            verb=f'{helper} {words}',
            core=' '.join(core),
            last=parts[-1] if parts[-1] in FUNCTION_WORDS else '',
            wh=self.rng.choice(['who', 'what']),
        )
        return ' '.join(text.split())

    def _of(self, relation: int) -> _Names:
        if relation not in self._names:
            graph, facts = self.retrieval.graph, self.retrieval.index.facts
            slots = np.flatnonzero(facts.relation == relation ^ 1)
            shown = self.rng.sample(
                slots.tolist(), min(len(slots), _NAMES_SHOWN)
            )
            ends = facts.slots(np.array(shown, int))[:, 0]
            names = [entity_text(graph, end)[:40] for end in ends]
            lists = [
                ', '.join(names[at : at + _NAMES_PER_LIST])
                for at in range(0, len(names) or 1, _NAMES_PER_LIST)
            ]
            vectors = self.retrieval.encoder.vectors
            fit = vectors([k[1] for k in self.kinds]) @ vectors(lists).mean(0)
            kinds = [self.kinds[i] for i in fit.topk(_KINDS_KEPT).indices]
            words = ' '.join(relation_text(graph, relation).split()[-6:])
            self._names[relation] = _Names(words or 'has', kinds)
        return self._names[relation]
