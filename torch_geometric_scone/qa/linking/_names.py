r"""Finds the entities and the text values that a question may name."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ..._text import words_of
from ...query import Text, local_name
from ..text import (
    Sentence,
    Word,
    extra,
    forms_of,
    lexicon,
    names_of,
    singular,
    stems_of,
)
from ._schema import Schema

ENTITY = -1
_MAX_WORDS, _MAX_PARTS = 24, 3
# A longer text is a sentence, which no part of it stands for.
_MAX_WORDS_WITH_PARTS = 12
# These are the most names that count as frequent, and the uses that a value
# needs to be one of them.
_MAX_FREQUENT, _MIN_USES = 1500, 3
# A part of a name says nothing if more names than this have it.
_MAX_SHARING, _MUCH_RARER = 60, 10
_MIN_CODES, _CODE_SHARE = 8, 0.8
_TYPO_LENGTHS, _STEM = (4, 9), 5

Key = tuple[str, ...]


class Name(NamedTuple):
    r"""``number`` is an entity's id if ``attribute`` is ENTITY, and otherwise
    the rank of a text among that attribute's values."""

    attribute: int
    number: int
    text: str
    uses: int


class Match(NamedTuple):
    r"""``how`` is whole, typo, adjective, akin, initials, part, or close.
    A part ``is_alone`` if no other name has it."""

    start: int
    end: int
    names: Sequence[Name]
    how: str
    quality: float = 1.0
    is_alone: bool = True


def key_of(text: str) -> Key:
    return tuple(map(singular, words_of(text)))


def words_in_long_names(matches: Iterable[Match]) -> set[int]:
    r"""Returns the positions inside exactly matched names of several words.
    Those words need no approximate match."""
    return {
        at
        for match in matches
        if match.how == 'whole' and match.end - match.start > 1
        for at in range(match.start, match.end)
    }


