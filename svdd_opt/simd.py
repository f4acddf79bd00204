"""`Lanes`, a numba type for a short vector of doubles that lives in registers, and the jit decorators.

The hot loops need a product, an exponential and a sum fused in registers, and an argmax. LLVM's automatic
vectoriser does neither, so they are written on this type. Every operation acts on each lane alone, hence a row's
result does not depend on its neighbours or on `WIDTH`. A number beside a `Lanes` value is spread over all lanes.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

# Several machine registers a value, so that the arithmetic units always have independent work.
_FEATURES = numba.config.CPU_FEATURES  # of the processor that numba compiles for; None means this one
WIDTH = 32 if "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES) else 8
DOT_PERIOD = 32  # a dot product keeps this many partial sums, so that its bits do not depend on WIDTH
GOLDEN_RATIO = 0.6180339887498949  # its multiples, modulo 1, spread evenly and fall in with no cycle
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_LANE_INDEX = ir.IntType(32)

Lanes = Any  # annotation for values of the type below, which exist only inside compiled code

inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def brief(function: Callable[..., Any]) -> Any:
    """As `compiled`, for a few microseconds of work: getting the GIL back would take longer."""
    return compiled(function, nogil=False)


def compiled(function: Callable[..., Any], nogil: bool = True) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba's cache watches only the function's own file. The name makes it watch the inlined files and WIDTH.
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("simd.py", "kernels.py"))
    function.__qualname__ += f"_{hashlib.sha256(sources).hexdigest()[:8]}_{WIDTH}"
    dispatcher = numba.njit(nogil=nogil, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither the package's folder nor the user's cache folder is writable
        return dispatcher
    return dispatcher


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), number, _LANE_INDEX(0))
            value = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_LANE_INDEX, WIDTH), None))
        vectors.append(value)
    return vectors


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *_spread(context, builder, signature, values))


def _llvm(name: str, returns: Any = _VECTOR) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(returns, [_VECTOR] * len(vectors))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), vectors)

    return emit


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *kinds)(_lowering(lambda builder, a, b: getattr(builder, instruction)(a, b)))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _place(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The address of an array's element, and the vector type stored there."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [values[1]]), stored.as_pointer()), stored


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + WIDTH]` of a C-ordered float64 or float32 array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, stored = _place(context, builder, signature, values)
        return builder.fpext(builder.load(address, align=4, typ=stored), _VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic
def gather(_: Any, array: Any, start: Any, places: Any) -> Any:
    """`array.flat[start + places]` of a C-ordered float64 array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        offsets, vector = builder.fptosi(values[2], _BITS), ir.Constant(_VECTOR, ir.Undefined)
        for lane in map(_LANE_INDEX, range(WIDTH)):
            value = builder.load(builder.gep(data, [builder.extract_element(offsets, lane)]))
            vector = builder.insert_element(vector, value, lane)
        return vector

    return _LANES(array, types.intp, places), emit


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """`array.flat[start : start + WIDTH] = value`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, stored = _place(context, builder, signature, values)
        builder.store(builder.fptrunc(values[2], stored), address, align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def transpose(_: Any, matrix: Any, top: Any, left: Any) -> Any:
    """Copy the 8 x 8 values from `matrix[top, left]` on across the diagonal. Past the end, the last row repeats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, top, left = context.make_array(matrix)(context, builder, values[0]), values[1], values[2]
        height, stride = cgutils.unpack_tuple(builder, array.shape)
        last, line = builder.sub(height, top.type(1)), ir.VectorType(context.get_data_type(matrix.dtype), 8)

        def address(first_row: Any, step: int, column: Any) -> Any:
            row = builder.add(first_row, top.type(step))
            row = builder.select(builder.icmp_signed("<", row, last), row, last)
            place = builder.add(builder.mul(row, stride), column)
            return builder.bitcast(builder.gep(array.data, [place]), line.as_pointer())

        lines = [builder.load(address(top, step, left), align=4, typ=line) for step in range(8)]
        for bit in (1, 2, 4):  # swap that bit of the row's number with that of the column's
            masks = [[lane & ~bit | row & bit | 8 * bool(lane & bit) for lane in range(8)] for row in range(8)]
            lines = [
                builder.shuffle_vector(lines[row & ~bit], lines[row | bit], ir.VectorType(_LANE_INDEX, 8)(mask))
                for row, mask in enumerate(masks)
            ]
        for step, vector in enumerate(lines):
            builder.store(vector, address(left, step, top), align=4)

    return types.void(matrix, types.intp, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Ask for the cache lines of `array.flat[start : start + WIDTH]`, which need not exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_place(context, builder, signature, values)[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_LANE_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for byte in range(0, WIDTH * array.dtype.bitwidth // 8, 64):
            builder.call(function, [builder.gep(address, [_LANE_INDEX(byte)]), *map(_LANE_INDEX, (0, 3, 1))])

    return types.void(array, types.intp), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    return _LANES(number), _lowering(lambda builder, vector: vector)


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _LANES(), _lowering(lambda builder: ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)]))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _LANES(a, b, c), _lowering(_llvm("fmuladd"))


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _LANES(a), _lowering(_llvm("sqrt"))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _LANES(a), _lowering(_llvm("fabs"))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, else `otherwise`."""
    emit = _lowering(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered("<", a, b), yes, no))
    return _LANES(a, b, then, otherwise), emit


def _partners(builder: Any, vector: Any, shift: int) -> Any:
    lanes = ir.Constant(ir.VectorType(_LANE_INDEX, WIDTH), [lane ^ shift for lane in range(WIDTH)])
    return builder.shuffle_vector(vector, vector, lanes)


@intrinsic
def _add_lanes(_: Any, total: Any, a: Any) -> Any:
    """`total` plus all lanes, in an order that every `WIDTH` shares: eight at a time."""

    def emit(builder: Any, total: Any, vector: Any) -> Any:
        for shift in (4, 2, 1):
            vector = builder.fadd(vector, _partners(builder, vector, shift))
        total = builder.extract_element(total, _LANE_INDEX(0))
        for lane in range(0, WIDTH, 8):
            total = builder.fadd(total, builder.extract_element(vector, _LANE_INDEX(lane)))
        return total

    return types.float64(total, a), _lowering(emit)


@inlined
def dot(a: np.ndarray, offset: int, b: np.ndarray, start: int, stop: int) -> float:
    """The sum of a.flat[offset + i] b[i] from `start`, a multiple of `DOT_PERIOD`, to `stop` in whole lanes."""
    total = 0.0
    for first in range(start, start + DOT_PERIOD, WIDTH):
        part = spread(0.0)
        for place in range(first, stop, DOT_PERIOD):
            part = fma(load(a, offset + place), load(b, place), part)
        total = _add_lanes(total, part)
    return total


@intrinsic
def smallest(_: Any, a: Any) -> Any:
    """The least lane, as a number. No lane may be NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        for shift in (2**power for power in range(int(math.log2(WIDTH)))):
            other = _partners(builder, vector, shift)
            vector = builder.select(builder.fcmp_ordered("<", vector, other), vector, other)
        return builder.extract_element(vector, _LANE_INDEX(0))

    return types.float64(a), _lowering(emit)


