"""Asking for memory some steps before it is needed, so that the misses of a random walk over an array overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    """In a kernel, `prefetch(array, position)` starts to load that item, or row. Out of bounds it does no harm."""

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
