"""Eight numbers in a vector register, for compiled code: numba does not vectorise a walk through a tree.

numba's cache watches only the file of a compiled function, so change `search.py` with any change here.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_MASK = ir.IntType(WIDTH)
_instruction: Callable[[Any], Any] = intrinsic  # callers give no first argument, which numba fills in


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, *, holds: Any = _VECTOR) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [at]), holds.as_pointer())


@_instruction
def load(_: Any, array: Any, at: Any) -> Any:
    """From a contiguous array of doubles, at a place in its flattened form."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return _LANES(array, types.intp), emit


@_instruction
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=8)

    return types.void(array, types.intp, _LANES), emit


@_instruction
def spread(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, arguments[0])

    return _LANES(types.float64), emit


@_instruction
def load_one(_: Any, array: Any, at: Any) -> Any:
    """`spread` of one number of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, *arguments, holds=_VECTOR.element)
        return _in_every_lane(builder, builder.load(address))

    return _LANES(array, types.intp), emit


@_instruction
def counted(_: Any, count: Any, distance: Any, radius: Any) -> Any:
    """The count, with 1 added where the distance is below the radius."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        more = builder.fadd(arguments[0], _VECTOR(1.0))
        return builder.select(_below(builder, *arguments[1:]), more, arguments[0])

    return _LANES(_LANES, _LANES, _LANES), emit


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _of_two(instructions: Callable[[Any, Any, Any], Any], result: Any = _LANES) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return result(_LANES, _LANES), lambda _, builder, __, arguments: instructions(builder, *arguments)

    return _instruction(typed)


def _gap(builder: Any, a: Any, b: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    absolute = get_or_insert_function(builder.module, kind, f"llvm.fabs.v{WIDTH}f64")
    return builder.call(absolute, [builder.fsub(a, b)])


def _below(builder: Any, a: Any, b: Any) -> Any:
    return builder.fcmp_ordered("<", a, b)


def _any_below(builder: Any, a: Any, b: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(_below(builder, a, b), _MASK), _MASK(0))


minus = _of_two(lambda builder, a, b: builder.fsub(a, b))
gap = _of_two(_gap)
lesser = _of_two(lambda builder, a, b: builder.select(_below(builder, a, b), a, b))
greater = _of_two(lambda builder, a, b: builder.select(_below(builder, b, a), a, b))
any_below = _of_two(_any_below, types.boolean)
