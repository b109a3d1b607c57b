r"""How well a question's words fit the labels of steps and kinds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ..text import (
    KINDS,
    TextEncoder,
    entity_text,
    forms_of,
    lemma_of,
    lexicon,
    name_text,
    root_of,
    singular,
    words_of,
)
from ._schema import Kind, Schema

# From here on, a match is more than a guess.
CLEAR = 0.5
# What a match is worth if it is not the very word.
_DERIVED, _SYNONYM, _ENCODED = 0.9, 0.8, 0.9
_ONE_OF_SEVERAL, _PROPERTIES = 0.8, 0.5
_GUESSES, _RUNNER_UP = (0.9, 0.6), 0.9
_NAMES_PER_LIST, _LISTS, _MAX_GUESSED = 8, 4, 200

Phrase = tuple[str, ...]


class Labels:
    r"""Compares phrases with a list of *meanings*: first the steps without
    their reverses, and then the kinds. A match lies between 0 and 1.

    ``words`` are a user's own, by the name of a relation, attribute or class.
    """

    def __init__(
        self,
        schema: Schema,
        encoder: TextEncoder,
        words: Mapping[str, Sequence[str]],
    ) -> None:
        self.schema, self.encoder, self._own = schema, encoder, words
        self.first_kind = len(schema.labels)
        self.forms = [_form(label) for label in schema.labels]
        # What stored weights call each meaning, whatever its number.
        self.keys = [*schema.names, *map(self._key_of, schema.kinds)]
        self._positions = {key: at for at, key in enumerate(self.keys)}
        self.matches = lru_cache(2**14)(self._matches)

    def _key_of(self, kind: Kind) -> str:
        if kind.step is None:
            return f'a {self.schema.graph.entities[kind.entity or 0]}'
        return f'start of {self.schema.step_name(kind.step)}'

    def positions(self, keys: Iterable[str]) -> list[int]:
        found = (self._positions.get(key, -1) for key in keys)
        return [
            at
            for at in found
            if at >= self.first_kind
            or (at >= 0 and self.schema.is_usable(2 * at))
        ]

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.zeros((0, self.encoder.channels), np.float32)
        return self.encoder.vectors(texts).numpy()

    def closeness(self, cosine: np.ndarray) -> np.ndarray:
        r"""Unrelated nouns get 0, with any encoder."""
        return ((cosine - self._baseline) / (1 - self._baseline)).clip(0)

    def texts(self) -> Iterator[str]:
        r"""What the encoder has to read before a first question."""
        yield from (noun for pair in KINDS for noun in pair)
        graph = self.schema.graph
        classes = [
            name_text(graph, graph.entities[k.entity])
            for k in self.schema.kinds
            if k.entity is not None
        ]
        for label in (*self.schema.labels, *classes):
            yield from (text for text, _ in _pieces(_telling(label)))
        for kind in self._guessed:
            yield from filter(
                None, [*self._lists(kind), self._properties(kind)]
            )

    @cached_property
    def nouns(self) -> list[list[tuple[str, float]]]:
        r"""What each kind is called, with the worth of each name."""
        nouns = list(map(self._labelled, self.schema.kinds))
        taken = {
            singular(w)
            for own in nouns
            for text, _ in own
            for w in text.split()
        }
        guessed = {at: self._guesses(at) for at in self._guessed}
        # Time zones are named like cities, but another kind has that noun.
        wanted = {
            noun
            for at, own in guessed.items()
            if not nouns[at]
            for noun in own
        }
        for at, guesses in guessed.items():
            own, is_class = nouns[at], self.schema.kinds[at].entity is not None
            worths, others = (
                () if is_class else _GUESSES[len(own) :],
                taken | wanted if own else taken,
            )
            if guesses[:1] and guesses[0] in lexicon.PEOPLE:
                own.append(('person', _SYNONYM))
            own += zip(
                (n for n in guesses if n not in others), worths, strict=False
            )
        return [own or [('thing', 0.5)] for own in nouns]

    def _labelled(self, kind: Kind) -> list[tuple[str, float]]:
        r"""By its class, or by a relation to it such as "has genre"."""
        graph = self.schema.graph
        if kind.step is None:
            name = graph.entities[kind.entity or 0]
            return [
                (text, 1.0)
                for text in (name_text(graph, name), *self._own.get(name, ()))
            ]
        label = self.schema.labels[kind.step // 2]
        is_noun = (
            label.split()[-1] not in lexicon.GRAMMAR_WORDS
            and self.forms[kind.step // 2] != 'verb'
        )
        return [(' '.join(_telling(label)), _DERIVED)] * (
            is_noun and kind.step % 2
        )

    def _guesses(self, kind: int) -> list[str]:
        r"""The nouns that a kind's members and relations are most like."""
        own, lists = self.schema.kinds[kind], self._lists(kind)
        if own.entity is not None and any(map(str.isdigit, lists[0])):
            return []
        nouns = self.vectors([pair[1] for pair in KINDS])
        fit = nouns @ self.vectors(lists).mean(0)
        if properties := self._properties(kind):
            fit += _PROPERTIES * nouns @ self.vectors([properties])[0]
        for step in self.schema.steps_from(1 << kind):
            if (
                step % 2 and self.forms[step // 2] == 'passive'
            ):  # "published by"
                root = root_of(self.schema.labels[step // 2].split()[0])
                fit += [
                    root_of(noun) == root and noun.endswith('r')
                    for noun, _ in KINDS
                ]
        best = np.argsort(-fit)[: len(_GUESSES)]
        return [KINDS[i][0] for i in best if fit[i] >= _RUNNER_UP * fit.max()]

    def _properties(self, kind: int) -> str:
        r"""The labels of what its members have, but not the nouns to choose
        from, since a film has a genre and is none."""
        schema = self.schema
        steps = (
            s
            for s in schema.steps_from(1 << kind)
            if s % 2 == 0 and schema.home[s] == kind
        )
        labels = (
            ' '.join(_telling(schema.labels[step // 2])) for step in steps
        )
        nouns = {noun for pair in KINDS for noun in pair}
        return ', '.join(
            [own for own in labels if nouns.isdisjoint(own.split())][
                :_NAMES_PER_LIST
            ]
        )

    @cached_property
    def _guessed(self) -> set[int]:
        sizes = np.array([len(kind.members) for kind in self.schema.kinds])
        return {
            k for k in np.argsort(-sizes)[:_MAX_GUESSED].tolist() if sizes[k]
        }

    def _lists(self, kind: int) -> list[str]:
        r"""The encoder knows a kind's best-linked members best."""
        members = self.schema.kinds[kind].members
        best = members[np.argsort(-self.schema.degree[members], stable=True)]
        names = [
            entity_text(self.schema.graph, e)[:40]
            for e in best[: _LISTS * _NAMES_PER_LIST]
        ]
        count = -(-len(names) // _NAMES_PER_LIST)
        return [', '.join(names[at::count]) for at in range(count)]

    @cached_property
    def _aliases(self) -> list[tuple[int, Phrase, float]]:
        schema = self.schema
        rows = [
            (at, text, 1.0)
            for at, (name, label) in enumerate(
                zip(schema.names, schema.labels, strict=True)
            )
            if schema.is_usable(2 * at)
            for text in (label, *self._own.get(name, ()))
        ]
        rows += [
            (self.first_kind + at, *noun)
            for at, own in enumerate(self.nouns)
            for noun in own
        ]
        return [(at, _telling(text), worth) for at, text, worth in rows]

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = [
            (meaning, text, worth * share)
            for meaning, words, worth in self._aliases
            for text, share in _pieces(words)
        ]
        meanings, texts, worths = zip(*rows, strict=True)
        return np.array(meanings), self.vectors(texts), np.array(worths)

    @cached_property
    def _baseline(self) -> float:
        nouns = self.vectors([pair[0] for pair in KINDS])
        return float(np.quantile(nouns @ nouns.T, 0.3))

    @cached_property
    def _by_root(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, (_, words, _) in enumerate(self._aliases):
            for root in set(map(root_of, words)):
                rows[root].append(row)
        return dict(rows)

    def _matches(self, phrase: Phrase) -> np.ndarray:
        found = np.zeros(self.first_kind + len(self.schema.kinds))
        if len(phrase) == 1:
            meanings, vectors, worths = self._encoded
            cosine = (vectors @ self.vectors(spellings(phrase[0])).T).max(
                axis=1
            )
            np.maximum.at(
                found, meanings, _ENCODED * worths * self.closeness(cosine)
            )
            for row in self._opposites(phrase[0]):
                found[self._aliases[row][0]] = 0
        for words, worth in [
            (_telling(' '.join(phrase)), 1.0),
            *self._other_words(phrase),
        ]:
            roots = set(map(root_of, words))
            for row in self._by_root.get(root_of(words[0]), ()):
                meaning, label, own = self._aliases[row]
                if roots <= set(map(root_of, label)):
                    is_same = set(map(singular, words)) <= set(
                        map(singular, label)
                    )
                    share = (
                        1
                        if len(words) >= len(label)
                        else 0.55 + 0.3 * len(words) / len(label)
                    )
                    match = worth * own * share * (1 if is_same else _DERIVED)
                    found[meaning] = max(found[meaning], match)
        return found

    def _opposites(self, word: str) -> Iterator[int]:
        r"""The encoder finds "dislikes" very close to "likes"."""
        for prefix in filter(word.startswith, lexicon.NEGATING_PREFIXES):
            yield from self._by_root.get(
                root_of(word.removeprefix(prefix)), ()
            )

    def unsaid_share(self, at: int, roots: Collection[str]) -> float:
        r"""The share of a step's words that have none of the roots."""
        own = self.schema.labels[at]
        return float(
            np.mean([root_of(word) not in roots for word in _telling(own)])
        )

    def is_converse(self, word: str, step: int) -> bool:
        r"""Such as "child" for the relation "parent of"."""
        roots = set(map(root_of, self.schema.labels[step // 2].split()))
        return root_of(word) not in roots and not roots.isdisjoint(
            map(root_of, self._converses(word))
        )

    @staticmethod
    def _converses(word: str) -> list[str]:
        forms = {singular(word), lemma_of(word)}
        return [
            other
            for pair in lexicon.CONVERSES
            for own, others in (pair, pair[::-1])
            if not forms.isdisjoint(own)
            for other in sorted(others)
        ]

    def _other_words(self, phrase: Phrase) -> Iterator[tuple[Phrase, float]]:
        forms = {
            ' '.join(map(each, phrase)) for each in (str, singular, lemma_of)
        }
        for group in lexicon.SYNONYMS:
            if not forms.isdisjoint(group):
                yield from ((_telling(other), _SYNONYM) for other in group)
        for word in self._converses(phrase[-1]) if len(phrase) == 1 else ():
            yield (word,), _SYNONYM
        for scale in lexicon.SCALES if len(phrase) == 1 else ():
            adjectives = scale.low + scale.high
            if any(phrase[0] == adjective.plain for adjective in adjectives):
                yield from (
                    ((n,), worth) for n, worth in ranked(scale.attributes)
                )
            if phrase[0] in (scale.attributes[0], scale.high[0].plain):
                yield from (((a.superlative,), _SYNONYM) for a in adjectives)
        if len(phrase) == 1:  # Labels such as "elev" and "lat".
            starts = (phrase[0][:n] for n in range(3, len(phrase[0]) - 1))
            yield from (((s,), _SYNONYM) for s in starts if not forms_of(s))
        elif len(phrase) == 2:  # And such as "postcode".
            yield (''.join(phrase),), 1.0


def ranked(nouns: Sequence[str]) -> Iterator[tuple[str, float]]:
    r"""Of a scale's nouns, the earlier ones are likelier to be meant."""
    return ((noun, 0.95 * 0.93**at) for at, noun in enumerate(nouns))


def spellings(word: str) -> list[str]:
    r"""What the encoder reads of a word."""
    return list(dict.fromkeys([word, lemma_of(word)]))


def _pieces(label: Phrase) -> list[tuple[str, float]]:
    r"""The encoder reads a label whole, and word by word."""
    words = [(word, _ONE_OF_SEVERAL) for word in label if forms_of(word)]
    return [(' '.join(label), 1.0), *words * (len(label) > 1)]


def _telling(label: str) -> Phrase:
    words = tuple(lexicon.ABBREVIATIONS.get(w, w) for w in words_of(label))[
        -6:
    ]
    return (
        tuple(w for w in words if w not in lexicon.GRAMMAR_WORDS)
        or words
        or (label,)
    )


def _form(label: str) -> str:
    r"""A label is a ``noun`` for its tail ("has manager"), a ``role`` of its
    head ("capital of"), a ``verb`` ("borders"), or ``passive`` ("made by")."""
    first, last = (label.split() or [''])[0], (label.split() or [''])[-1]
    if last == 'by':
        return 'passive'
    forms = forms_of(first)
    is_verb = forms.get('VERB', first) != first
    if last in lexicon.GRAMMAR_WORDS or (first == last and is_verb):
        return 'verb' if is_verb else 'role'
    if first in lexicon.CONNECTORS and lexicon.CONNECTORS[first] == 'in':
        return 'role'
    return (
        'noun'
        if first in lexicon.AUXILIARIES
        or forms_of(last).get('NOUN')
        or not is_verb
        else 'verb'
    )
