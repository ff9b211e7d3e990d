"""Machine operations for kernels, which Numba has no name for.

Each is a plain Python function, which says what it does and serves uncompiled kernels. Below it
stand the instructions that compiled kernels get in its place. Those check no bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, overload

# Numba compiles for this processor, unless it is told of another.
HAS_CRC32C = not config.CPU_NAME and bool(binding.get_host_cpu_features().get("sse4.2"))
_CACHE_LINES_OF_A_ROW = (0, 64, 128)
_WORD_BYTES = 8


def _compiled_form_of(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Makes compiled kernels use an intrinsic wherever they call `function`."""

    def register(definition: Any) -> Any:
        instructions = intrinsic(definition)

        def call(*arguments: Any) -> Any:
            return instructions(*arguments)

        overload(function, strict=False, jit_options={"forceinline": True})(lambda *_: call)
        return instructions

    return register


def copy_bytes(out: np.ndarray, at: int, data: np.ndarray, start: int, size: int) -> None:
    """Copies `size` bytes from `data` to `out`. Compiled, it makes no slices."""
    out[at : at + size] = data[start : start + size]


@_compiled_form_of(copy_bytes)
def _copy_bytes(_: Any, out: Any, at: Any, data: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        target = _address(context, builder, out, args[0], args[1])
        source = _address(context, builder, data, args[2], args[3])
        cgutils.raw_memcpy(builder, target, source, args[4], 1)

    return types.void(out, types.int64, data, types.int64, types.int64), generate


def load_word(data: np.ndarray, at: int) -> np.uint64:
    """Reads the eight bytes at any offset as a little-endian integer."""
    return np.uint64(int.from_bytes(data[at : at + _WORD_BYTES].tobytes(), "little"))


@_compiled_form_of(load_word)
def _load_word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _word_at(context, builder, data, *args)

    return types.uint64(data, types.int64), generate


def store_word(out: np.ndarray, at: int, value: np.integer) -> None:
    """Writes a NumPy integer of any width at any offset, little-endian."""
    out[at : at + value.nbytes] = np.frombuffer(value.tobytes(), np.uint8)


@_compiled_form_of(store_word)
def _store_word(_: Any, out: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, out, args[0], args[1])
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(out, types.int64, value), generate


def prefetch(data: np.ndarray, at: int) -> None:
    """Asks the processor to cache the short row at an offset. It has no other effect."""


@_compiled_form_of(prefetch)
def _prefetch(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, data, *args)
        settings = [ir.IntType(32)(each) for each in (0, 3, 1)]  # To read; to keep; as data.
        signature = ir.FunctionType(ir.VoidType(), [address.type, *(s.type for s in settings)])
        fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for line in _CACHE_LINES_OF_A_ROW:
            builder.call(fetch, [builder.gep(address, [ir.IntType(64)(line)]), *settings])

    return types.void(data, types.int64), generate


def find_byte(data: np.ndarray, at: int, byte: int) -> int:
    """Returns the first position of `byte` from `at` on, or `len(data)` if there is none."""
    for position, value in enumerate(data.data[at:], at):
        if value == byte:
            return position
    return len(data)


@_compiled_form_of(find_byte)
def _find_byte(_: Any, data: Any, at: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = _address(context, builder, data, args[0], args[1])
        size = context.make_array(data)(context, builder, args[0]).nitems
        signature = ir.FunctionType(start.type, [start.type, args[2].type, size.type])
        memchr = cgutils.get_or_insert_function(builder.module, signature, "memchr")
        match = builder.call(memchr, [start, args[2], builder.sub(size, args[1])])
        distance = builder.sub(*(builder.ptrtoint(end, size.type) for end in (match, start)))
        return builder.select(cgutils.is_null(builder, match), size, builder.add(args[1], distance))

    return types.int64(data, types.int64, types.int32), generate


@intrinsic
def load_big_endian_word(_: Any, data: Any, at: Any) -> Any:
    """Reads the eight bytes at any offset as a big-endian integer. It is only ever compiled."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bswap(_word_at(context, builder, data, *args))

    return types.uint64(data, types.int64), generate


@intrinsic
def crc32c_step(_: Any, crc: Any, bits: Any) -> Any:
    """Takes one byte, or eight, into a checksum. It is only ever compiled, given `HAS_CRC32C`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        state = ir.IntType(max(bits.bitwidth, 32))
        name = f"llvm.x86.sse42.crc32.{state.width}.{bits.bitwidth}"
        signature = ir.FunctionType(state, [state, args[1].type])
        step = cgutils.get_or_insert_function(builder.module, signature, name)
        result = builder.call(step, [builder.trunc(args[0], state), args[1]])
        return builder.zext(result, args[0].type)

    return types.uint64(types.uint64, bits), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


def _word_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    address = _address(context, builder, array_type, array, at)
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
