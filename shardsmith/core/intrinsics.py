"""Machine operations for kernels, which Numba has no name for.

Each is a plain Python function, which says what it does and serves uncompiled kernels. Below it
stand the instructions that compiled kernels get in its place. Those check no bounds.

The instructions are written as Numba's `intrinsic` asks: a function takes the types of the
arguments, and returns a signature and a function that generates LLVM code from their values.
"""

import ctypes
import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import binding, ir
from numba import carray, config, types
from numba.core import cgutils
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles for this processor, unless it is told of another.
HAS_CRC32C = not config.CPU_NAME and bool(binding.get_host_cpu_features().get("sse4.2"))
WORD_BYTES = 8

_CACHE_LINES_OF_A_ROW = (0, 64, 128)
_PREFETCH_SETTINGS = (0, 3, 1)  # In LLVM's numbers: for reading, into every cache, as data.


def compiled_form_of(
    function: Callable[..., Any], inline: bool = True
) -> Callable[[Function], Function]:
    """Makes compiled kernels run the decorated function wherever they call `function`.

    It is for work that a library does quickly in Python, but that Numba cannot call.
    """

    def register(replacement: Function) -> Function:
        options = {"error_model": "numpy", "forceinline": inline}
        overload(function, strict=False, jit_options=options)(lambda *_: replacement)
        return replacement

    return register


def _instructions_for(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Makes compiled kernels use the decorated intrinsic wherever they call `function`."""

    def register(definition: Any) -> Any:
        instructions = intrinsic(definition)

        @compiled_form_of(function)
        def call(*arguments: Any) -> Any:
            return instructions(*arguments)

        return instructions

    return register


def bytes_at(address: int, size: int) -> np.ndarray:
    """Returns the bytes at an address as an array, which does not keep them alive."""
    memory = (ctypes.c_uint8 * size).from_address(int(address))
    return np.frombuffer(memoryview(memory), np.uint8)


@compiled_form_of(bytes_at)
def _bytes_at(address: int, size: int) -> np.ndarray:
    return carray(_pointer_to(address), size)


@intrinsic
def _pointer_to(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.CPointer(types.uint8)(types.int64), generate


def copy_bytes(out: np.ndarray, offset: int, data: np.ndarray, start: int, size: int) -> None:
    """Copies `size` bytes from `data[start:]` to `out[offset:]`. Compiled, it makes no slices."""
    out[offset : offset + size] = data[start : start + size]


@_instructions_for(copy_bytes)
def _copy_bytes(_: Any, out_type: Any, offset: Any, data_type: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        out, offset, data, start, size = values
        target = _address(context, builder, out_type, out, offset)
        source = _address(context, builder, data_type, data, start)
        cgutils.raw_memcpy(builder, target, source, size, itemsize=1)

    return types.void(out_type, types.int64, data_type, types.int64, types.int64), generate


def load_word(data: np.ndarray, offset: int) -> np.uint64:
    """Reads the eight bytes at any offset as a little-endian integer."""
    return np.uint64(int.from_bytes(data[offset : offset + WORD_BYTES].tobytes(), "little"))


@_instructions_for(load_word)
def _load_word(_: Any, data_type: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _word_at(context, builder, data_type, *values)

    return types.uint64(data_type, types.int64), generate


def store_word(out: np.ndarray, offset: int, word: np.integer) -> None:
    """Writes a NumPy integer of any width at any offset, little-endian."""
    out[offset : offset + word.nbytes] = np.frombuffer(word.tobytes(), np.uint8)


@_instructions_for(store_word)
def _store_word(_: Any, out_type: Any, offset: Any, word_type: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        out, offset, word = values
        address = _address(context, builder, out_type, out, offset)
        builder.store(word, builder.bitcast(address, word.type.as_pointer()), align=1)

    return types.void(out_type, types.int64, word_type), generate


def prefetch(data: np.ndarray, offset: int) -> None:
    """Asks the processor to cache the short row at an offset. It has no other effect."""


@_instructions_for(prefetch)
def _prefetch(_: Any, data_type: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, data_type, *values)
        settings = [ir.IntType(32)(setting) for setting in _PREFETCH_SETTINGS]
        for line in _CACHE_LINES_OF_A_ROW:
            line_address = builder.gep(address, [ir.IntType(64)(line)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [line_address, *settings])

    return types.void(data_type, types.int64), generate


def find_byte(data: np.ndarray, start: int, byte: int) -> int:
    """Returns the first position of `byte` from `start` on, or `len(data)` if there is none."""
    match = _pattern_of(byte).search(data.data, start)  # Unlike `bytes.find`, it needs no copy.
    return match.start() if match else len(data)


@functools.cache
def _pattern_of(byte: int) -> re.Pattern[bytes]:
    return re.compile(re.escape(bytes([byte])))


@_instructions_for(find_byte)
def _find_byte(_: Any, data_type: Any, start: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data, start, byte = values
        address = _address(context, builder, data_type, data, start)
        size = context.make_array(data_type)(context, builder, data).nitems
        match = _call(builder, "memchr", address.type, [address, byte, builder.sub(size, start)])
        distance = builder.sub(
            builder.ptrtoint(match, size.type), builder.ptrtoint(address, size.type)
        )
        return builder.select(cgutils.is_null(builder, match), size, builder.add(start, distance))

    return types.int64(data_type, types.int64, types.int32), generate


@intrinsic
def load_big_endian_word(_: Any, data_type: Any, offset: Any) -> Any:
    """Reads the eight bytes at any offset as a big-endian integer. It is only ever compiled."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bswap(_word_at(context, builder, data_type, *values))

    return types.uint64(data_type, types.int64), generate


@intrinsic
def crc32c_step(_: Any, crc: Any, word_type: Any) -> Any:
    """Takes one byte, or eight, into a checksum. It is only ever compiled, given `HAS_CRC32C`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        crc, word = values
        state_type = ir.IntType(max(word_type.bitwidth, 32))
        name = f"llvm.x86.sse42.crc32.{state_type.width}.{word_type.bitwidth}"
        result = _call(builder, name, state_type, [builder.trunc(crc, state_type), word])
        return builder.zext(result, crc.type)

    return types.uint64(types.uint64, word_type), generate


def _call(builder: Any, name: str, result_type: Any, arguments: list[Any]) -> Any:
    """Generates a call to a function of LLVM's or of the C library."""
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    """Generates the address of `array[offset]`."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _word_at(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    """Generates a load of the eight bytes from `array[offset]` on."""
    address = _address(context, builder, array_type, array, offset)
    return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)
