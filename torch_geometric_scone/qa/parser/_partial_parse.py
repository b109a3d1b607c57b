r"""A partial parse is a tree of query variables, whose root is the answer."""

from typing import NamedTuple

from ..linking import Schema
from ._entries import (
    BOUND,
    EXTREME,
    KIND,
    NAME,
    NOT,
    OR,
    TEXT,
    VALUE,
    LexicalEntry,
)
from ._weights import Scored

# SAME replaces the step of a node that is a further condition on its parent's
# variable.
SAME = -1
# A word's role says which end of its step it names. "The director of Jaws"
# names the near end, "films whose director is Ang Lee" names the far end, and
# a verb names neither.
NEAR, FAR, NEITHER = 'near', 'far', 'neither'

# A node's status says how the question refers to it. Four statuses mean that
# no word names the node: it is the root, a path passes through it, a verb
# leads to it, or only a value describes it, as in "sergeants".
ROOT, HIDDEN, OPEN, DESCRIBED = 'root', 'hidden', 'open', 'described'
UNNAMED = (ROOT, HIDDEN, OPEN, DESCRIBED)
# A node has this status if a relation's noun names it, as in "the director".
ROLE = 'role'
# Any other node's status is the type of its most specific entry.
FILLED = (NAME, VALUE, TEXT, BOUND, EXTREME)


class Node(NamedTuple):
    r"""A variable of the query. ``entries`` describe the variable, and
    ``words`` name the ``step`` from its parent. ``link`` is NOT, OR (with the
    previous sibling), or empty. ``twin`` is the earlier node whose step this
    one repeats, or 0. If ``either`` lists kinds, the variable may be of any of
    them."""

    parent: int
    step: int
    kinds: int
    status: str
    link: str = ''
    entries: tuple[LexicalEntry, ...] = ()
    words: tuple[tuple[LexicalEntry, str], ...] = ()
    twin: int = 0
    either: tuple[int, ...] = ()

    def of_type(self, *types: str) -> list[LexicalEntry]:
        return [entry for entry in self.entries if entry.type in types]


class Derivation(NamedTuple):
    r"""A linked list of the chosen entries, each with its move's features."""

    entry: LexicalEntry
    parts: tuple[Scored, ...]
    earlier: 'Derivation | None'


class PartialParse(NamedTuple):
    r"""``focus`` is the node that the last word was about. ``waiting`` are
    operators that apply to the next node. ``reserved`` is a later span that an
    entry has already used, and ``operators`` shape the table."""

    score: float
    nodes: tuple[Node, ...]
    focus: int = 0
    waiting: tuple[LexicalEntry, ...] = ()
    reserved: tuple[int, int] | None = None
    operators: tuple[LexicalEntry, ...] = ()
    derivation: Derivation | None = None

    def waits_for(self, type_: str) -> bool:
        return any(entry.type == type_ for entry in self.waiting)

    def children(self, at: int) -> list[int]:
        return [i for i, node in enumerate(self.nodes) if node.parent == at]

    def owner(self, at: int) -> int:
        r"""Returns the node of the entity that has a value. If the root is the
        value, that is its first child."""
        return self.nodes[at].parent if at > 0 else 1

    def value_step(self, at: int) -> int:
        r"""Returns the step between a value's node and its owner."""
        return self.nodes[max(at, 1)].step if len(self.nodes) > 1 else SAME

    def neighbours(self, at: int) -> dict[int, int]:
        r"""Returns the step from a node to each node beside it."""
        node = self.nodes[at]
        found = {child: self.nodes[child].step for child in self.children(at)}
        found[node.parent] = node.step ^ 1
        return {other: step for other, step in found.items() if step >= 0}

    def lineage(self, at: int) -> list[int]:
        r"""Returns a node and its ancestors."""
        line = []
        while at >= 0:
            line.append(at)
            at = self.nodes[at].parent
        return line

    def entries(self) -> list[LexicalEntry]:
        return [derivation.entry for derivation in self.history()]

    def history(self) -> list[Derivation]:
        found, derivation = [], self.derivation
        while derivation:
            found.append(derivation)
            derivation = derivation.earlier
        return found[::-1]

    def shape(self) -> tuple:
        r"""Returns a key for which the beam keeps only the best parse."""
        nodes = tuple(
            (
                *n[:2],
                n.status,
                n.link,
                n.either,
                bool(n.words),
                *[e.content for e in n.entries],
            )
            for n in self.nodes
        )
        waiting = tuple(entry.type for entry in self.waiting)
        operators = tuple(entry[:3] for entry in self.operators)
        return nodes, self.focus, waiting, self.reserved, operators


class Move(NamedTuple):
    r"""A move follows the ``path`` from the node ``at``, and puts an entry at
    its end. ``twins`` are the nodes whose steps the path repeats. With the
    role OR, the entry is an alternative to the node's last entry. With the
    role NOT, the node's step is negated."""

    at: int
    path: tuple[int, ...] = ()
    role: str = NEITHER
    twins: tuple[int, ...] = ()


def apply_move(
    parse: PartialParse,
    entry: LexicalEntry,
    move: Move,
    schema: Schema,
    describes: bool,
) -> tuple[tuple[Node, ...], int]:
    r"""Returns the nodes and the focus after a move."""
    nodes, at = list(parse.nodes), move.at
    link = NOT if parse.waits_for(NOT) else OR if parse.waits_for(OR) else ''
    for hop, step in enumerate(move.path):
        kinds = nodes[at].kinds
        if step != SAME:
            nodes[at] = nodes[at]._replace(kinds=kinds & schema.starts[step])
            kinds = schema.reached(kinds, (step,))
        twin = move.twins[hop] if hop < len(move.twins) else 0
        words = nodes[twin].words if twin else ()
        hop_link = link if hop == 0 else ''
        nodes.append(Node(at, step, kinds, HIDDEN, hop_link, (), words, twin))
        at = len(nodes) - 1
    node, parent = nodes[at], nodes[nodes[at].parent]
    entries = node.entries
    if move.role == NOT:
        node = node._replace(link=NOT)
    if entry.type == KIND and move.role == OR:
        either = (
            *(node.either or [node.of_type(KIND)[-1].content]),
            entry.content,
        )
        nodes[at] = node._replace(
            kinds=node.kinds | entry.kinds,
            entries=(*entries, entry),
            either=either,
        )
    elif entry.kinds:
        status = (
            node.status
            if node.status in FILLED and entry.type == KIND
            else entry.type
        )
        nodes[at] = node._replace(
            kinds=node.kinds & entry.kinds,
            status=status,
            entries=(*entries, entry),
        )
        if describes and parent.status in UNNAMED:
            nodes[node.parent] = parent._replace(status=DESCRIBED)
    else:
        status = node.status
        if status in UNNAMED and move.role == FAR:
            status = ROLE
        elif status == HIDDEN:
            status = OPEN
        link = node.link or (NOT if link == NOT and not move.path else '')
        nodes[at] = node._replace(
            status=status,
            link=link,
            words=(*node.words, (entry, move.role)),
        )
        if move.role == NEAR and parent.status in UNNAMED:
            nodes[node.parent] = parent._replace(status=ROLE)
    return tuple(nodes), at


def head_entries(parse: PartialParse) -> list[LexicalEntry]:
    r"""Returns the entries that say what the answers are."""
    roles = [
        w
        for n in parse.nodes
        if n.parent == 0
        for w, role in n.words
        if role == NEAR
    ]
    return parse.nodes[0].of_type(KIND) + roles