class NameIndex:
    r"""An index of names, whatever their case, accents and plural endings. No
    word of the ``dictionary`` is taken for a typing error."""

    def __init__(
        self,
        schema: Schema,
        names: Iterable[Name],
        dictionary: Collection[str],
    ) -> None:
        self.schema, self._dictionary = schema, dictionary
        by_key = defaultdict(list)
        for name in names:
            if 0 < len(key := key_of(name.text)) <= _MAX_WORDS:
                by_key[key].append(name)
        self._by_key = {
            key: self._distinct(namesakes) for key, namesakes in by_key.items()
        }
        for keys in (
            list(map(key_of, row.split('/'))) for row in lexicon.ALIASES
        ):
            if known := next(filter(None, map(self._by_key.get, keys)), None):
                # The USA is not the small airport that has this code.
                floor = known[0].uses / _MUCH_RARER
                for key in keys:
                    others = (
                        n
                        for n in self._by_key.get(key, [])
                        if n.uses > floor or n in known
                    )
                    self._by_key[key] = list(dict.fromkeys([*others, *known]))
        self._by_word: dict[str, list[Key]] = {}
        for key in self._by_key:
            for word in dict.fromkeys(key):
                self._by_word.setdefault(word, []).append(key)
        self._spelt = sorted(filter(str.isalpha, self._by_word))

    def _distinct(self, names: list[Name]) -> list[Name]:
        r"""Drops the value that an entity's label was taken from."""
        if len(names) == 1 or names[0].attribute != ENTITY:
            return names
        return [
            n
            for n in names
            if n.attribute == ENTITY
            or self.schema.attribute_label(n.attribute) != 'name'
        ]

    def whole(self, text: str) -> list[Name]:
        r"""Returns the names that equal a text, up to one typing error."""
        key = key_of(text)
        others = (
            (*key[:at], other, *key[at + 1 :])
            for at, word in enumerate(key)
            for other in self._near(word)
        )
        keys = itertools.chain([key], others)
        return next(filter(None, map(self._by_key.get, keys)), [])

    def whole_matches(self, sentence: Sentence) -> list[Match]:
        return list(self._whole(_key_of_words(sentence.words), 'whole'))

    def full_matches(self, sentence: Sentence) -> list[Match]:
        r"""Matches whole names and their typos, adjectives and initials."""
        words, key = sentence.words, _key_of_words(sentence.words)
        matches = self.whole_matches(sentence)
        taken = words_in_long_names(matches)
        variants = [
            [] if at in taken else list(self._variants(word))
            for at, word in enumerate(words)
        ]
        for at, word in enumerate(words):
            matches += self._changed(key, at, variants)
            typed = sentence.typed(at, at + 1)
            if (
                typed.isupper() or not sentence.uses_case
            ) and word.text in self._initials:
                names = self._by_key[self._initials[word.text]]
                matches.append(Match(at, at + 1, names, 'initials'))
        return matches

    def partial_matches(self, sentence: Sentence) -> Iterator[Match]:
        r"""Matches parts of names, and names with another form of a word."""
        words, key = sentence.words, _key_of_words(sentence.words)
        yield from self._parts(words, key)
        akin = tuple(
            self._akin.get(w[:_STEM], w) if w not in self._by_word else w
            for w in key
        )
        if akin != key:  # "Violent offences" for "violence and offences".
            found = [*self._whole(akin, 'akin'), *self._parts(words, akin)]
            yield from (
                m
                for m in found
                if akin[m.start : m.end] != key[m.start : m.end]
            )

    def _whole(self, key: Key, how: str) -> Iterator[Match]:
        for start in range(len(key)):
            for end in range(start + 1, min(len(key), start + _MAX_WORDS) + 1):
                if key[end - 1] not in self._by_word:
                    break
                if names := self._by_key.get(key[start:end]):
                    yield Match(start, end, names, how)

    def _changed(
        self, key: Key, at: int, variants: list[list[tuple[str, str]]]
    ) -> list[Match]:
        r"""Matches names after replacing the word ``at`` with a variant, or
        else after correcting it and the next word. If there are n corrections,
        each has the quality 1 / n."""

        def matches(how: str, *others: str) -> Iterator[Match]:
            end = at + len(others)
            changed = (*key[:at], *map(singular, others), *key[end:])
            for match in self._whole(changed, how):
                if match.start <= at and end <= match.end:
                    yield match

        found = [m for other, how in variants[at] for m in matches(how, other)]
        if not found and at + 1 < len(key):
            found = [
                match
                for (first, how), (second, next_how) in itertools.product(
                    *variants[at : at + 2]
                )
                if how == next_how == 'typo'
                for match in matches(how, first, second)
            ]
        typos = len(
            {id(match.names) for match in found if match.how == 'typo'}
        )
        return [
            m._replace(quality=1 / typos) if m.how == 'typo' else m
            for m in found
        ]

    def _variants(self, word: Word) -> Iterator[tuple[str, str]]:
        if word.tag in ('grammar', 'light', 'number'):
            return
        yield from ((stem, 'adjective') for stem in stems_of(word.text))
        is_known = word.text in self._dictionary or forms_of(word.text)
        if not is_known and singular(word.text) not in self._by_word:
            yield from ((other, 'typo') for other in self._near(word.text))

    def _near(self, word: str) -> list[str]:
        cutoff = sum(len(word) >= length for length in _TYPO_LENGTHS)
        near = process.extract(
            word,
            self._spelt,
            scorer=OSA.distance,
            score_cutoff=cutoff,
            limit=20,
        )
        return [other for other, _, _ in near]

    def _parts(self, words: list[Word], key: Key) -> Iterator[Match]:
        r"""Matches spans whose content words all occur in a longer name."""
        for start, first in enumerate(words):
            keys = (
                self._by_word.get(key[start], [])
                if first.tag != 'grammar'
                else []
            )
            used: set[str] = set()
            for end in range(start + 1, len(words) + 1):
                if words[end - 1].tag == 'grammar':
                    continue
                used.add(key[end - 1])
                if not (keys := [k for k in keys if key[end - 1] in k]):
                    break
                # A bare number is no part of a name, but an amount or an id.
                if len(keys) <= _MAX_SHARING and not all(
                    map(str.isdigit, used)
                ):
                    yield from self._best_parts(
                        start,
                        end,
                        used,
                        [
                            k
                            for k in keys
                            if k != key[start:end]
                            and len(k) <= _MAX_WORDS_WITH_PARTS
                        ],
                    )

    def _best_parts(
        self, start: int, end: int, used: set[str], keys: list[Key]
    ) -> Iterator[Match]:
        def rarity(word: str) -> float:
            return (
                0.0
                if word in lexicon.GRAMMAR_WORDS
                else 1 / np.log(2 + len(self._by_word[word]))
            )

        shares = {
            k: sum(map(rarity, sorted(used)))
            / (sum(map(rarity, sorted(set(k)))) or 1)
            for k in keys
        }
        keys = sorted(
            keys, key=lambda k: -shares[k] * np.log(2 + self._uses(k))
        )
        for key in keys[:_MAX_PARTS]:
            yield Match(
                start,
                end,
                self._by_key[key],
                'part',
                shares[key],
                len(keys) == 1,
            )

    def _uses(self, key: Key) -> int:
        return max(name.uses for name in self._by_key[key])

    @cached_property
    def frequent(self) -> dict[Key, list[Name]]:
        r"""The most used names. Each kind and attribute gets an equal share,
        and what a small one leaves over goes to the larger ones."""
        groups = defaultdict(list)
        for key, names in self._by_key.items():
            name = max(names, key=lambda name: name.uses)
            is_worded = all(map(str.isalpha, key)) and len(name.text) > 3
            if is_worded and (
                name.uses >= _MIN_USES or name.attribute == ENTITY
            ):
                kinds = name.attribute == ENTITY and self.schema.kinds_of(
                    name.number
                )
                groups[name.attribute, kinds].append(key)
        chosen: list[Key] = []
        for at, keys in enumerate(sorted(groups.values(), key=len)):
            room = (_MAX_FREQUENT - len(chosen)) // (len(groups) - at)
            chosen += sorted(keys, key=lambda key: -self._uses(key))[:room]
        return {key: self._by_key[key] for key in chosen}

    @cached_property
    def _akin(self) -> dict[str, str]:
        words = (w for key in self.frequent for w in key if len(w) > _STEM)
        return {word[:_STEM]: word for word in words if forms_of(word)}

    @cached_property
    def _initials(self) -> dict[str, Key]:
        return {
            ''.join(
                word[0] for word in key if word not in lexicon.GRAMMAR_WORDS
            ): key
            for key in sorted(self.frequent, key=self._uses)
            if len(key) > 1
        }


