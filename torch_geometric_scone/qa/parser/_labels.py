r"""Matches a question's words with the labels of steps and kinds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ...query import Text
from ..linking import Kind, Schema
from ..text import (
    KINDS,
    TextEncoder,
    forms_of,
    lemma_of,
    lexicon,
    root_of,
    singular,
)
from ._nouns import Noun, Nouns
from ._phrasing import Phrase, content_words, form_of, is_short_for

# A match of at least this value counts as more than a guess.
CLEAR = 0.5
# These factors discount a match by a derived word, a synonym, a word for the
# relation's other side, or the encoder.
_DERIVED, _SYNONYM, _CONVERSE, _ENCODED = 0.9, 0.8, 0.7, 0.9
_ONE_OF_SEVERAL, _SHORT, _CORE = 0.8, 0.7, 0.95


class Labels:
    r"""Matches phrases with *schema items*, which are the forward steps
    followed by the kinds. A match lies between 0 and 1. ``words`` maps the
    name of a relation, attribute or class to the user's words for it."""

    def __init__(
        self,
        schema: Schema,
        encoder: TextEncoder,
        words: Mapping[str, Sequence[str]],
    ) -> None:
        self.schema, self.encoder, self._user_words = schema, encoder, words
        self.first_kind = len(schema.labels)
        self.forms = [form_of(label) for label in schema.labels]
        # Stored weights name items by these keys, since numbers can change.
        self.keys = [*schema.names, *map(self._key_of, schema.kinds)]
        self._positions = {key: at for at, key in enumerate(self.keys)}
        self._nouns = Nouns(schema, self.vectors, words)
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
        r"""Rescales cosines so that unrelated nouns get 0 with any encoder."""
        return ((cosine - self._baseline) / (1 - self._baseline)).clip(0)

    def texts(self) -> Iterator[str]:
        r"""Yields the texts to encode before the first question."""
        yield from self._nouns.texts()
        nouns = (
            n for kind in self.schema.kinds for n in self._nouns.labelled(kind)
        )
        for label in (*self.schema.labels, *(text for text, _ in nouns)):
            yield from (text for text, _ in _pieces(content_words(label)))

    @cached_property
    def nouns(self) -> list[list[Noun]]:
        r"""The nouns for each kind, each with a factor for its matches."""
        return self._nouns.of_kinds()

    @cached_property
    def words(self) -> list[Phrase]:
        r"""The singular content words of each item's label."""
        labels = *self.schema.labels, *(nouns[0][0] for nouns in self.nouns)
        return [tuple(map(singular, content_words(text))) for text in labels]

    @cached_property
    def _aliases(self) -> list[tuple[int, Phrase, float]]:
        schema = self.schema
        rows = [
            (at, text, 1.0)
            for at, (name, label) in enumerate(
                zip(schema.names, schema.labels, strict=True)
            )
            if schema.is_usable(2 * at) and not schema.edge_end(2 * at)
            for text in (label, *self._user_words.get(name, ()))
        ]
        rows += [(at, 'name', _SYNONYM) for at in self._naming()]
        rows += [
            row for a in range(len(schema.columns)) for row in self._dating(a)
        ]
        rows += [
            (self.first_kind + at, *noun)
            for at, nouns in enumerate(self.nouns)
            for noun in nouns
        ]
        aliases = [(at, content_words(text), x) for at, text, x in rows]
        return aliases + [
            (at, rest, _CORE)
            for at, words, _ in aliases
            if at < self.first_kind
            and 0 < len(rest := self._core(at, words)) < len(words)
        ]

    def _naming(self) -> Iterator[int]:
        r"""Yields the attributes that entities are shown by, such as a title,
        if their labels do not say that they are names."""
        graph = self.schema.graph
        for attribute, column in enumerate(self.schema.columns):
            at = self.schema.label_index(attribute)
            if not column.is_text or not self.schema.is_usable(2 * at):
                continue
            text = Text.from_level(column.levels[int(column.value[0])]).text
            label = graph.labels.get(graph.entities[column.entity[0]])
            if text == label and 'name' not in self.words[at]:
                yield at

    def _dating(self, attribute: int) -> Iterator[tuple[int, str, float]]:
        r"""A "hire date" also goes by "hired", and by its year or month."""
        schema, at = self.schema, self.schema.label_index(attribute)
        if not (schema.is_time(attribute) and schema.is_usable(2 * at)):
            return
        if schema.columns[attribute].is_date:
            yield from ((at, period, _SHORT) for period in lexicon.PERIODS)
        event = [w for w in self.words[at] if w not in lexicon.DATE_WORDS]
        is_class = tuple(event) in self.words[self.first_kind :]
        if event and len(event) < len(self.words[at]) and not is_class:
            yield at, ' '.join(event), _DERIVED

    def is_id(self, at: int) -> bool:
        return self.words[at][-1] == 'id'

    def identifies(self, at: int, noun: str) -> bool:
        r"""Whether an attribute is the id of what a noun names."""
        return self.is_id(at) and root_of(noun) in self._class_roots.get(
            at, ()
        )

    def _core(self, at: int, words: Phrase) -> Phrase:
        r"""Drops a label's class and unit. A customer's "cust name" is its
        name, and its "height cm" is its height."""
        label = self.schema.class_label(self.schema.home[2 * at])
        nouns = [singular(noun) for noun in label.split()]
        is_amount = (
            self.schema.is_attribute(2 * at)
            and self.schema.attributes.sort_of(
                self.schema.attribute_of(2 * at)
            )
            == 'amount'
        )
        is_short = len(words[-1]) == 2 and words[-1] != 'id'
        if is_amount and (is_short or words[-1] in lexicon.UNITS):
            words = words[:-1]
        return tuple(
            word
            for word in words
            if not (is_amount and word in lexicon.COUNTING)
            and not any(
                singular(word) == noun
                or (not forms_of(word) and is_short_for(word, noun))
                for noun in nouns
            )
        )

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = [
            (item, text, worth * share)
            for item, words, worth in self._aliases
            for text, share in _pieces(words)
        ]
        items, texts, worths = zip(*rows, strict=True)
        return np.array(items), self.vectors(texts), np.array(worths)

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
            items, vectors, worths = self._encoded
            cosine = (vectors @ self.vectors(spellings(phrase[0])).T).max(
                axis=1
            )
            np.maximum.at(
                found, items, _ENCODED * worths * self.closeness(cosine)
            )
            for row in self._opposites(phrase[0]):
                found[self._aliases[row][0]] = 0
        for words, worth in [
            (content_words(' '.join(phrase)), 1.0),
            *self._other_words(phrase),
        ]:
            # Only the question's own words may be what a label shortens.
            fits = [self._fits(word, worth == 1) for word in words]
            for row in fits[0]:
                item, label, alias_worth = self._aliases[row]
                fit = min(each.get(row, 0.0) for each in fits)
                share = 0.55 + 0.3 * len(words) / len(label)
                if len(words) >= len(label):
                    share = float(len(set(map(root_of, words))) <= len(label))
                found[item] = max(
                    found[item], worth * alias_worth * share * fit
                )
        # The word "product" alone does not ask for a "product id".
        roots = set(map(root_of, content_words(' '.join(phrase))))
        for item, of_class in self._class_roots.items():
            if roots <= of_class:
                found[item] = 0
        return found

    @cached_property
    def _class_roots(self) -> dict[int, set[str]]:
        r"""For each attribute that only identifies the members of a class, the
        roots of that class's words."""
        schema, found = self.schema, {}
        for at in range(schema.label_index(0), self.first_kind):
            rest = self._core(at, self.words[at])
            if len(rest) == 1 and rest[0] in lexicon.IDENTIFIERS:
                label = schema.class_label(schema.home[2 * at])
                found[at] = set(map(root_of, label.split())) - {
                    root_of(rest[0])
                }
        return found

    def _fits(self, word: str, may_shorten: bool) -> dict[int, float]:
        r"""Returns how well a word fits each alias that has a form of it."""
        found: dict[int, float] = {}
        for short, rows in self._shortened.items() if may_shorten else ():
            if is_short_for(short, word):
                is_start = word.startswith(short) and len(short) > 2
                found |= dict.fromkeys(rows, _SYNONYM if is_start else _SHORT)
        for row in self._by_root.get(root_of(word), ()):
            is_same = singular(word) in map(singular, self._aliases[row][1])
            found[row] = 1.0 if is_same else _DERIVED
        return found

    @cached_property
    def _shortened(self) -> dict[str, list[int]]:
        r"""The aliases by their words that no dictionary has."""
        rows = defaultdict(list)
        for row, (_, words, _) in enumerate(self._aliases):
            for word in words:
                if word.isalpha() and (len(word) == 1 or not forms_of(word)):
                    rows[word].append(row)
        return dict(rows)

    def _opposites(self, word: str) -> Iterator[int]:
        r"""Yields the aliases that a word negates. The encoder would find
        "dislikes" very close to "likes"."""
        for prefix in filter(word.startswith, lexicon.NEGATING_PREFIXES):
            yield from self._by_root.get(
                root_of(word.removeprefix(prefix)), ()
            )

    def unsaid_share(self, at: int, roots: Collection[str]) -> float:
        r"""Returns the share of a label's words whose root is not given."""
        words = self.words[at]
        return sum(root_of(word) not in roots for word in words) / len(words)

    def is_converse(self, word: str, step: int) -> bool:
        r"""Whether a word names the other side of a step's relation, as
        "child" does for "parent of"."""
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
            for side, others in (pair, pair[::-1])
            if not forms.isdisjoint(side)
            for other in sorted(others)
        ]

    def _other_words(self, phrase: Phrase) -> Iterator[tuple[Phrase, float]]:
        forms = {
            ' '.join(map(each, phrase)) for each in (str, singular, lemma_of)
        }
        for group in lexicon.SYNONYMS:
            if not forms.isdisjoint(group):
                yield from (
                    (content_words(other), _SYNONYM) for other in group
                )
        for word in self._converses(phrase[-1]) if len(phrase) == 1 else ():
            yield (word,), _CONVERSE
        for scale in lexicon.SCALES if len(phrase) == 1 else ():
            adjectives = scale.low + scale.high
            if any(phrase[0] == adjective.plain for adjective in adjectives):
                yield from (
                    ((n,), worth) for n, worth in ranked(scale.attributes)
                )
            if phrase[0] in (scale.attributes[0], scale.high[0].plain):
                yield from (((a.superlative,), _SYNONYM) for a in adjectives)
        if len(phrase) == 2:  # A label may be joined, as "postcode" is.
            yield (''.join(phrase),), _DERIVED
        if len(phrase) > 1:  # It may be initials, as "dob" is.
            yield (''.join(word[0] for word in phrase),), _SYNONYM


def ranked(nouns: Sequence[str]) -> Iterator[tuple[str, float]]:
    r"""Weights a scale's nouns, of which the earlier are likelier."""
    return ((noun, 0.95 * 0.97**at) for at, noun in enumerate(nouns))


def spellings(word: str) -> list[str]:
    r"""Returns the forms of a word that the encoder reads."""
    return list(dict.fromkeys([word, lemma_of(word)]))


def _pieces(label: Phrase) -> list[tuple[str, float]]:
    r"""Returns the weighted texts to encode: the label and its words."""
    words = [(word, _ONE_OF_SEVERAL) for word in label if forms_of(word)]
    return [(' '.join(label), 1.0), *(words if len(label) > 1 else [])]
