r"""Finds where a text names the topics that a user gives or brackets."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..._text import WORD, words_of
from ..text import (
    BRACKETED,
    MAX_TOPICS,
    Sentence,
    Span,
    Unanswerable,
    entity_text,
    names_of,
)
from ._names import ENTITY, NameIndex

# Namesakes are the entities that one name may mean.
Namesakes = tuple[int, ...]


class Topic(NamedTuple):
    r"""A span of words that must name one of the entities."""

    start: int
    end: int
    entities: Namesakes


class Topics:
    def __init__(self, names: NameIndex) -> None:
        self.names, self.graph = names, names.schema.graph

    def entities(self, name: str) -> Namesakes:
        r"""Returns what a name means, or raises :class:`Unanswerable`."""
        if (exact := self.graph.entity_names.get(name)) is not None:
            return (exact,)
        found = self.names.whole(name)
        if entities := [n.number for n in found if n.attribute == ENTITY]:
            return tuple(dict.fromkeys(entities))
        raise Unanswerable(
            'has a topic that is not in the graph',
            f': {name[:200]!r}{self.nearest(name)}',
        )

    def nearest(self, name: str) -> str:
        r"""Returns the end of an error message, which lists similar names."""
        near = self.graph.entity_names.nearest(name)
        if not near:
            return ''
        return f'. Nearest: {self.graph.entity_names.listed(near)}'

    def bracketed(self, text: str) -> dict[Span, Namesakes]:
        return {
            match.span(1): self.entities(match[1].strip())
            for match in BRACKETED.finditer(text)
        }

    def located(
        self,
        text: str,
        topics: Iterable[Namesakes],
        marked: dict[Span, Namesakes],
    ) -> tuple[dict[Span, Namesakes], list[Namesakes]]:
        r"""Adds the topics to the ``marked`` spans of a text, and also returns
        the topics that the text does not name. Topics of one name are merged.
        """
        marked, unnamed = dict(marked), []
        # The longest go first, so that "Kansas" is not found in "Kansas City".
        for topic in sorted(
            dict.fromkeys(topics),
            key=lambda ids: -len(entity_text(self.graph, ids[0])),
        ):
            if span := self._place(text, topic[0], marked):
                marked[span] = (*marked.get(span, ()), *topic)
            else:
                unnamed.append(topic)
        return marked, unnamed

    def placed(
        self, text: str, names: Sequence[str]
    ) -> tuple[Sentence, list[Topic]]:
        r"""Returns the sentence and its topics' spans. A topic that the text
        does not name is appended to it. A topic that is a class is ignored,
        since the parser reads classes from the text."""
        if len(names) > MAX_TOPICS:
            raise Unanswerable(
                f'has more than the limit of {MAX_TOPICS} topics'
            )
        marked, classes = self.bracketed(text), self.names.schema.classes
        given = [t for t in map(self.entities, names) if t[0] not in classes]
        marked, unnamed = self.located(text, given, marked)
        for topic in unnamed:
            span = self._place(text, topic[0], marked)
            if span is None:
                name = entity_text(self.graph, topic[0])
                span = len(text) + 1, len(text) + 1 + len(name)
                text = f'{text} {name}'
            marked[span] = (*marked.get(span, ()), *topic)
        sentence = Sentence(text, list(marked))
        spans = (
            (sentence.span_of(*span), ids) for span, ids in marked.items()
        )
        return sentence, [Topic(*span, ids) for span, ids in spans if span]

    def _place(
        self, text: str, entity: int, taken: Collection[Span]
    ) -> Span | None:
        for name in names_of(self.graph, entity):
            for start, end in _spans(name, text):
                if (start, end) in taken or all(
                    end <= first or last <= start for first, last in taken
                ):
                    return start, end
        return None


def _spans(name: str, text: str) -> Iterator[Span]:
    r"""Yields the spans of a name in a text, exact spellings first."""
    start = text.find(name)
    end = start + len(name)
    neighbours = text[:start][-1:] + text[end:][:1]
    if start >= 0 and not any(map(str.isalnum, neighbours)):
        yield start, end
    found = list(WORD.finditer(text))
    key, words = words_of(name), words_of(text)
    spans = [
        (found[at].start(), found[at + len(key) - 1].end())
        for at in range(len(words))
        if key and words[at : at + len(key)] == key
    ]
    yield from sorted(spans, key=lambda span: text[slice(*span)] not in name)
