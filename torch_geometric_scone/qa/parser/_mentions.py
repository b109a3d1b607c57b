r"""What the wording of a question says about each node of its parse."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ..text import Extreme, grades_of, is_code, lexicon
from ._entries import (
    BOUND,
    KIND,
    OR,
    SORT,
    LexicalEntry,
)
from ._lookup import Lookup
from ._meaning import Column
from ._partial_parse import HIDDEN, NEAR, OPEN, SAME, PartialParse

# So many words may stand between "each" and its noun.
_MAX_MODIFIERS = 2


def mentions_of(parse: PartialParse) -> list[tuple[LexicalEntry, int]]:
    r"""Returns the entries that name a node, each with it, in their order."""
    found = []
    for at, node in enumerate(parse.nodes):
        found += [(entry, at) for entry in node.of_type(KIND)]
        found += [
            (entry, node.parent if role == NEAR else at)
            for entry, role in (() if node.twin else node.words)
        ]
    return sorted(found, key=lambda mention: mention[0].start)


def counted_path(parse: PartialParse, at: int) -> list[int]:
    r"""Returns the nodes from below the nearest named one down to ``at``."""
    path = [at]
    while (up := parse.nodes[path[0]].parent) > 0 and parse.nodes[
        up
    ].status in (HIDDEN, OPEN):
        path.insert(0, up)
    return path


class Mentions:
    r"""``first`` has the first entry that names a node, and ``sorts`` the sort
    of each node's values. A table can only show the ``joinable`` nodes."""

    def __init__(self, parse: PartialParse, lookup: Lookup) -> None:
        self.parse, self.nodes, self.lookup = parse, parse.nodes, lookup
        self.schema = lookup.schema
        self.mentions = mentions_of(parse)
        self.first = {at: entry for entry, at in reversed(self.mentions)}
        self.children = [*map(parse.children, range(len(self.nodes)))]
        self.is_value = [
            not n.kinds & self.schema.entities for n in self.nodes
        ]
        self.sorts = [*map(self._sort_of, range(len(self.nodes)))]
        sorts = [e.start for e in parse.operators if e.type == SORT]
        keys = (at for e, at in self.mentions if sorts and e.start > sorts[0])
        self.sort_key = next((at for at in keys if self.is_value[at]), -1)
        self._each = set(self._each_nodes())
        self.has_each = any(w.text in lexicon.EACH for w in lookup.words)
        # A table can join the nodes that every answer must have.
        self.joinable = [0]
        for at, node in enumerate(self.nodes[1:], 1):
            later = [c for c in self.children[node.parent] if c > at]
            is_choice = bool(later) and self.nodes[later[0]].link == OR
            is_comparand = node.parent > 0 and self.is_value[node.parent]
            if node.parent in self.joinable and not (
                node.link or is_choice or is_comparand or node.step == SAME
            ):
                self.joinable.append(at)

    def position(self, operator: LexicalEntry, at: int) -> str:
        r"""Says how many other nodes are named between an operator and one."""
        end = self._end_of(operator)
        after = [i for e, i in self.mentions if e.start >= end]
        before = [i for e, i in self.mentions[::-1] if e.start < end]
        for side, nodes in (('after', after), ('before', before)):
            if at in nodes:
                others = len(set(nodes[: nodes.index(at)]))
                return f'{side} {min(others, 2)}'
        return 'unnamed'

    def _end_of(self, operator: LexicalEntry) -> int:
        r"""In "the 3 teams with the most wins", what is counted follows the
        superlative, and in "3 or more wins" it follows the whole phrase."""
        if operator.rest is None:
            return operator.end
        is_split = isinstance(operator.content, Extreme) and not grades_of(
            self.lookup.words[operator.start].text
        )
        is_next = operator.rest[0] == operator.end
        return operator.rest[1] if is_split or is_next else operator.end

    def compound_after(self, operator: LexicalEntry) -> list[int]:
        r"""If a class follows an operator at once, returns its node and those
        of the nouns that go on from it, as in "the highest book price"."""
        end, named = self._end_of(operator), list[int]()
        for entry, at in self.mentions:
            if entry.start == end and (named or entry.type == KIND):
                named, end = [*named, at], entry.end
        return named

    def countable(self, operator: LexicalEntry) -> list[int]:
        r"""Returns the nodes that an operator may count."""
        word = self.lookup.words[operator.start].text
        if word == 'per':  # This is the case of "orders per year".
            return [at for e, at in self.mentions if e.start < operator.end][
                :1
            ]
        named = [] if word == 'top' else self.compound_after(operator)
        return named or [
            at
            for at, node in enumerate(self.nodes)
            if not self.is_value[at]
            or at == 0
            or (at in self.first and not node.of_type(BOUND))
        ]

    def _sort_of(self, at: int) -> str:
        r"""Returns entity, or for a value, id, text, date or amount."""
        step = self.parse.value_step(at)
        if not self.is_value[at] or not self.schema.is_attribute(step):
            return 'entity'
        if is_code(self.lookup.labels.words[step // 2]):
            return 'id'
        return self.schema.attributes.sort_of(self.schema.attribute_of(step))

    def is_each(self, at: int) -> bool:
        return at in self._each

    def _each_nodes(self) -> Iterator[int]:
        r"""Yields the nodes that are named next after "each" or "per"."""
        for start, word in enumerate(self.lookup.words, 1):
            if word.text in lexicon.EACH:
                near = range(start, start + _MAX_MODIFIERS + 1)
                named = [i for e, i in self.mentions if e.start in near]
                yield from named[:1]

    @cached_property
    def topic(self) -> int:
        r"""The node of the class that a question opens with, as in
        "Which French customers ...?", or -1."""
        words, mentions = self.lookup.words, self.mentions
        run = mentions[:1]
        for mention in mentions[1:]:
            if words[mention[0].start].connector not in ('none', 's'):
                break
            if mention[0].start <= run[-1][0].end + 1 and not words[
                run[-1][0].end - 1
            ].text.endswith('s'):
                run.append(mention)
        return run[-1][1] if run and run[-1][0].type == KIND else -1

    def is_open(self, at: int) -> bool:
        r"""Whether a value's node is named, and says nothing of the value."""
        return at in self.first and not self.nodes[at].entries

    def is_flag(self, at: int) -> bool:
        return self.sorts[at] != 'entity' and bool(
            self.schema.attributes.presence_tests(
                self.schema.attribute_of(self.parse.value_step(at))
            )
        )

    def is_claim(self, at: int) -> bool:
        r"""Whether a flag is said to hold, as in "discontinued products"."""
        if not (self.is_open(at) and self.is_flag(at)):
            return False
        entry, sentence = self.first[at], self.lookup.sentence
        first, last = (
            sentence.words[entry.start],
            sentence.words[entry.end - 1],
        )
        is_noun = last.tag in (
            'noun',
            'either',
            'light',
        ) and not last.text.endswith('ed')
        return not (
            is_noun
            or sentence.is_yes_no
            or sentence.before(entry.start) in lexicon.DETERMINERS
            or first.connector in ('and', 'comma')
        )

    def is_apart_from_its_test(self, at: int) -> bool:
        r"""In "a price over 900" and "more people than 900", the noun belongs
        to the comparison, and asks for no column."""
        if not (self.is_value[at] and self.is_open(at)):
            return False
        owner, step = self.parse.owner(at), self.parse.value_step(at)
        noun, sentence = self.first[at], self.lookup.sentence
        return any(
            0 <= noun.start - (test.rest or test[1:3])[1] <= 1
            or noun.start == test.end
            or (
                noun.end <= test.start
                and not sentence.num_content_words(noun.end, test.start)
                and sentence.words[test.start].connector != 'and'
            )
            for other in (self.nodes[i] for i in self.children[owner])
            if other.step == step & ~1 and not other.words
            for test in other.of_type(BOUND)
        )

    def measures(self, owner: int, columns: Sequence[Column]) -> bool:
        r"""Whether an aggregate is about an entity or a single value of it. In
        groups of that entity, it would have one member."""
        return any(
            at == owner
            or (
                self.is_value[at]
                and self.parse.owner(at) == owner
                and not self._is_multiple(at)
            )
            for at, aggregate in columns
            if aggregate
        )

    def _is_multiple(self, at: int) -> bool:
        return self.schema.fan_out[self.parse.value_step(at) & ~1] > 1
