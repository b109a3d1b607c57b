r"""Finds nouns for each kind, from its class, a relation, or the encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..._text import words_of
from ..linking import Kind, Schema
from ..text import KINDS, entity_text, lexicon, name_text, root_of, singular
from ._phrasing import content_words, form_of

# These factors discount a noun that comes from a relation, the noun "person",
# and the encoder's first and second guess.
_OF_RELATION, _PERSON, _GUESSES = 0.9, 0.8, (0.9, 0.6)
# This discounts a guess for a kind that has a class, as "drug" for "compound".
_OF_CLASS = 0.75
_RUNNER_UP, _PROPERTIES = 0.9, 0.5
_NAMES_PER_LIST, _LISTS, _MAX_GUESSED = 8, 4, 200

Noun = tuple[str, float]


class Nouns:
    r"""``vectors`` encodes texts, and ``words`` are the user's words."""

    def __init__(
        self,
        schema: Schema,
        vectors: Callable[[Sequence[str]], np.ndarray],
        words: Mapping[str, Sequence[str]],
    ) -> None:
        self.schema, self.vectors, self.words = schema, vectors, words
        sizes = np.array([len(kind.members) for kind in schema.kinds])
        largest = np.argsort(-sizes)[:_MAX_GUESSED].tolist()
        self._guessed = [
            kind
            for kind in largest
            if sizes[kind] and not schema.edge_ends(1 << kind)
        ]

    def texts(self) -> Iterator[str]:
        r"""Yields the texts to encode for the guesses."""
        yield from (noun for pair in KINDS for noun in pair)
        for kind in self._guessed:
            yield from self._lists(kind)
            yield from filter(None, [self._properties(kind)])

    def of_kinds(self) -> list[list[Noun]]:
        nouns = list(map(self.labelled, self.schema.kinds))
        texts = (text for known in nouns for text, _ in known)
        taken = {singular(word) for text in texts for word in text.split()}
        guessed = {at: self._guesses(at) for at in self._guessed}
        # A kind that has a noun leaves a guess to a kind that has none. For
        # example, time zones are named like cities, and must not take "city".
        needed = {n for at in guessed if not nouns[at] for n in guessed[at]}
        for at, guesses in guessed.items():
            known = nouns[at]
            is_class = self.schema.kinds[at].entity is not None
            worths = (_OF_CLASS,) if is_class else _GUESSES[len(known) :]
            others = taken | needed if known else taken
            if guesses and guesses[0] in lexicon.PEOPLE:
                known.append(('person', _PERSON))
            free = (noun for noun in guesses if noun not in others)
            known += zip(free, worths, strict=False)
        return [known or [('thing', 0.5)] for known in nouns]

    def labelled(self, kind: Kind) -> list[Noun]:
        r"""Returns the nouns from a kind's class, or from a relation that
        leads to it, such as "has genre"."""
        graph = self.schema.graph
        if kind.step is None:
            name = graph.entities[kind.entity or 0]
            texts = name_text(graph, name), *self.words.get(name, ())
            return [(text, 1.0) for text in texts]
        label = self.schema.labels[kind.step // 2]
        if self.schema.edge_end(kind.step):
            return [(label, 1.0)]
        # Those who have children are not all children.
        if kind.step & ~1 in self.schema.mutual:
            return []
        ends_in_noun = label.split()[-1] not in lexicon.GRAMMAR_WORDS
        if kind.step % 2 and ends_in_noun and form_of(label) != 'verb':
            return [(' '.join(content_words(label)), _OF_RELATION)]
        return []

    def _guesses(self, kind: int) -> list[str]:
        r"""Returns the nouns most like a kind's members and relations."""
        schema, lists = self.schema, self._lists(kind)
        is_class = schema.kinds[kind].entity is not None
        if is_class and sum(map(str.isdigit, lists[0])) > len(lists[0]) / 20:
            return []
        nouns = self.vectors([pair[1] for pair in KINDS])
        fit = nouns @ self.vectors(lists).mean(0)
        if properties := self._properties(kind):
            if not lexicon.PERSONAL.isdisjoint(words_of(properties)):
                return ['person']
            fit += _PROPERTIES * nouns @ self.vectors([properties])[0]
        for step in schema.steps_from(1 << kind):
            label = schema.labels[step // 2]
            # "Published by" leads to a publisher.
            if step % 2 and form_of(label) == 'passive':
                root = root_of(label.split()[0])
                fit += [root_of(n) == root and n[-1] == 'r' for n, _ in KINDS]
        best = np.argsort(-fit)[: len(_GUESSES)]
        return [KINDS[i][0] for i in best if fit[i] >= _RUNNER_UP * fit.max()]

    def _properties(self, kind: int) -> str:
        r"""Lists the labels of a kind's steps. Labels that are candidate nouns
        are left out, since a film has a genre but is not a genre."""
        schema, nouns = self.schema, {n for pair in KINDS for n in pair}
        labels = [
            ' '.join(content_words(schema.labels[step // 2]))
            for step in schema.steps_from(1 << kind)
            if step % 2 == 0 and schema.home[step] == kind
        ]
        kept = [label for label in labels if nouns.isdisjoint(label.split())]
        return ', '.join(kept[:_NAMES_PER_LIST])

    def _lists(self, kind: int) -> list[str]:
        r"""Returns lists of the names of a kind's best-linked members, which
        the encoder is likeliest to know."""
        members = self.schema.kinds[kind].members
        order = np.argsort(-self.schema.degree[members], stable=True)
        best = members[order[: _LISTS * _NAMES_PER_LIST]]
        names = [entity_text(self.schema.graph, e)[:40] for e in best]
        count = -(-len(names) // _NAMES_PER_LIST)
        return [', '.join(names[at::count]) for at in range(count)]
