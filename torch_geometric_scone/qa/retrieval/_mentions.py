r"""Chooses a text's topics among the names that linking finds in it.

The parser weighs every match while it searches. A retriever starts from its
topics, so it has to settle on them first.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from ..._text import WORD, fold, words_of
from ...graph import KnowledgeGraph
from ...query import local_name
from ..linking import Match, Name, NameIndex, Schema, Topics, entity_names
from ..text import (
    ANYTHING,
    Mention,
    Sentence,
    Word,
    is_membership,
    lexicon,
    relation_text,
)

# Of overlapping matches, the one with the most letters wins, less this many.
_PENALTIES = {'whole': 0, 'initials': 0, 'adjective': 1, 'typo': 2}


class MentionFinder:
    r"""Graphs have entities called "It" or "director". So the ``common`` words
    and those of the relations name something only if they are capitalised, or
    are part of a longer name. No word of the ``dictionary`` is a typing error.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        common: Iterable[str] = (),
        dictionary: Collection[str] = (),
    ) -> None:
        self.graph, self.dictionary = graph, dictionary
        schema = Schema(graph)
        self._names = NameIndex(schema, entity_names(schema), dictionary)
        self._topics = Topics(self._names)
        self.common = {*lexicon.FUNCTION_WORDS, *common}
        self.relation_word_pairs: set[tuple[str, str]] = set()
        self._classes: set[int] = set()
        for relation in range(0, graph.num_relations, 2):
            words = words_of(relation_text(graph, relation))
            self.common.update(words)
            self.relation_word_pairs.update(pairwise(words))
            if is_membership(graph, relation):
                self._classes.update(schema.sources(relation ^ 1).tolist())

    def learn_common_words(
        self, texts: Iterable[tuple[str, list[Mention]]]
    ) -> None:
        r"""Adds the words that questions use more often outside their topics
        than inside. A question that does not name its topics is skipped."""
        outside: Counter[str] = Counter()
        for text, topics in texts:
            if any(
                t.start == t.end and ANYTHING not in t.entities for t in topics
            ):
                continue
            for match in WORD.finditer(text):
                around = [
                    t for t in topics if t.start <= match.start() < t.end
                ]
                if not around:
                    outside[fold(match[0])] += 1
                # Ordinal questions find a class even by a common word.
                elif not (around[0].is_class and self.graph.attributes):
                    outside[fold(match[0])] -= 1
        self.common.update(w for w, excess in outside.items() if excess > 1)

    def topics(self, text: str, given: Sequence[str]) -> list[Mention]:
        r"""The given topics, or else those in brackets, or else those that
        the question names."""
        if given:
            return self.locate(text, map(self._topics.entities, given))
        marked = self._topics.bracketed(text).items()
        return [
            self._mention(entities, start - 1, end + 1)
            for (start, end), entities in marked
        ] or self.find(text)

    def find(self, text: str, verbatim: bool = False) -> list[Mention]:
        r"""Returns mentions that do not overlap, in the text's order. With
        ``verbatim``, only their case and accents may differ from a name's."""
        sentence = Sentence(text, keeps_order=True)
        matches = (
            self._names.whole_matches(sentence)
            if verbatim
            else self._names.full_matches(sentence)
        )
        chosen: list[Mention] = []
        rated = self._rated(sentence, matches, verbatim)
        for _, new in sorted(rated, reverse=True):
            if all(new.end <= m.start or m.end <= new.start for m in chosen):
                chosen.append(new)
        return sorted(chosen, key=lambda mention: mention.start)

    def locate(
        self, text: str, topics: Iterable[tuple[int, ...]]
    ) -> list[Mention]:
        r"""Takes each topic as the entities that it may mean."""
        named, unnamed = self._topics.located(text, topics, {})
        return [
            *(self._mention(named[span], *span) for span in sorted(named)),
            *map(Mention, unnamed),
        ]

    def named(self, name: str) -> tuple[int, ...]:
        r"""The entities of exactly this name, but for case and accents."""
        if (exact := self.graph.entity_names.get(name)) is not None:
            return (exact,)
        return self._ranked(_same_words(self._names.whole(name), name), name)

    def classes(self, text: str) -> list[Mention]:
        r"""The first word that names a class, even if it is a common one."""
        sentence = Sentence(text, keeps_order=True)
        for match in self._names.whole_matches(sentence):
            word = sentence.words[match.start]
            for name in match.names if match.end == match.start + 1 else ():
                if name.number in self._classes:
                    return [
                        self._mention((name.number,), word.start, word.end)
                    ]
        return []

    def may_name_more(self, text: str) -> bool:
        r"""Whether a word looks like a name, which the graph then lacks."""
        sentence, before = Sentence(text, keeps_order=True), ''
        for word in sentence.words:
            is_odd = (
                (bool(before) and self._is_capitalised(sentence, word))
                or word.text not in self.dictionary
                or before in lexicon.BEFORE_NAMES
            )
            is_measure = word.text in lexicon.MEASURE_WORDS
            if is_odd and not is_measure and self._content(sentence, [word]):
                return True
            if word.text != 'the':
                before = word.text
        return False

    def nearest(self, text: str) -> str:
        r"""Ends a message with names like the text's unusual words."""
        sentence = Sentence(text, keeps_order=True)
        words = self._content(sentence, sentence.words)
        words = [word for word in words if word.is_capitalised] or words
        if not words:
            return ''
        return self._topics.nearest(text[words[0].start : words[-1].end])

    def _rated(
        self, sentence: Sentence, matches: Iterable[Match], verbatim: bool
    ) -> Iterator[tuple[tuple[int, ...], Mention]]:
        r"""Yields the mentions that the matches suggest, after their merit."""
        for match in matches:
            words = sentence.words[match.start : match.end]
            content_words = self._content(sentence, words)
            typed = sentence.typed(match.start, match.end)
            same = _same_words(match.names, typed)
            if not content_words or (verbatim and not same):
                continue
            looks_like_name = len(content_words) > 1 or self._is_capitalised(
                sentence, content_words[0]
            )
            if match.how == 'whole' and not (same or looks_like_name):
                continue  # "Movies" does not name the tag "movie".
            if match.how == 'initials' and not (
                typed.isupper() and sentence.uses_case
            ):
                continue
            letters = sum(len(word.text) for word in content_words)
            merit = (
                letters - _PENALTIES[match.how] - (0 if same else 1),
                sum(word.text not in lexicon.FUNCTION_WORDS for word in words),
                any(name.text == typed for name in same),
                len(words),
            )
            entities = self._ranked(same or match.names, typed)
            span = words[0].start, words[-1].end
            is_sure = looks_like_name and match.how != 'adjective'
            yield merit, self._mention(entities, *span, is_sure)

    def _mention(
        self,
        entities: tuple[int, ...],
        start: int,
        end: int,
        is_sure: bool = True,
    ) -> Mention:
        is_class = entities[0] in self._classes
        return Mention(entities, start, end, is_sure, is_class)

    def _ranked(self, names: Iterable[Name], typed: str) -> tuple[int, ...]:
        r"""Of namesakes, those spelt as typed come first, then those whose
        name has no qualifier, and then those with the most facts."""

        def merit(name: Name) -> tuple[bool, bool, int]:
            entity = local_name(self.graph.entities[name.number])
            is_whole = words_of(entity) == words_of(name.text)
            return name.text == typed, is_whole, name.uses

        ranked = sorted(names, key=merit, reverse=True)
        return tuple(dict.fromkeys(name.number for name in ranked))

    def _content(self, sentence: Sentence, words: list[Word]) -> list[Word]:
        return [
            word
            for word in words
            if word.text not in self.common
            or self._is_capitalised(sentence, word)
        ]

    def _is_capitalised(self, sentence: Sentence, word: Word) -> bool:
        r"""The first word's capital counts unless it is a common word."""
        if not sentence.text[word.start].isupper():
            return False
        if word is sentence.words[0]:
            return word.text not in self.common and not sentence.text.isupper()
        return word.is_capitalised


def _same_words(names: Iterable[Name], typed: str) -> list[Name]:
    return [name for name in names if words_of(name.text) == words_of(typed)]
