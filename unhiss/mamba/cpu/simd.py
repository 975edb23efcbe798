"""A vector of floats for Numba, in LLVM's generic vector form, which compiles for any processor.

Nothing here checks bounds, and vectors lie along an array's last axis, which must be dense.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Vector = Any

# The scan keeps LANES vectors in registers: 16 of AVX-512's 32, or 8 where registers are narrower.
LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8

# Numba's annotations count the typing context, which callers do not pass.
intrinsic: Callable[[Any], Any] = extending.intrinsic

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)

# Helpers allocate nothing, so they can skip Numba's reference counting.
_INNER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_UNCOUNTED: dict[str, Any] = _INNER | {"_nrt": False}
helper = njit(**_UNCOUNTED)
inlined = njit(forceinline=True, **_UNCOUNTED)
# Without reference counts a function may not return a view, so these are pasted into their callers.
viewing = njit(inline="always")
allocating = njit(**_INNER)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2))
    # The column's stride is taken as known, or neighbouring columns would each need a register.
    start = cgutils.get_item_pointer(context, builder, kind, array, [row, row.type(0)], wraparound=False)
    return builder.gep(start, [column], inbounds=True)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return _vector(value), lambda context, builder, _, given: _as_vector(context, builder, given[0], value)


@intrinsic
def spread(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.load(_address(context, builder, signature, arguments))
        return _as_vector(context, builder, element, types.float32)

    return _vector(array, row, column), emit


@intrinsic
def spread_strided(_: Any, array: Any, row: Any, column: Any) -> Any:
    """The same from an array with any strides."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = context.make_array(array)(context, builder, arguments[0])
        address = cgutils.get_item_pointer(context, builder, array, parts, arguments[1:], wraparound=False)
        return _as_vector(context, builder, builder.load(address), types.float32)

    return _vector(array, types.intp, types.intp), emit


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return _vector(array, row, column), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return types.void(array, row, column, _vector), emit


@intrinsic
def registers(_: Any) -> Any:
    """Room for LANES vectors. LLVM keeps them in registers when every loop over them has a fixed count."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, LANES))
        return builder.bitcast(room, _FLOATS.as_pointer())

    return types.CPointer(_vector)(), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [_FLOAT, _FLOATS])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [_FLOAT(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_vector), emit


@intrinsic
def _low_bits_as_exponent(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(
            builder.shl(builder.bitcast(arguments[0], _INTS), _INTS([23] * LANES)), _FLOATS
        )

    return _vector(_vector), emit


@intrinsic
def _bits_as_number(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(builder.bitcast(arguments[0], _INTS), _FLOATS)

    return _vector(_vector), emit


@intrinsic
def swap_neighbours(_: Any, value: Any) -> Any:
    """Exchanges the real and imaginary parts of complex numbers."""
    order = _INTS([lane ^ 1 for lane in range(LANES)])
    return _vector(_vector), lambda _, builder, __, given: builder.shuffle_vector(given[0], given[0], order)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(root, arguments)

    return _vector(_vector), emit


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two vectors, either of which may be a plain number."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return instruction(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return _vector(left, right), emit

    return operation


def _define_arithmetic(name: str, *symbols: Any) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",)))

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants both signatures the same
        return (lambda left, right: operation(left, right)) if _vector in (left, right) else None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv)

# A NaN on the left comes through both.
at_least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
at_most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
is_above = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _FLOATS))


@inlined
def add_to(array: Floats, row: int, column: int, value: Vector) -> None:
    store(array, row, column, load(array, row, column) + value)


# Adding this rounds to an integer, and leaves it in the low bits with a float's exponent bias.
_ROUNDER = 1.5 * 2**23 + 127


@inlined
def exp(x: Vector) -> Vector:
    """Within 2e-7. The argument is held to ±40, so that products stay clear of slow denormal numbers."""
    x = at_most(at_least(x, -40.0), 40.0)
    rounded = x * 1.4426950408889634 + _ROUNDER
    r = x - (rounded - _ROUNDER) * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _low_bits_as_exponent(rounded)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@inlined
def _log_of_ratio(s: Vector) -> Vector:
    """log((1 + s) / (1 - s)), for s within ±1/3."""
    q = s * s
    return 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q * (1 / 13)))))))


@inlined
def log(x: Vector) -> Vector:
    """For a positive x. Read as an integer, a float is close to its own scaled logarithm."""
    rounded = (_bits_as_number(x) * 2.0**-23 - 127) + _ROUNDER
    power = _low_bits_as_exponent(rounded)
    return (rounded - _ROUNDER) * 0.6931471805599453 + _log_of_ratio((x - power) / (x + power))


@inlined
def softplus(x: Vector) -> Vector:
    small = exp(at_most(x, 0 - x))
    return at_least(x, 0.0) + _log_of_ratio(small / (2 + small))


@allocating
def aligned_zeros(rows: int, columns: int) -> Floats:
    """Starts on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.intp(room.ctypes.data) % 64) // 4
    return room[skip : skip + rows * columns].reshape(rows, columns)
