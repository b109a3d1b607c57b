r"""Sixteen floats as one value in a numba kernel.

The compiler's own vector loops cannot keep a row of sums in registers while an
outer loop runs. It splits these values to suit narrower registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
)

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)
_FIRST_LANE = ir.VectorType(_INT, WIDTH)(None)

# What Python sees of a value that exists only in compiled code.
Lanes = Any
# For a kernel's helpers, whose lanes must stay in registers.
inlined = register_jitable(forceinline=True, _nrt=False)


class _LanesType(types.Type):
    pass


_LANES = _LanesType('Lanes')
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR)
)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    r"""A number in every lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        number = context.cast(builder, args[0], value, types.float32)
        empty = _VECTOR(ir.Undefined)
        first = builder.insert_element(empty, number, _INT(0))
        return builder.shuffle_vector(first, empty, _FIRST_LANE)

    return _LANES(value), generate


@intrinsic
def load(_: Any, rows: Any, number: Any) -> Any:
    r"""A row of a contiguous table that has a column for each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, rows, args), align=4)

    return _LANES(rows, types.intp), generate


@intrinsic
def store(_: Any, rows: Any, number: Any, lanes: Any) -> Any:
    r"""Writes what :func:`load` reads."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, rows, args), align=4)
        return context.get_dummy_value()

    return types.void(rows, types.intp, _LANES), generate


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    r"""Chooses lane by lane. NaN is not less, and nothing is less than it."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered('<', *args[:2]), *args[2:])

    return _LANES(*[_LANES] * 4), generate


@intrinsic
def plus_product(_: Any, start: Any, a: Any, b: Any) -> Any:
    r"""``start + a * b``, in one instruction where there is one. Nothing else
    is fused, so a cached kernel rounds as a fresh one does."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call(builder, 'fmuladd', (*args[1:], args[0]))

    return _LANES(*[_LANES] * 3), generate


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    r"""Gives lanes one of Python's own functions."""
    kinds = (_LANES,) * arity

    @infer_global(function)
    class Typing(ConcreteTemplate):
        cases = (_LANES(*kinds),)

    @lower_builtin(function, *kinds)
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return emit(builder, *args)


def _address(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    data = context.make_array(kind)(context, builder, args[0]).data
    first = builder.gep(data, [builder.mul(args[1], args[1].type(WIDTH))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _call(builder: Any, name: str, operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    name = f'llvm.{name}.v{WIDTH}f32'
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, operands)


_define(operator.add, 2, ir.IRBuilder.fadd)
_define(operator.sub, 2, ir.IRBuilder.fsub)
_define(abs, 1, lambda builder, x: _call(builder, 'fabs', [x]))
