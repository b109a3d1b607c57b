r"""Lists the lexical entries of every span of a question."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ..linking import ENTITY, Match, Topic
from ..text import Sentence, Span, Word, forms_of, lexicon, root_of, singular
from ._amount_entries import AmountEntries, Limit
from ._context import NUM_MATCHES, ContextNetwork, WordInputs
from ._entries import (
    BOUND,
    COUNT,
    EXTREME,
    KIND,
    MEAN,
    NAME,
    NOT,
    OR,
    SKIP,
    STEP,
    TALLY,
    VALUE,
    LexicalEntry,
)
from ._fixed_phrases import without_splits
from ._labels import CLEAR, spellings
from ._name_entries import NameEntries
from ._operator_entries import operator_entries, quoted_spans, text_entries
from ._similar_names import SimilarNames
from ._weights import PAIR, PER_GRAPH, Scorer, Weights

_MAX_PHRASE, _MAX_ITEMS = 4, 6
_NUMBERS = lexicon.ONES.split()[1:]
_MIN_MATCH, _MAX_BEHIND = 0.05, 0.5
# A light word, such as "name", is normally free to skip, but not if it matches
# a label this well.
_IS_LABEL, _GOOD = 0.9, 0.65
# This feature marks a noun that gives no step in a chain such as "A of B".
SKIPPED_LINK = 'skip link'


class Lookup:
    r"""``entries[i]`` are the entries that start at word ``i``, and
    ``items[i]`` the schema items that it matches well. ``support`` holds each
    item's best match with any span. ``cues`` are the words that training can
    associate with a step."""

    def __init__(
        self,
        sentence: Sentence,
        names: SimilarNames,
        weights: Weights,
        network: ContextNetwork,
        topics: Sequence[Topic],
        limits: Mapping[str, Sequence[Limit]],
    ) -> None:
        self.sentence, self.words = sentence, sentence.words
        self.labels, self.schema = names.labels, names.schema
        self.shares = any(w.lemma in lexicon.SHARING for w in self.words)
        self.asks_for_distinct = any(
            w.text in lexicon.DISTINCT for w in self.words
        )
        self._fixed = {at for t in topics for at in range(t.start, t.end)}
        self._quoted = {at for s in quoted_spans(sentence) for at in range(*s)}
        self._matches = self._label_matches()
        none = np.zeros(len(self.labels.keys))
        self.support = np.max([none, *self._matches.values()], axis=0)
        of_kinds = self.support[self.labels.first_kind :]
        self._supported = sum(
            1 << at for at, x in enumerate(of_kinds) if x >= CLEAR
        )
        self.items = [*map(self._items_of, range(len(self.words)))]
        self.cues = list(dict.fromkeys(self._cues()))

        matches = names.matches(sentence)
        wholes = (match for match in matches if match.how == 'whole')
        self._in_names = {at for m in wholes for at in range(m.start, m.end)}
        self.inputs = self._inputs(matches)
        self.scorer = scorer = Scorer(
            weights, network.columns, network.shifts(self.inputs)
        )
        named = NameEntries(
            sentence,
            self.schema,
            matches,
            scorer,
            lambda span: self._matches.get(span, none),
            self.support,
        )
        amounts = AmountEntries(sentence, self.labels, scorer, self.support)
        found = [*operator_entries(sentence, scorer), *self._schema_entries()]
        found += named.found()
        found += text_entries(sentence, self.schema, scorer, self.support)
        found += [*amounts.found(), *amounts.defined(limits)]
        found = [*map(self._with_next, without_splits(found, sentence))]
        found += self._skips(found)
        self.entries: list[list[LexicalEntry]] = [[] for _ in self.words]
        for entry in found:
            if self._fixed.isdisjoint(range(entry.start, entry.end)):
                self.entries[entry.start].append(entry)
        for topic in topics:
            self.entries[topic.start] += named.given(topic)

    def quoted(self, entry: LexicalEntry) -> str:
        return repr(self.sentence.typed(entry.start, entry.end))

    def is_foreign(self, entry: LexicalEntry) -> bool:
        r"""Whether nothing in the graph clearly matches an entry's words."""
        types = KIND, STEP, NAME, VALUE
        is_word = entry.type in types or (
            entry.type == SKIP and entry.content not in ('operator', 'number')
        )
        return is_word and not any(
            other.type in types
            and other.match >= CLEAR
            and other.start <= entry.start < other.end
            for entries in self.entries
            for other in entries
        )

    def is_idle(self, entry: LexicalEntry) -> bool:
        r"""Whether the weights have learned to skip an entry's first word."""
        return (
            self.scorer.weights.get(skipping(self.words[entry.start]), 0) > 0
        )

    def matches_of(self, entry: LexicalEntry) -> np.ndarray:
        r"""Returns how well an entry's words match each schema item."""
        return self._matches.get((entry.start, entry.end), 0 * self.support)

    def _items_of(self, at: int) -> set[int]:
        r"""Returns the schema items that a word clearly matches."""
        matches = self._matches.get((at, at + 1), 0 * self.support)
        return set(np.flatnonzero(matches >= _GOOD).tolist())

    def supports(self, kinds: int) -> bool:
        r"""Whether some words clearly match one of the kinds."""
        return bool(kinds & self._supported)

    def kind_matches(self, entry: LexicalEntry) -> np.ndarray:
        r"""Returns how well the words of a step's entry match each kind."""
        return self.matches_of(entry)[self.labels.first_kind :]

    def agreement(self, cue: str, entry: LexicalEntry, step: int) -> str:
        r"""Returns a feature that says whether a word refers to the same end
        of a step as its label. "Has manager" and "made by" refer to the tail.
        """
        is_tail = self.labels.forms[step // 2] in ('noun', 'passive')
        is_tail ^= self.labels.is_converse(
            self.words[entry.end - 1].text, step
        )
        agrees, is_clear = is_tail == (step % 2 == 1), entry.match >= CLEAR
        is_mutual = step & ~1 in self.schema.mutual
        return f'{cue} agrees {agrees} clear {is_clear} mutual {is_mutual}'

    def _label_matches(self) -> dict[Span, np.ndarray]:
        phrases = {
            span: phrase
            for span, phrase in self._phrases()
            if self._fixed.isdisjoint(range(*span))
        }
        words = [phrase[0] for phrase in phrases.values() if len(phrase) == 1]
        # Encoding all words in one batch fills the encoder's cache.
        self.labels.vectors([text for w in words for text in spellings(w)])
        return {
            span: self.labels.matches(phrase)
            for span, phrase in phrases.items()
        }

    def _phrases(self) -> Iterator[tuple[Span, tuple[str, ...]]]:
        for start, first in enumerate(self.words):
            if self.sentence.is_contracted_not(start):
                continue
            if first.tag == 'pronoun':
                yield (start, start + 1), (first.lemma,)
            elif (
                first.tag not in ('grammar', 'number') or first.text == 'about'
            ):
                yield (start, start + 1), (first.text,)
                others = self.words[start + 1 : start + _MAX_PHRASE]
                for end, last in enumerate(others, start + 2):
                    if last.connector not in ('none', 'of', 'in'):
                        break
                    # "Parent of parent" names a step twice.
                    if last.lemma == first.lemma:
                        break
                    if last.tag not in ('grammar', 'pronoun'):
                        yield (start, end), self.sentence.texts(start, end)

    def _cues(self) -> Iterator[str]:
        pairs = itertools.zip_longest(self.words, self.words[1:])
        for at, (word, after) in enumerate(pairs):
            is_name = word.tag in ('number', 'name') or at in self._fixed
            if word.tag != 'grammar' and not is_name:
                yield word.lemma
                if after and after.text in lexicon.PARTICLES:
                    yield f'{word.lemma} {after.text}'

    def _inputs(self, names: list[Match]) -> WordInputs:
        found = np.zeros((len(self.words), NUM_MATCHES), np.float32)
        splits = [len(self.schema.graph.relations), self.labels.first_kind]
        for (start, end), matches in self._matches.items():
            best = [part.max(initial=0) for part in np.split(matches, splits)]
            found[start:end, :3] = np.maximum(found[start:end, :3], best)
            if end - start > 1 and max(best) >= CLEAR:
                found[start, 3], found[start + 1 : end, 4] = 1, 1
        for match in names:
            at = 5 if match.names[0].attribute == ENTITY else 6
            cells = found[match.start : match.end, at]
            cells[:] = cells.clip(1 if match.how == 'whole' else 0.3)
        found[sorted(self._quoted), 7] = 1
        found[sorted(self._fixed), 5] = 1
        symbols = [
            (
                '' if word.tag in ('number', 'name') else word.text,
                f'tag {word.tag}',
                f'after {word.connector}',
                f'plural {singular(word.text) != word.text} '
                f'capital {word.is_capitalised}',
            )
            for word in self.words
        ]
        return WordInputs(symbols, found)

    def _schema_entries(self) -> Iterator[LexicalEntry]:
        r"""Yields entries for the steps and kinds that match a span."""
        roots = {root_of(word.text) for word in self.words}
        for (start, end), matches in self._matches.items():
            word, lemma = self.words[start], self.sentence.lemmas(start, end)
            needs_clear = word.tag in ('light', 'name') or end - start > 1
            needs_clear |= start in self._in_names or word.text in (
                'than',
                *_NUMBERS,
            )
            floor = max(
                CLEAR if needs_clear else _MIN_MATCH,
                matches.max(initial=0) - _MAX_BEHIND,
            )
            steps, kinds = np.split(
                np.arange(len(matches)), [self.labels.first_kind]
            )
            # Among equal matches, the rest of the question decides.
            merits = matches + 0.2 * self.support
            chosen = [
                at
                for group in (steps, kinds)
                for at in group[
                    np.argsort(-merits[group], stable=True)[:_MAX_ITEMS]
                ].tolist()
                if matches[at] >= floor
            ]
            chosen += self.labels.positions(
                self.scorer.weights.items_of(lemma)
            )
            is_who = word.tag == 'pronoun' and lemma == 'person'
            for at in dict.fromkeys(chosen):
                if at >= self.labels.first_kind or not is_who:
                    yield self._schema_entry(start, end, at, roots)

    def _schema_entry(
        self, start: int, end: int, at: int, roots: set[str]
    ) -> LexicalEntry:
        labels, word = self.labels, self.words[start]
        matches = self._matches[start, end]
        match, kind = float(matches[at]), at - labels.first_kind
        type_ = STEP if kind < 0 else KIND
        lemma = self.sentence.lemmas(start, end)
        more_words = self.sentence.num_content_words(start, end) - 1
        scored = self.scorer.of(
            type_,
            f'{type_} from {word.tag}',
            (f'{type_} match', match),
            (f'{type_} match squared', match**2),
            (f'{type_} below best', matches.max() - match),
            (f'{type_} more words', match * more_words),
            start in self._in_names and (f'{type_} in name', 1 - match),
            word.text.endswith(('ed', 'ing')) and f'{type_} from participle',
            kind < 0
            and match >= CLEAR
            and ('step label unsaid', labels.unsaid_share(at, roots)),
            f'{PER_GRAPH}means\t{lemma}\t{labels.keys[at]}',
            kind >= 0 and match < CLEAR and self._link(end),
            kind < 0 and f'step to {self._sort_of(at)}',
            *(
                f'{PAIR}{lemma} {part}'
                for part in (
                    labels.words[at][-2:] if match < _IS_LABEL else ()
                )
            ),
            at=start,
        )
        content, kinds = (
            (2 * at, 0) if kind < 0 else (kind, self.schema.overlaps[kind])
        )
        return LexicalEntry(type_, start, end, scored, content, kinds, match)

    @property
    def has_links(self) -> bool:
        return any(
            name == SKIPPED_LINK
            for entry in itertools.chain(*self.entries)
            for name, _, _ in entry.scored.features
        )

    def _link(self, end: int) -> str | Literal[False]:
        return self.sentence.before(end + 1) == 'of' and SKIPPED_LINK

    def _with_next(self, entry: LexicalEntry) -> LexicalEntry:
        r"""What follows "how many" or "more than 3" tells a count of things
        from an amount that the graph holds."""
        if entry.type not in (COUNT, TALLY, BOUND, EXTREME):
            return entry
        end = entry.rest[1] if entry.rest else entry.end
        matches = self._matches.get((end, end + 1), 0 * self.support)
        first = self.schema.label_index(0)
        last = first + self.schema.graph.value_index.num_measured
        amount, kind = (
            round(2 * part.max(initial=0))
            for part in (
                matches[first:last],
                matches[self.labels.first_kind :],
            )
        )
        scored = self.scorer.of(
            f'{entry.type} before amount {amount} kind {kind}'
        )
        return entry._replace(scored=entry.scored.plus(scored))

    def _sort_of(self, at: int) -> str:
        schema = self.schema
        return (
            schema.attributes.sort_of(schema.attribute_of(2 * at))
            if schema.is_attribute(2 * at)
            else 'entity'
        )

    def _skips(self, others: list[LexicalEntry]) -> list[LexicalEntry]:
        r"""Returns an entry that skips each word, at a cost set by its tag."""
        operators = {
            at
            for entry in others
            if entry.type in (NOT, OR, EXTREME, TALLY, MEAN)
            or (entry.type, self.words[entry.start].text) == (COUNT, 'how')
            for at in (entry.start, entry.end - 1)
            if self.words[at].text not in lexicon.ALSO_PLAIN
        }
        # A misspelt name is never left out in favour of a wider question.
        names = {
            entry.start
            for entry in others
            if entry.type == NAME
            and entry.match >= CLEAR
            and self.words[entry.start].tag == 'name'
            and entry.start not in self._in_names
            and not forms_of(self.words[entry.start].text)
        }
        return [
            self._skip(at, at in operators)
            for at in range(len(self.words))
            if at not in names
        ]

    def _skip(self, at: int, is_operator: bool) -> LexicalEntry:
        word, tag = self.words[at], self.words[at].tag
        match = self._matches.get((at, at + 1), np.zeros(1)).max(initial=0)
        if is_operator and tag != 'number':
            tag = 'operator'
        elif word.is_capitalised if tag == 'grammar' else at in self._quoted:
            tag = 'name'
        elif word.text in _NUMBERS:
            tag = 'number'
        elif tag == 'light' or (
            word.lemma in lexicon.UNITS and word.text != 'second'
        ):
            is_label = (
                match >= _IS_LABEL and word.lemma not in lexicon.ALWAYS_LIGHT
            )
            tag = 'label' if is_label else 'light'
        if tag == 'grammar':
            return LexicalEntry(SKIP, at, at + 1, self.scorer.of(), tag)
        scored = self.scorer.of(
            f'skip {tag}',
            (f'skip {tag} match', match),
            at in self._in_names and f'skip {tag} in name',
            tag in ('noun', 'either', 'unknown') and self._link(at + 1),
            f'{PER_GRAPH}skip {word.lemma}',
            tag not in ('name', 'number') and skipping(word),
            at=at,
        )
        return LexicalEntry(SKIP, at, at + 1, scored, tag)


def skipping(word: Word) -> str:
    r"""Returns the feature for skipping a word. "Return the orders" only asks,
    but "orders that were returned" says something."""
    form = word.text if word.text.endswith('ed') else word.lemma
    return f'{PAIR}{form} skipped'
