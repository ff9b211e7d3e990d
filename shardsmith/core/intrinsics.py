"""Machine operations that Numba has no name for. They can be called from kernels only."""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

# Numba compiles for this processor, unless it is told of another.
HAS_CRC32C = not config.CPU_NAME and bool(binding.get_host_cpu_features().get("sse4.2"))
_CACHE_LINES_OF_A_ROW = (0, 64, 128)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


def _word_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    address = _address(context, builder, array_type, array, at)
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)


@intrinsic
def copy_bytes(_: Any, out: Any, at: Any, data: Any, start: Any, size: Any) -> Any:
    """`out[at : at + size] = data[start : start + size]`, without the cost of making slices."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        target = _address(context, builder, out, args[0], args[1])
        source = _address(context, builder, data, args[2], args[3])
        cgutils.raw_memcpy(builder, target, source, args[4], 1)

    return types.void(out, types.int64, data, types.int64, types.int64), generate


@intrinsic
def load_word(_: Any, data: Any, at: Any) -> Any:
    """The eight bytes at any offset, as a little-endian integer."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _word_at(context, builder, data, *args)

    return types.uint64(data, types.int64), generate


@intrinsic
def load_big_endian_word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bswap(_word_at(context, builder, data, *args))

    return types.uint64(data, types.int64), generate


@intrinsic
def store_word(_: Any, out: Any, at: Any, value: Any) -> Any:
    """Writes an integer of any width at any offset, little-endian."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, out, args[0], args[1])
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(out, types.int64, value), generate


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Asks for a short row at an offset to be brought into the cache, without waiting."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, data, *args)
        settings = [ir.IntType(32)(each) for each in (0, 3, 1)]  # To read; to keep; as data.
        signature = ir.FunctionType(ir.VoidType(), [address.type, *(s.type for s in settings)])
        fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for line in _CACHE_LINES_OF_A_ROW:
            builder.call(fetch, [builder.gep(address, [ir.IntType(64)(line)]), *settings])

    return types.void(data, types.int64), generate


@intrinsic
def find_byte(_: Any, data: Any, at: Any, byte: Any) -> Any:
    """The first position of `byte` from `at` on, or `len(data)`: the C library's `memchr`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = _address(context, builder, data, args[0], args[1])
        size = context.make_array(data)(context, builder, args[0]).nitems
        signature = ir.FunctionType(start.type, [start.type, args[2].type, size.type])
        memchr = cgutils.get_or_insert_function(builder.module, signature, "memchr")
        found = builder.call(memchr, [start, args[2], builder.sub(size, args[1])])
        distance = builder.sub(*(builder.ptrtoint(end, size.type) for end in (found, start)))
        return builder.select(cgutils.is_null(builder, found), size, builder.add(args[1], distance))

    return types.int64(data, types.int64, types.int32), generate


@intrinsic
def crc32c_step(_: Any, crc: Any, bits: Any) -> Any:
    """Takes one byte, or eight, into a checksum. It needs `HAS_CRC32C`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        state = ir.IntType(max(bits.bitwidth, 32))
        name = f"llvm.x86.sse42.crc32.{state.width}.{bits.bitwidth}"
        signature = ir.FunctionType(state, [state, args[1].type])
        step = cgutils.get_or_insert_function(builder.module, signature, name)
        result = builder.call(step, [builder.trunc(args[0], state), args[1]])
        return builder.zext(result, args[0].type)

    return types.uint64(types.uint64, bits), generate
