r"""Turns a batch of queries into a few stages, each one batched call.

Unions are removed first: every query becomes its disjuncts, which share their
common parts. Nodes are then levelled so that all projections of one hop fall
into one stage, with the negations and conjunctions between hops in theirs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._compiled import compiled
from .._ragged import positions
from ._arrays import MAX_DISJUNCTS, MAX_OPERATORS, Operator, QueryArrays

# Levels per hop. Within a hop, negations take the odd levels and conjunctions
# the even ones, so that queries of different shapes share stages.
_HOP = 1024


class Stage(NamedTuple):
    op: Operator
    num_rows: int
    num_operands: int
    max_arity: int


class Plan(NamedTuple):
    r"""The stages' rows form one growing table, which operands index.

    ``data`` holds, stage by stage, the operands and then the ids (or a
    conjunction's offsets into its operands); last come the disjuncts' rows and
    queries. It is one tensor so that it reaches a device in one copy. The
    planned ``queries`` stay on the CPU.
    """

    stages: tuple[Stage, ...]
    num_queries: int
    num_disjuncts: int
    data: Tensor
    queries: QueryArrays

    def to(self, device: torch.device) -> 'Plan':
        return self._replace(data=self.data.to(device, non_blocking=True))

    def steps(self) -> Iterator[tuple[Stage, Tensor, Tensor]]:
        start = 0
        for stage in self.stages:
            middle = start + stage.num_operands
            end = middle + stage.num_rows + (stage.op == Operator.CONJUNCTION)
            yield stage, self.data[start:middle], self.data[middle:end]
            start = end

    @property
    def disjuncts(self) -> tuple[Tensor, Tensor]:
        r"""Each disjunct's row in the table, and the query it belongs to."""
        start = self.data.size(0) - 2 * self.num_disjuncts
        middle = start + self.num_disjuncts
        return self.data[start:middle], self.data[middle:]


def make_plan(queries: QueryArrays, multiple: int = 1) -> Plan:
    r"""Plans well-formed queries. Stages are padded with unused rows to a
    ``multiple``, so that similar batches get equal stages."""
    sizes = _count(*queries)
    if sizes[0] < 0:
        raise ValueError(
            f"The query's disjunctive normal form is too large: the limit is "
            f'{MAX_DISJUNCTS} disjuncts'
        )
    level, arg, ptr, operand, root, owner = _expand(*queries, *sizes)

    order = np.argsort(level, kind='stable')
    starts = np.flatnonzero(np.diff(level[order], prepend=-2))
    row_of = np.empty(len(level), np.int64)
    stages, parts, num_rows = [], [], 0
    for nodes in np.split(order, starts)[1:]:
        op = _operator_at(int(level[nodes[0]]))
        index, group_ptr = positions(ptr, nodes)
        operands = _pad(row_of[operand[index]], multiple)
        size = -(-len(nodes) // multiple) * multiple
        if op == Operator.CONJUNCTION:
            ids = np.full(size + 1, group_ptr[-1])
            ids[: len(group_ptr)] = group_ptr
        else:
            ids = _pad(arg[nodes], multiple)
        row_of[nodes] = np.arange(num_rows, num_rows + len(nodes))
        num_rows += size
        arity = int(np.diff(group_ptr).max())
        stages.append(Stage(op, size, len(operands), arity))
        parts += [operands, ids]
    data = torch.from_numpy(np.concatenate([*parts, row_of[root], owner]))
    return Plan(tuple(stages), queries.size, len(root), data, queries)


def _operator_at(level: int) -> Operator:
    if level < 0:
        return Operator.EVERYTHING
    if level % _HOP == 0:
        return Operator.PROJECTION if level > 0 else Operator.ANCHOR
    return Operator.NEGATION if level % 2 else Operator.CONJUNCTION


def _pad(values: np.ndarray, multiple: int) -> np.ndarray:
    padding = np.zeros(-len(values) % multiple, np.int64)
    return np.concatenate([values, padding])


@compiled(nogil=True)
def _count(
    op: np.ndarray, arg: np.ndarray, ptr: np.ndarray
) -> tuple[int, int, int]:
    r"""Returns the numbers of nodes, operands and disjuncts in the normal
    forms, or -1 if one is past the limit."""
    stack = np.empty(MAX_OPERATORS, np.int64)
    nodes = operands = disjuncts = 0
    for query in range(len(ptr) - 1):
        top = 0
        for i in range(ptr[query], ptr[query + 1]):
            if op[i] == Operator.ANCHOR or op[i] == Operator.EVERYTHING:
                count, nodes = 1, nodes + 1
            elif op[i] == Operator.PROJECTION:
                top -= 1
                count = stack[top]
                nodes, operands = nodes + count, operands + count
            elif op[i] == Operator.NEGATION:
                top -= 1
                count, joined = 1, stack[top] > 1
                nodes += stack[top] + joined
                operands += stack[top] * (1 + joined)
            else:
                top -= arg[i]
                is_union, count = op[i] == Operator.DISJUNCTION, stack[top]
                for other in stack[top + 1 : top + arg[i]]:
                    count = count + other if is_union else count * other
                    if count > MAX_DISJUNCTS:
                        return -1, -1, -1
                if not is_union:
                    nodes, operands = nodes + count, operands + count * arg[i]
            stack[top] = count
            top += 1
        disjuncts += stack[0]
    return nodes, operands, disjuncts


@compiled(nogil=True)
def _emit(
    graph: tuple[np.ndarray, ...],
    node: int,
    op: int,
    value: int,
    operands: np.ndarray,
) -> None:
    level, arg, ptr, operand = graph
    below = 0
    for i in range(len(operands)):
        operand[ptr[node] + i] = operands[i]
        below = max(below, level[operands[i]])
    ptr[node + 1], arg[node] = ptr[node] + len(operands), value
    if op == Operator.EVERYTHING:
        level[node] = -1
    elif op == Operator.ANCHOR:
        level[node] = 0
    elif op == Operator.PROJECTION:
        level[node] = (below // _HOP + 1) * _HOP
    elif op == Operator.NEGATION:
        level[node] = below + 1 + below % 2
    else:
        level[node] = below + 2 - below % 2


@compiled(nogil=True)
def _expand(
    op: np.ndarray,
    arg: np.ndarray,
    ptr: np.ndarray,
    num_nodes: int,
    num_operands: int,
    num_disjuncts: int,
) -> tuple[np.ndarray, ...]:
    r"""Builds the normal forms. Stack entry ``j`` is the disjuncts
    ``pending[starts[j]:starts[j + 1]]``."""
    graph = (
        np.empty(num_nodes, np.int64),
        np.empty(num_nodes, np.int64),
        np.zeros(num_nodes + 1, np.int64),
        np.empty(num_operands, np.int64),
    )
    root = np.empty(num_disjuncts, np.int64)
    owner = np.empty(num_disjuncts, np.int64)
    pending = np.empty(num_nodes, np.int64)
    starts = np.zeros(MAX_OPERATORS + 1, np.int64)
    chosen = np.empty(MAX_OPERATORS, np.int64)
    node = done = np.int64(0)
    for query in range(len(ptr) - 1):
        top = 0
        for i in range(ptr[query], ptr[query + 1]):
            end, first_new = starts[top], node
            if op[i] == Operator.DISJUNCTION:
                top -= arg[i] - 1
                starts[top] = end
                continue
            if op[i] == Operator.ANCHOR or op[i] == Operator.EVERYTHING:
                _emit(graph, node, op[i], arg[i], pending[:0])
                node += 1
            elif op[i] == Operator.CONJUNCTION:
                top -= arg[i]
                count = 1
                for j in range(top, top + arg[i]):
                    count *= starts[j + 1] - starts[j]
                for combination in range(count):
                    rest = combination
                    for j in range(top + arg[i] - 1, top - 1, -1):
                        size = starts[j + 1] - starts[j]
                        chosen[j] = pending[starts[j] + rest % size]
                        rest //= size
                    operands = chosen[top : top + arg[i]]
                    _emit(graph, node, op[i], arg[i], operands)
                    node += 1
            else:
                top -= 1
                for j in range(starts[top], end):
                    _emit(graph, node, op[i], arg[i], pending[j : j + 1])
                    pending[j] = node
                    node += 1
                if op[i] == Operator.NEGATION and node - first_new > 1:
                    conjunction = np.int64(Operator.CONJUNCTION.value)
                    operands = pending[starts[top] : end]
                    _emit(graph, node, conjunction, arg[i], operands)
                    first_new, node = node, node + 1
            for new in range(first_new, node):
                pending[starts[top] + new - first_new] = new
            starts[top + 1] = starts[top] + node - first_new
            top += 1
        for j in range(starts[1]):
            root[done], owner[done] = pending[j], query
            done += 1
    return graph[0], graph[1], graph[2], graph[3], root, owner
