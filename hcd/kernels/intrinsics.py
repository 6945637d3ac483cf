"""Instructions that numba has no name for, in LLVM's portable form. They can be called only in kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """Start to load an item, so that the misses of a random walk overlap. Out of bounds it does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        stride = builder.extract_value(view.strides, 0)
        offset = builder.mul(context.cast(builder, arguments[1], position, types.intp), stride)
        address = builder.gep(builder.bitcast(view.data, cgutils.voidptr_t), [offset])
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, into_every_cache, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(instruction, [address, for_reading, into_every_cache, as_data])
        return context.get_dummy_value()

    return types.void(array, position), generate


@intrinsic
def matching_lanes(typing_context: Any, array: Any, start: Any, mask: Any, value: Any) -> Any:
    """Bit i tells whether array[start + i] & mask == value, for LANES items of a contiguous uint32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(cgutils.int32_t, LANES)

        def in_every_lane(argument: int) -> Any:
            scalar = context.cast(builder, arguments[argument], signature.args[argument], types.uint32)
            first = builder.insert_element(vector(ir.Undefined), scalar, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, vector([0] * LANES))

        view = context.make_array(array)(context, builder, arguments[0])
        address = builder.gep(view.data, [context.cast(builder, arguments[1], start, types.intp)])
        lanes = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
        equal = builder.icmp_unsigned("==", builder.and_(lanes, in_every_lane(2)), in_every_lane(3))
        return builder.zext(builder.bitcast(equal, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(array, start, types.int64, types.int64), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set in an int64, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def claim(typing_context: Any, array: Any, position: Any, value: Any) -> Any:
    """Write an item of a contiguous uint32 array if it is 0, as one step for all threads, and say whether it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        outcome = builder.cmpxchg(address, cgutils.int32_t(0), arguments[2], "monotonic")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.intp, types.uint32), generate