@intrinsic
def _add_to_exponent(_: Any, value: Any, low_bits: Any) -> Any:
    def emit(builder: Any, value: Any, low_bits: Any) -> Any:
        exponent = builder.shl(builder.bitcast(low_bits, _BITS), ir.Constant(_BITS, [52] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(value, _BITS), exponent), _VECTOR)

    return _LANES(value, low_bits), _lowering(emit)


_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the lowest bits
_LN2 = math.log(2)
_LN2_REST = 2.3190468138462996e-17  # ln 2 minus its nearest double
_LEAST_LOG = -600.0  # smaller values become zero, so that no slow subnormal number follows
_TAYLOR = np.array([1 / math.factorial(power) for power in range(12, 0, -1)])


@inlined
def _series(factors: np.ndarray, x: Lanes) -> Lanes:
    """1 + x p(x), for an even number of p's factors, highest power first."""
    square, even, odd = x * x, spread(factors[0]), spread(factors[1])
    for term in range(2, len(factors), 2):  # two short chains wait less on each other than one long chain
        even, odd = fma(even, square, factors[term]), fma(odd, square, factors[term + 1])
    return fma(fma(even, x, odd), x, 1.0)


@inlined
def exp(x: Lanes) -> Lanes:
    """exp(x) for x <= 0, to two units in the last place."""
    rounded = fma(x, 1 / _LN2, _ROUNDER)
    power = rounded - _ROUNDER
    rest = fma(power, -_LN2_REST, fma(power, -_LN2, x))
    return if_less(x, _LEAST_LOG, 0.0, _add_to_exponent(_series(_TAYLOR, rest), rounded))


# (2^r - 1) / r for r from -1/2 to 1/2, highest power first: the polynomial that gives 2^r the least relative error.
_MINIMAX = np.array([
    7.038167913557197e-09, 1.0208330714074678e-07, 1.3215653714516628e-06, 1.5252659390658236e-05,
    0.00015403529993904123, 0.0013333558225858092, 0.009618129107983486, 0.055504108664481494,
    0.240226506959091, 0.6931471805599492,
])  # fmt: skip


@inlined
def decay(x: Lanes, rate: float) -> Lanes:
    """`exp(-rate * x)` in three quarters of the time: to four units in the last place, for a rate rounded once more."""
    halvings = -rate / _LN2
    rounded = fma(x, halvings, _ROUNDER)
    rest = fma(x, halvings, _ROUNDER - rounded)
    return if_less(rounded, _ROUNDER + _LEAST_LOG / _LN2, 0.0, _add_to_exponent(_series(_MINIMAX, rest), rounded))


@inlined
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return if_less(b, a, a, b)


@inlined
def ranked(keys: np.ndarray, size: int, rank: int) -> float:
    """The key of that rank, counted from 0, among the first `size`, which it overwrites; infinity past the last.

    Quickselect, in which no branch depends on a single key.
    """
    pivot, turn = np.inf, 0.0
    while rank < size:
        turn = (turn + GOLDEN_RATIO) % 1  # no usual order of the keys makes all these pivots poor
        pivot, below, above = keys[int(turn * size)], 0, 0
        for place in range(size):
            below, above = below + (keys[place] < pivot), above + (keys[place] > pivot)
        if below <= rank < size - above:
            break
        side, kept = 1.0 if rank < below else -1.0, 0
        for place in range(size):
            key = keys[np.uintp(kept)] = keys[place]
            kept += side * key < side * pivot
        rank, size = rank if rank < below else rank - (size - above), kept
    return pivot


@brief
def line_offset(array: np.ndarray) -> int:
    """The bytes from the array's start to that of a cache line."""
    return int(-np.int64(array.ctypes.data) % 64)


@inlined
def aligned(size: int) -> np.ndarray:
    """An empty array that starts on a cache line; loads that straddle two lines cost double."""
    buffer = np.empty(size + 8)
    start = line_offset(buffer) // 8
    return buffer[start : start + size]


@register_jitable
def padded(count: int) -> int:
    """`count` rounded up to whole `Lanes`."""
    return -(-count // WIDTH) * WIDTH
