r"""The benchmarks' nested tuples, and the names of query shapes."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, repeat
from typing import Any

import numpy as np

from ._arrays import Operator, QueryArrays, arity, check_depth, check_size

Shape = tuple[Any, ...]

_P, _PP, _PN = ('e', ('r',)), ('e', ('r', 'r')), ('e', ('r', 'n'))
SHAPES: dict[str, Shape] = {
    '1p': _P,
    '2p': _PP,
    '3p': ('e', ('r', 'r', 'r')),
    '2i': (_P, _P),
    '3i': (_P, _P, _P),
    'ip': ((_P, _P), ('r',)),
    'pi': (_PP, _P),
    '2u': (_P, _P, ('u',)),
    'up': ((_P, _P, ('u',)), ('r',)),
    '2in': (_P, _PN),
    '3in': (_P, _P, _PN),
    'inp': ((_P, _PN), ('r',)),
    'pin': (_PP, _PN),
    'pni': (('e', ('r', 'r', 'n')), _P),
    '2u-DM': ((_PN, _PN), ('n',)),
    'up-DM': ((_PN, _PN), ('n', 'r')),
}
PATH_SHAPES = ('1p', '2p', '3p')
POSITIVE_SHAPES = (*PATH_SHAPES, '2i', '3i', 'ip', 'pi', '2u', 'up')
NEGATION_SHAPES = ('2in', '3in', 'inp', 'pin', 'pni')
# Gregucci et al. add these two to the benchmarks' shapes.
LARGE_SHAPES = ('4p', '4i')
DE_MORGAN_SHAPES = {'2u-DM': '2u', 'up-DM': 'up'}

_MARKS = {'n': -2, 'u': -1}
_WORDS = ('e', 'p', 'not', 'and', 'or', 'all', 'a', 'low', 'high', *'<=>')


def template(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns a shape's operators and arguments, with zero for each id."""
    op, arg = np.array(_nodes(shape, depth=0), dtype=np.int64).T.copy()
    return op, arg


def from_tuples(shape: Shape, queries: Sequence[Any]) -> QueryArrays:
    r"""Reads queries of one shape."""
    op, arg = template(shape)
    args = np.tile(arg, (len(queries), 1))
    if len(queries) > 0:
        columns = list(_columns(shape, queries))
        args[:, op <= Operator.PROJECTION] = np.stack(columns, axis=1)
    return QueryArrays.alike(op, args)


def to_tuples(shape: Shape, queries: QueryArrays) -> list[Any]:
    r"""The inverse of :func:`from_tuples`."""
    ids = queries.arg[queries.op <= Operator.PROJECTION]
    if queries.size == 0:
        return []
    columns = iter(ids.reshape(queries.size, -1).T.tolist())

    def build(part: Any) -> Any:
        if isinstance(part, tuple):
            return zip(*[build(child) for child in part], strict=True)
        if part in _MARKS:
            return repeat(_MARKS[part], queries.size)
        return next(columns)

    return list(build(shape))


def shape_of(query: Any) -> Shape:
    r"""Returns the shape that a nested tuple of ids is written in."""
    visits = count()  # Tuples can share parts, and so be exponentially large.

    def visit(part: Any, depth: int) -> Shape:
        check_depth(depth)
        check_size(next(visits))
        if not isinstance(part, tuple) or len(part) < 2:
            raise _malformed(part)
        *operands, last = part
        if last == (_MARKS['u'],):
            return (*(visit(child, depth + 1) for child in operands), ('u',))
        if not _is_chain(last):
            return tuple(visit(child, depth + 1) for child in part)
        if len(operands) != 1:
            raise _malformed(part)
        steps = tuple('n' if step == _MARKS['n'] else 'r' for step in last)
        (source,) = operands
        is_anchor = not isinstance(source, tuple)
        return 'e' if is_anchor else visit(source, depth + 1), steps

    return visit(query, 0)


def shape_names(queries: QueryArrays) -> np.ndarray:
    r"""Returns the name of each query's shape, whatever the order of its
    branches, or else its notation."""
    names = np.empty(queries.size, dtype=object)
    for rows in same_layouts(queries):
        op, arg, _ = queries.take(rows[:1])
        names[rows] = _name(op, arg)
    return names


def same_layouts(queries: QueryArrays) -> list[np.ndarray]:
    r"""Groups the rows whose queries have the same operators in the same
    order. The groups follow their first rows."""
    # An operator and its number of operands fit one code.
    codes = (queries.op + len(Operator) * queries.arities).astype(np.int16)
    sizes = np.diff(queries.ptr)
    groups = []
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        table = codes[queries.ptr[rows, None] + np.arange(size)]
        keys = table.view(f'V{table.itemsize * size}').ravel()
        _, kind, counts = np.unique(
            keys, return_inverse=True, return_counts=True
        )
        in_order = rows[np.argsort(kind, kind='stable')]
        groups += np.split(in_order, counts.cumsum()[:-1])
    return sorted(groups, key=lambda group: group[0])


def notation(
    op: np.ndarray, arg: np.ndarray, with_ids: bool, sort: bool = False
) -> str:
    r"""Writes a query as nested calls, such as ``and(p(e), not(p(e)))``. With
    ``sort``, the order of the branches makes no difference."""
    stack: list[str] = []
    for operator, value in zip(op.tolist(), arg.tolist(), strict=True):
        word, count = _WORDS[operator], arity(operator, value)
        if with_ids and operator >= Operator.LESS:
            word += f'{np.int64(value).view(np.float64):.15g}'
        elif with_ids and value >= 0 and word not in _WORDS[2:6]:
            word += str(value)
        if count == 0:
            stack.append(word)
            continue
        operands = stack[-count:]
        if sort and word in ('and', 'or'):
            operands.sort(key=lambda s: (s.startswith('not'), -len(s), s))
        stack[-count:] = [f'{word}({", ".join(operands)})']
    return stack[0]