def entity_names(
    schema: Schema, without: Collection[int] = ()
) -> Iterator[Name]:
    r"""Yields every name of every entity, except for those in ``without``."""
    graph, degrees = schema.graph, schema.degree.tolist()
    entities = [
        Name(ENTITY, entity, local_name(name), degrees[entity])
        for entity, name in enumerate(graph.entities)
    ]
    for name in entities:
        if name.number not in without:
            texts = names_of(graph, name.number)
            yield from (name._replace(text=text) for text in texts)
    for kind in schema.kinds:
        yield from _spelt_out(
            [entities[e] for e in kind.members[:1000].tolist()]
        )


def value_names(schema: Schema) -> Iterator[Name]:
    r"""Yields the values of the attributes that hold text."""
    for at, column in enumerate(schema.columns):
        if column.is_text and schema.is_usable(schema.step_of(at)):
            uses = np.bincount(column.value.astype(int)).tolist()
            values = [
                Name(at, rank, Text.from_level(level).text, uses[rank])
                for rank, level in enumerate(column.levels.tolist())
            ]
            yield from values
            yield from _spelt_out(values[:1000])


def _key_of_words(words: list[Word]) -> Key:
    return tuple(singular(word.text) for word in words)


def _spelt_out(names: list[Name]) -> Iterator[Name]:
    r"""Yields English names for ISO country, language or currency codes."""
    if (
        len(names) < _MIN_CODES
        or max(len(name.text) for name in names[:_MIN_CODES]) > 3
    ):
        return
    english = extra('babel').Locale('en')
    for table in (english.territories, english.languages, english.currencies):
        known = [
            name
            for name in names
            if name.text in table and name.text.isalpha()
        ]
        if len(known) >= _CODE_SHARE * len(names):
            yield from (name._replace(text=table[name.text]) for name in known)
