r"""A query in the making: a tree of variables, whose root is the answer."""

from typing import NamedTuple

from ._senses import BOUND, EXTREME, KIND, NAME, NOT, OR, TALLY, VALUE, Sense
from ._weights import Scored

# In place of a step, for a condition on the same variable as its parent.
SAME = -1
# Which end of its step a noun names: "the director of Jaws" names the near
# one, and "films whose director is Ang Lee" the far one. A verb names none.
NEAR, FAR, NEITHER = 'near', 'far', 'neither'

# A variable's status. These four have no word of their own: the root, one
# that a path passes through, one that a verb leads to, and one that only a
# value describes, as in "sergeants".
ROOT, HIDDEN, OPEN, DESCRIBED = 'root', 'hidden', 'open', 'described'
UNNAMED = (ROOT, HIDDEN, OPEN, DESCRIBED)
# One that a relation's noun names, as in "the director".
ROLE = 'role'
# The others have the type of the sense that says most about them.
FILLED = (NAME, VALUE, BOUND, EXTREME)


class Node(NamedTuple):
    r"""``senses`` describe the variable, and ``words`` the ``step`` from its
    parent. ``link`` is NOT, OR (with the sibling before), or empty. A step
    that repeats an earlier node's has that as its ``twin``. Of the kinds in
    ``either``, one is enough."""

    parent: int
    step: int
    kinds: int
    status: str
    link: str = ''
    senses: tuple[Sense, ...] = ()
    words: tuple[tuple[Sense, str], ...] = ()
    twin: int = 0
    either: tuple[int, ...] = ()

    def of_type(self, *types: str) -> list[Sense]:
        return [sense for sense in self.senses if sense.type in types]


class Trail(NamedTuple):
    r"""A chosen sense with its move's features, and the earlier ones."""

    sense: Sense
    parts: tuple[Scored, ...]
    earlier: 'Trail | None'


class Sketch(NamedTuple):
    r"""``focus`` is the node that the last word was about. ``waiting`` are
    operators that the next node takes, ``reserved`` are later words that a
    sense has used, and ``form`` says what is done with the answers."""

    score: float
    nodes: tuple[Node, ...]
    focus: int = 0
    waiting: tuple[Sense, ...] = ()
    reserved: tuple[int, int] | None = None
    form: str = ''
    trail: Trail | None = None

    def waits_for(self, type_: str) -> bool:
        return any(sense.type == type_ for sense in self.waiting)

    def children(self, at: int) -> list[int]:
        return [i for i, node in enumerate(self.nodes) if node.parent == at]

    def lineage(self, at: int) -> list[int]:
        r"""A node and its ancestors."""
        line = []
        while at >= 0:
            line.append(at)
            at = self.nodes[at].parent
        return line

    def senses(self) -> list[Sense]:
        return [trail.sense for trail in self.history()]

    def history(self) -> list[Trail]:
        found, trail = [], self.trail
        while trail:
            found.append(trail)
            trail = trail.earlier
        return found[::-1]

    def shape(self) -> tuple:
        r"""Of sketches with one shape, only the best is worth keeping."""
        nodes = tuple(
            (
                *n[:2],
                n.status,
                n.link,
                n.either,
                bool(n.words),
                *[s.content for s in n.senses],
            )
            for n in self.nodes
        )
        waiting = tuple(sense.type for sense in self.waiting)
        return nodes, self.focus, waiting, self.reserved, self.form


class Move(NamedTuple):
    r"""Takes the ``path`` from the node ``at``, and puts a sense at its end.
    ``twins`` are the nodes whose steps the path repeats. With the role OR,
    the sense is an alternative to the node's last, and with NOT, the
    node's step is denied."""

    at: int
    path: tuple[int, ...] = ()
    role: str = NEITHER
    twins: tuple[int, ...] = ()


def moved(
    sketch: Sketch,
    sense: Sense,
    move: Move,
    starts: list[int],
    describes: bool,
) -> tuple[tuple[Node, ...], int, tuple[Sense, ...]]:
    r"""Returns the nodes, the focus and the waiting operators after a move."""
    nodes, at = list(sketch.nodes), move.at
    link = NOT if sketch.waits_for(NOT) else OR if sketch.waits_for(OR) else ''
    for hop, step in enumerate(move.path):
        kinds = nodes[at].kinds
        if step != SAME:
            nodes[at] = nodes[at]._replace(kinds=kinds & starts[step])
            kinds = starts[step ^ 1]
        twin = move.twins[hop] if hop < len(move.twins) else 0
        words = nodes[twin].words if twin else ()
        nodes.append(
            Node(at, step, kinds, HIDDEN, link * (hop == 0), (), words, twin)
        )
        at = len(nodes) - 1
    node, parent = nodes[at], nodes[nodes[at].parent]
    tallies = tuple(own for own in sketch.waiting if own.type == TALLY)
    is_counted = at > 0 and (sense.type == KIND or move.role == FAR)
    senses = node.senses + tallies * is_counted
    if move.role == NOT:
        node = node._replace(link=NOT)
    if sense.type == KIND and move.role == OR:
        either = (
            *(node.either or [node.of_type(KIND)[-1].content]),
            sense.content,
        )
        nodes[at] = node._replace(
            kinds=node.kinds | sense.kinds,
            senses=(*senses, sense),
            either=either,
        )
    elif sense.kinds:
        status = (
            node.status
            if node.status in FILLED and sense.type == KIND
            else sense.type
        )
        nodes[at] = node._replace(
            kinds=node.kinds & sense.kinds,
            status=status,
            senses=(*senses, sense),
        )
        if describes and parent.status in UNNAMED:
            nodes[node.parent] = parent._replace(status=DESCRIBED)
    else:
        status = node.status
        if status in UNNAMED:
            status = (
                ROLE
                if move.role == FAR
                else OPEN
                if status == HIDDEN
                else status
            )
        link = node.link or (NOT if link == NOT and not move.path else '')
        nodes[at] = node._replace(
            status=status,
            link=link,
            senses=senses,
            words=(*node.words, (sense, move.role)),
        )
        if move.role == NEAR and parent.status in UNNAMED:
            nodes[node.parent] = parent._replace(status=ROLE)
    return tuple(nodes), at, () if is_counted else tallies


def naming(sketch: Sketch) -> list[Sense]:
    r"""The words that say what the answers are."""
    roles = [
        w
        for n in sketch.nodes
        if n.parent == 0
        for w, role in n.words
        if role == NEAR
    ]
    return sketch.nodes[0].of_type(KIND) + roles
