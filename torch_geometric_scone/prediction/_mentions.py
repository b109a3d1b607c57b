r"""Finds the entities that another's description names."""

import re
from collections import defaultdict

import numpy as np

from ..graph import KnowledgeGraph
from ._entity_text import descriptions, titles

_WORD = re.compile(r'\w+')
# A name that more entities share tells nothing.
_MAX_NAMESAKES, _MAX_WORDS, _MIN_LETTERS = 40, 8, 3
# A quotation has so many characters on each side of the name.
_CONTEXT = 30


class Mentions:
    r"""``pairs`` has rows of an entity and one that its description names. A
    name matches whole words in any case, and a plural in s."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._titles, self._texts = titles(graph), descriptions(graph)
        named: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for entity, title in enumerate(self._titles):
            if len(title) >= _MIN_LETTERS and not title.isdecimal():
                named[_words(title)[: _MAX_WORDS + 1]].append(entity)
        starts = {
            name[:size] for name in named for size in range(1, len(name) + 1)
        }
        pairs = []
        for entity, text in self._texts.items():
            words, found = _words(text), set[int]()
            for start in range(len(words)):
                for end in range(
                    start + 1, min(len(words), start + _MAX_WORDS) + 1
                ):
                    if (phrase := words[start:end]) not in starts:
                        break
                    if len(ids := named.get(phrase, ())) <= _MAX_NAMESAKES:
                        found.update(ids)
            pairs += [(entity, other) for other in found - {entity}]
        self.pairs = np.array(pairs, np.int64).reshape(-1, 2)

    def quote(self, entity: int, other: int) -> str:
        r"""The words of an entity's description around the other's name."""
        text, name = self._texts[entity], _words(self._titles[other])
        matches, words = list(_WORD.finditer(text)), _words(text)
        at = next(
            i for i in range(len(words)) if words[i : i + len(name)] == name
        )
        low, high = (
            matches[at].start() - _CONTEXT,
            matches[at + len(name) - 1].end() + _CONTEXT,
        )
        near = [m for m in matches if low <= m.start() and m.end() <= high]
        return ' '.join(text[near[0].start() : near[-1].end()].split())


def _words(text: str) -> tuple[str, ...]:
    return tuple(
        word.lower().removesuffix('s')
        if len(word) > _MIN_LETTERS
        else word.lower()
        for word in _WORD.findall(text)
    )