def named_template(name: str) -> tuple[np.ndarray, np.ndarray]:
    r"""Like :func:`template`, for a name that :func:`shape_names` gives."""
    if name in SHAPES:
        return template(SHAPES[name])
    if family := re.fullmatch(r'([2-9]|[1-9][0-9])([piu])', name):
        size = int(family[1])
        paths = (_P,) * size
        shapes = {'p': ('e', ('r',) * size), 'i': paths, 'u': (*paths, ('u',))}
        return template(shapes[family[2]])

    nodes, calls = [], []  # Each open call's operator and operands so far.
    for word in re.findall(r'\b(?:e|p|not|and|or)\b|[,)]', name):
        if word == 'e':
            nodes.append([Operator.ANCHOR.value, 0])
        elif word in _WORDS:
            calls.append([_WORDS.index(word), int(word != 'p')])
        elif calls and word == ',':
            calls[-1][1] += 1
        elif calls:
            nodes.append(calls.pop())
    op, arg = np.array(nodes, np.int64).reshape(-1, 2).T.copy()
    with suppress(ValueError):
        QueryArrays.alike(op, arg[None]).parents()
        if notation(op, arg, False).replace(' ', '') == name.replace(' ', ''):
            return op, arg
    raise ValueError(
        f'{name!r} is not a shape of anchors, hops and logic. Give a name '
        f"such as '2in' or '4p', or a notation such as 'p(and(p(e), p(e)))'"
    )


def named_shape(name: str) -> Shape:
    r"""The benchmarks' nested tuple for a name that :func:`named_template`
    takes."""
    stack: list[Any] = []
    for op, arg in zip(*named_template(name), strict=True):
        if op == Operator.ANCHOR:
            stack.append('e')
        elif op in (Operator.PROJECTION, Operator.NEGATION):
            source, step = (
                stack.pop(),
                'r' if op == Operator.PROJECTION else 'n',
            )
            if (
                source != 'e'
                and source[-1] != ('u',)
                and _is_chain(source[-1])
            ):
                stack.append((source[0], (*source[1], step)))
            else:
                stack.append((source, (step,)))
        else:
            mark = [('u',)] if op == Operator.DISJUNCTION else []
            stack[-arg:] = [(*stack[-arg:], *mark)]
    try:
        template(stack[0])
    except ValueError:
        raise ValueError(
            f"The benchmarks' files cannot hold the shape {name!r}: every "
            f'anchor needs a hop'
        ) from None
    return stack[0]


def have_shape(names: np.ndarray, shape: str) -> np.ndarray:
    r"""Marks the results of :func:`shape_names` that stand for a shape, with
    its branches in any order."""

    def unordered(name: str) -> str:
        with suppress(ValueError):
            return notation(*named_template(name), with_ids=False, sort=True)
        return name

    same = [
        other for other in set(names) if unordered(other) == unordered(shape)
    ]
    return np.isin(names, np.array(same, object))


def _name(op: np.ndarray, arg: np.ndarray) -> str:
    text = notation(op, arg, with_ids=False, sort=True)
    hops = int((op == Operator.PROJECTION).sum())
    branches = ', '.join(['p(e)'] * hops)
    families = {
        'p(' * hops + 'e' + ')' * hops: f'{hops}p',
        f'and({branches})': f'{hops}i',
        f'or({branches})': f'{hops}u',
    }
    known = _NAMES.get(text) or families.get(text)
    return known or notation(op, arg, with_ids=False)


def _is_chain(part: Any) -> bool:
    return isinstance(part, tuple) and not any(
        isinstance(step, tuple) for step in part
    )


def _malformed(part: Any) -> ValueError:
    return ValueError(f'Malformed query: cannot read {reprlib.repr(part)}')


def _nodes(shape: Any, depth: int) -> list[tuple[int, int]]:
    check_depth(depth)
    if not isinstance(shape, tuple) or len(shape) < 2:
        raise _malformed(shape)
    *operands, last = shape
    tail: list[tuple[int, int]]
    if last == ('u',) and len(operands) > 1:
        tail = [(Operator.DISJUNCTION, len(operands))]
    elif not _is_chain(last):
        operands, tail = list(shape), [(Operator.CONJUNCTION, len(shape))]
    elif len(operands) == 1 and last and set(last) <= {'r', 'n'}:
        steps = {'r': (Operator.PROJECTION, 0), 'n': (Operator.NEGATION, 1)}
        tail = [steps[step] for step in last]
        if operands == ['e']:
            operands, tail = [], [(Operator.ANCHOR, 0), *tail]
    else:
        raise _malformed(shape)
    nodes: list[tuple[int, int]] = []
    for operand in operands:
        nodes += _nodes(operand, depth + 1)
        check_size(len(nodes))
    return nodes + tail


def _columns(shape: Any, parts: Sequence[Any]) -> Iterator[np.ndarray]:
    r"""Yields the ids at each ``'e'`` and ``'r'``, for all queries at once."""
    for part in parts:
        if isinstance(shape, tuple):
            fits = isinstance(part, tuple) and len(part) == len(shape)
        else:
            fits = isinstance(part, int | np.integer) and bool(
                part == _MARKS[shape] if shape in _MARKS else 0 <= part < 2**62
            )
        if not fits:
            raise _malformed(part)
    if isinstance(shape, tuple):
        for place, child in enumerate(shape):
            yield from _columns(child, [part[place] for part in parts])
    elif shape not in _MARKS:
        yield np.array(parts, dtype=np.int64)


_NAMES = {
    notation(*template(shape), with_ids=False, sort=True): name
    for name, shape in SHAPES.items()
}
