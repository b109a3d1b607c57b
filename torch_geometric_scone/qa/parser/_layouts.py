r"""Scores the ways to lay a parse out as a table: which variables are shown,
and which of them an operator such as "average" applies to."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from ..text import Extreme, lexicon
from ._entries import (
    AGGREGATES,
    BOUND,
    COUNT,
    EXTREME,
    KIND,
    MAX,
    MEAN,
    MIN,
    NAME,
    SKIP,
    SORT,
    SUM,
    TALLY,
    VALUE,
)
from ._lookup import Lookup
from ._meaning import Column, GroupLimit
from ._mentions import Mentions, counted_path
from ._parse_features import is_superlative, used_items
from ._partial_parse import PartialParse
from ._weights import Scored, feature

_BEAM, _MARGIN = 4, 6.0


class Layout(NamedTuple):
    r"""Here, the variable of a column is a node of the parse. A question of
    yes or no has no columns.

    ``limits`` keep groups of the table. In contrast, ``tallies`` map a node to
    a limit on its count that only restricts a node above it. ``statistics``
    map a comparison's node to what it compares with, as in "above average".
    If ``by_owner``, entities that share a shown value stay in separate groups.
    ``best`` has a node, and a node whose superlative holds for each of that.
    """

    columns: tuple[Column, ...] = ()
    limits: tuple[tuple[Column, GroupLimit], ...] = ()
    tallies: dict[int, GroupLimit] = {}
    statistics: dict[int, str] = {}
    by_owner: bool = False
    best: tuple[int, int] | None = None

    @property
    def is_grouped(self) -> bool:
        return any(column.aggregate for column in self.columns)

    def showing(self, at: int, *aggregates: str) -> 'Layout':
        new = (Column(at, aggregate) for aggregate in aggregates or [''])
        return self._replace(
            columns=tuple(dict.fromkeys([*self.columns, *new]))
        )

    def limiting(self, column: Column, limit: GroupLimit) -> 'Layout':
        limits = (*self.limits, (column, limit))
        return self.showing(*column)._replace(limits=limits)

    def aggregates_of(self, at: int) -> list[str]:
        return [name for node, name in self.columns if node == at and name]


Option = tuple[Scored, Layout]


def _direction(limit: GroupLimit) -> str:
    return EXTREME if isinstance(limit, Extreme) else limit[0][0][0]


class Layouts(Mentions):
    r"""Makes one decision after another, and keeps the best few layouts."""

    def __init__(self, parse: PartialParse, lookup: Lookup) -> None:
        super().__init__(parse, lookup)
        self.of = lookup.scorer.of
        self._shown, self._target = (
            cache(self._shown_as),
            cache(self._target_as),
        )

    def best(self) -> list[Option]:
        operators, nodes = self.parse.operators, range(len(self.nodes))
        if self.is_value[0] and not (0 in self.first or self.nodes[0].entries):
            return []
        if self._skips_sort_key():
            return []
        # "Which towns have over 900 people?" does not ask for the people.
        if self.is_value[0] and self.mentions:
            entry, _ = self.mentions[0]
            starts = [e.start for e, i in self.mentions if i == 0]
            starts += [e.start for e in self.nodes[0].entries]
            if (
                entry.type == KIND
                and entry.end < min(starts, default=0)
                and not operators
            ):
                return []
        decisions: list[Callable[[Layout], Iterator[Option]]] = [
            *(
                partial(self._aggregate, i)
                for i, entry in enumerate(operators)
                if entry.type in AGGREGATES
            ),
            *(
                partial(self._tally, i)
                for i, e in enumerate(operators)
                if e.type == TALLY
            ),
            *(
                partial(self._group_limit, at)
                for at in nodes
                if self.nodes[at].of_type(BOUND, EXTREME)
            ),
            *(
                partial(self._show, at)
                for at in nodes
                if at == 0 or at in self.first or self._is_list(at)
            ),
            self._group,
            self._hidden,
        ]
        options = [(Scored(), Layout())]
        for decision in decisions:
            options = [
                (scored.plus(more), changed)
                for scored, layout in options
                for more, changed in decision(layout)
            ]
            options.sort(key=lambda option: -option[0].score)
            options = [
                option
                for option in options[:_BEAM]
                if option[0].score > options[0][0].score - _MARGIN
            ]
        return options

    def _is_list(self, at: int) -> bool:
        return len(self.nodes[at].of_type(NAME, VALUE)) > 1

    def _skips_sort_key(self) -> bool:
        r"""Whether the first word of the graph after "sorted" is left out."""
        sorts = [e.end for e in self.parse.operators if e.type == SORT]
        if not sorts:
            return False
        items = self.lookup.items
        later = (e for e in self.parse.entries() if e.start >= sorts[0])
        key = next((e for e in later if items[e.start]), None)
        return (
            key is not None
            and key.type == SKIP
            and self.lookup.words[key.start].tag != 'light'
            and used_items(self.parse, self.lookup).isdisjoint(
                items[key.start]
            )
        )

    def _target_as(self, index: int, at: int, name: str) -> Scored:
        entry = self.parse.operators[index]
        position, node = self.position(entry, at), self.nodes[at]
        is_owner = node.parent == 0 and self.is_value[0]
        place = 'root' if at == 0 else 'owner' if is_owner else 'other'
        group = entry.type if entry.type in (COUNT, TALLY) else 'aggregate'
        if self.lookup.words[entry.start].text == 'top':
            position += ' top'
        scored = self.of(
            f'{group} as {name} of {self.sorts[at]}',
            f'{group} target {position}',
            f'{group} target {place} {node.status}',
            f'{group} target {position} {self.sorts[at]}',
            at=entry.start,
        )
        if at not in self.first:
            return scored
        named = self.of(
            f'named for {entry.type}',
            self.is_each(at) and f'each for {group}',
            at=self.first[at].start,
        )
        return scored.plus(named)

    def _aggregate(self, index: int, layout: Layout) -> Iterator[Option]:
        entry = self.parse.operators[index]
        is_yes_no = self.lookup.sentence.is_yes_no
        countable = self.countable(entry) if entry.type == COUNT else []
        following = self.lookup.sentence.before(entry.end + 1)
        # "The largest town by area" asks for a town, and not for an area.
        is_adjective = self.lookup.words[entry.start].text.endswith('est')
        compound = self.compound_after(entry) if is_adjective else []
        for at in self.joinable:
            if compound and at not in compound:
                continue
            sort, names = self.sorts[at], [entry.type]
            if entry.type == COUNT:
                if at not in countable:
                    continue
                # "How many people live in Peru?" asks for a value.
                if sort == 'amount' and following not in lexicon.DISTINCT:
                    names += ['', SUM]
            elif (
                sort != 'amount'
                and (sort != 'date' or entry.type not in (MIN, MAX))
                or at not in self.first
                and not self.nodes[at].entries
            ):
                continue
            if entry.type in (MEAN, MIN, MAX) and any(
                bound.content[0][1] is None and bound.start < entry.start
                for bound in self.nodes[at].of_type(BOUND)
            ):
                statistics = layout.statistics | {at: entry.type}
                scored = self._target(index, at, 'statistic')
                yield scored, layout._replace(statistics=statistics)
                continue
            for name in () if is_yes_no else names:
                scored = self._target(
                    index, at, 'itself' if name == entry.type else name
                )
                if Column(at, name) in layout.columns:
                    scored = scored.plus(self.of('aggregate repeated'))
                yield scored, layout.showing(at, name)

    def _tally(self, index: int, layout: Layout) -> Iterator[Option]:
        limit = self.parse.operators[index].content
        if isinstance(limit, Extreme) and limit.is_rank:
            return
        for at in dict.fromkeys(self.countable(self.parse.operators[index])):
            if at in layout.tallies or self.nodes[at].of_type(NAME):
                continue
            owner = self.nodes[counted_path(self.parse, at)[0]].parent
            is_shown = COUNT in layout.aggregates_of(at)
            if at > 0 and not (self.is_value[at] or self.is_value[owner]):
                scored = self._target(index, at, 'condition').plus(
                    self.of(
                        f'tally condition shown {is_shown}',
                        f'tally restricts {self.nodes[owner].status}',
                    )
                )
                tallies = layout.tallies | {at: limit}
                yield scored, layout._replace(tallies=tallies)
            is_limited = any(
                column == (at, COUNT)
                and _direction(other) == _direction(limit)
                for column, other in layout.limits
            )
            if at in self.joinable and not (
                is_limited or self.lookup.sentence.is_yes_no
            ):
                scored = self._target(index, at, 'limit').plus(
                    self.of(
                        f'tally limit shown {is_shown} {layout.is_grouped}',
                        f'tally limit root is value {self.is_value[0]}',
                    )
                )
                yield scored, layout.limiting(Column(at, COUNT), limit)

    def _group_limit(self, at: int, layout: Layout) -> Iterator[Option]:
        r"""Decides whether a comparison or a superlative is about single
        values or about an aggregate, as in "the highest total"."""
        entries = self.nodes[at].of_type(BOUND, EXTREME)
        if (
            len(entries) != 1
            or at not in self.joinable
            or self.sorts[at] != 'amount'
            or self.lookup.sentence.is_yes_no
        ):
            yield Scored(), layout
            return
        (entry,), said = entries, layout.aggregates_of(at)[:1]
        limit, above = entry.content, self.parse.lineage(at)[1:-1]
        is_many = any(
            self.schema.fan_out[self.nodes[i].step] > 1 for i in above
        )
        cue = f'{entry.type} {said[0] if said else "unsaid"}'
        # "The highest mean price" is never the mean of the highest price.
        if entry.type != EXTREME or not any(
            other.type in (SUM, MEAN)
            and [other.type] == said
            and other.start > entry.start
            for other in self.parse.operators
        ):
            features = f'single {cue}', f'single many {is_many}'
            yield self.of(*features, at=entry.start), layout
        is_open = (
            limit.is_rank if entry.type == EXTREME else limit[0][1] is None
        )
        if not is_open and (said or (is_many and at in self.first)):
            scored = self.of(
                f'limit {cue}', f'limit many {is_many}', at=entry.start
            )
            yield scored, layout.limiting(Column(at, [*said, SUM][0]), limit)

    def _show(self, at: int, layout: Layout) -> Iterator[Option]:
        node, is_yes_no = self.nodes[at], self.lookup.sentence.is_yes_no
        is_used = at in layout.tallies or any(
            column.variable == at for column in layout.columns
        )
        is_owner = any(
            self.is_value[i]
            and self.is_open(i)
            and not layout.aggregates_of(i)
            for i in (node.parent, *self.children[at])
            if i >= 0
        )
        if not is_used and self.is_apart_from_its_test(at):
            return
        if self.is_claim(at) and not is_used:
            if at > 0:
                yield self._shown(at, layout.is_grouped, 'hidden'), layout
        elif at == 0 and not (is_yes_no or layout.is_grouped):
            yield Scored(), layout.showing(0)
        elif layout.is_grouped and self._is_list(at) and not is_used:
            # "The mean price of A and B" may want one mean for each.
            cue, start = f'each {self.has_each}', node.entries[-1].start
            yield self.of(f'list hidden {cue}', at=start), layout
            if at in self.joinable:
                scored = self.of(f'list shown {cue}', at=start)
                yield scored, layout.showing(at)
        elif (
            is_used
            or node.of_type(NAME)
            or (at > 0 and self.is_value[at] and node.entries)
            or is_owner
            and not self.is_value[at]
        ):
            yield Scored(), layout
        else:
            if at != self.sort_key:
                yield self._shown(at, layout.is_grouped, 'hidden'), layout
            if at in self.joinable and not is_yes_no:
                yield (
                    self._shown(at, layout.is_grouped, 'shown'),
                    layout.showing(at),
                )
                yield from self._inherit(at, layout)

    def _inherit(self, at: int, layout: Layout) -> Iterator[Option]:
        r"""In "the mean width and height", both have the aggregate."""
        order = list(dict.fromkeys(node for _, node in self.mentions))
        if self.sorts[at] != 'amount' or at not in order[1:]:
            return
        if self.lookup.words[self.first[at].start].connector in (
            'and',
            'comma',
        ):
            said = layout.aggregates_of(order[order.index(at) - 1])
            if said and COUNT not in said:
                scored = self._shown(at, layout.is_grouped, 'inherits')
                yield scored, layout.showing(at, *said)

    def _shown_as(self, at: int, is_grouped: bool, how: str) -> Scored:
        node, entry = self.nodes[at], self.first.get(at)
        what = 'value' if self.is_value[at] else 'entity'
        shape = 'root' if at == 0 else 'inner' if self.children[at] else 'leaf'
        if entry is None:
            return self.of(f'{how} unnamed root')
        word = self.lookup.words[entry.start]
        is_flag = self.is_flag(at)
        role = node.words[0][1] if node.words else 'unsaid'
        return self.of(
            feature(how, what, shape, 'grouped', is_grouped),
            feature(how, what, 'after', word.connector),
            feature(how, shape, node.status, role, node.link),
            feature(how, what, word.tag),
            is_grouped and feature(how, 'group after', word.connector),
            self.is_each(at) and f'{how} each {is_grouped}',
            how == 'hidden'
            and what == 'value'
            and at > 0
            and not (is_flag or node.link)
            and 'hidden value says nothing',
            is_flag and f'{how} flag {self.sorts[at]} {node.link}',
            is_superlative(entry, self.lookup.words) and f'{how} superlative',
            at=entry.start,
        )

    def _group(self, layout: Layout) -> Iterator[Option]:
        keys = [at for at, aggregate in layout.columns if not aggregate]
        if layout.is_grouped:
            yield from self._keys(keys, layout)
            return
        scored = self.of(
            f'columns {min(len(keys), 3)}',
            self.has_each and f'each with columns {min(len(keys), 2)}',
        )
        each = [at for at in keys if self.is_each(at)]
        ranked = [
            at for at in self.joinable if self.nodes[at].of_type(EXTREME)
        ]
        if not each or len(ranked) != 1:
            yield scored, layout
            return
        extreme = self.nodes[ranked[0]].of_type(EXTREME)[0]
        is_later = self.first[each[-1]].start > extreme.start
        yield scored.plus(self.of(f'best of all {is_later}')), layout
        yield (
            scored.plus(self.of(f'best of each {is_later}')),
            layout.showing(ranked[0])._replace(best=(each[-1], ranked[0])),
        )

    def _hidden(self, layout: Layout) -> Iterator[Option]:
        r"""Scores what the finished table does not show."""
        topic, shown = self.topic, {at for at, _ in layout.columns}
        shown |= {self.parse.owner(at) for at in shown if self.is_value[at]}
        is_hidden = bool(shown) and topic >= 0 and topic not in shown
        # Nothing lies in both Spain and Portugal, but something borders both.
        unions = (
            f'and as or to one {self.schema.is_to_one(node.step)}'
            for at, node in enumerate(self.nodes[1:], 1)
            for entry in node.of_type(NAME, VALUE)[1:]
            if at not in shown
            and self.lookup.words[entry.start].connector == 'and'
        )
        yield self.of(is_hidden and 'topic hidden', *unions), layout

    def _keys(self, keys: list[int], layout: Layout) -> Iterator[Option]:
        r"""Decides whether the shown values make the groups, or their owners,
        which may share a value."""
        scored = self.of(
            f'keys {min(len(keys), 3)} limit {bool(layout.limits)}',
            self.has_each and f'each with keys {min(len(keys), 2)}',
        )
        values = [at for at in keys if self.sorts[at] != 'entity']
        if any(map(layout.aggregates_of, keys)) or (
            layout.limits and not keys
        ):
            return
        if any(
            self.measures(at, layout.columns)
            for at in keys
            if at not in values
        ):
            return
        places = {
            (self.parse.owner(at), self.parse.value_step(at) // 2, bool(name))
            for at, name in layout.columns
            if self.is_value[at]
        }
        # No attribute is grouped by itself.
        if len({place[:2] for place in places}) < len(places):
            return
        if not values:
            yield scored, layout
            return
        attribute = self.schema.attribute_of(self.parse.value_step(values[0]))
        owner = self.parse.owner(values[0])
        is_unique = self.schema.attributes.is_key(
            attribute, self.nodes[owner].kinds
        )
        is_counted = self.measures(owner, layout.columns)
        cues = f'unique {is_unique} counted {is_counted}'
        named = f'owner {self.nodes[owner].status} each {self.is_each(owner)}'
        at = self.first[values[0]].start if values[0] in self.first else 0
        for how in ('value',) if is_counted else ('value', 'owner'):
            more = self.of(f'by {how} {cues}', f'by {how} {named}', at=at)
            yield scored.plus(more), layout._replace(by_owner=how == 'owner')
