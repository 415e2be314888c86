"""Exact dot products of byte vectors, which is where matching descriptors spends most of its time.

There are two ways to compute them, and they give the same numbers. Any machine can multiply them as float32 with BLAS.
An x86 processor with VNNI has one instruction that multiplies and adds 32 pairs of bytes, against 8 pairs of floats.
LLVM does not find that instruction in a plain loop, so `_multiply_tile` emits it by hand.
`benchmarks/products.py` measures what that saves in whole commands.

The kernel reads four bytes as one int32 "word", and fills the result in tiles that are summed in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from resight.runtime.compiled import compiled

Bytes = NDArray[np.int8]
Whole = NDArray[np.int32]

#: The words in a 256-bit register.
LANES = 8
#: A tile is so many rows by two registers. That uses twelve of the sixteen registers, and leaves four for loads.
TILE_ROWS = 6
TILE_COLUMNS = 2 * LANES
#: The instruction takes one side as unsigned bytes. Flipping these bits adds 128 to each of a word's signed bytes.
SIGN_BITS = 0x80808080


def _has_vnni() -> bool:
    """Return whether the processor that numba compiles for has the instruction, for 256-bit registers."""
    listed = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    features = set(listed.split(","))
    return "+avxvnni" in features or {"+avx512vnni", "+avx512vl"} <= features


#: Whether `products` uses the hand-written kernel.
VNNI = _has_vnni()


def products(a: Bytes, b: Bytes) -> Whole:
    """Return `a @ b.T` exactly, as (n, m), for `a` (n, length) and `b` (m, length).

    The length must be a multiple of 4, and at most 1,024.
    """
    return _vnni_products(a, b) if VNNI else _blas_products(a, b)


def _blas_products(a: Bytes, b: Bytes) -> Whole:
    # Float32 holds every whole number up to 2²⁴, which no sum of 1,024 products of bytes exceeds: each is at most 2¹⁴.
    return (a.astype(np.float32) @ b.astype(np.float32).T).astype(np.int32)


def _vnni_products(a: Bytes, b: Bytes) -> Whole:
    # The kernel writes whole tiles only, so `a` gets extra rows of zeros, and the result room for one tile's overhang.
    padded_rows = (len(a) + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
    left = np.zeros((padded_rows, a.shape[1]), np.int8)
    left[: len(a)] = a
    right = np.array(b, order="C")
    out = np.empty(padded_rows * len(b) + TILE_COLUMNS, np.int32)
    _multiply(left.view(np.int32), right.view(np.int32), out)
    return out[: len(a) * len(b)].reshape(len(a), len(b))


@compiled
def _multiply(left: Whole, right: Whole, out: Whole) -> None:
    """Write the products of the rows of `left` and `right`, both given as words, into the flat array `out`."""
    # Making `right` unsigned adds 128 times a left row's sum to its products, so their sums start that much lower.
    initial_sums = np.zeros(len(left), np.int32)
    for i, row_bytes in enumerate(left.view(np.int8)):
        initial_sums[i] = -128 * row_bytes.sum()

    # The panel holds the rows of `right` for one column of tiles, transposed so that a register loads adjacent words.
    words = left.shape[1]
    panel = np.zeros((words, TILE_COLUMNS), np.int32)
    # A row's last tile overhangs into the start of the next row. Going backwards overwrites that with the true values.
    last_column = (len(right) - 1) // TILE_COLUMNS * TILE_COLUMNS
    for column in range(last_column, -1, -TILE_COLUMNS):
        for j in range(min(TILE_COLUMNS, len(right) - column)):
            for word in range(words):
                panel[word, j] = right[column + j, word] ^ SIGN_BITS
        for row in range(0, len(left), TILE_ROWS):
            _multiply_tile(left, panel, initial_sums, out, row, column, len(right))


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_tile(
    typing_context: Any, left: Any, panel: Any, initial_sums: Any, out: Any, row: Any, column: Any, out_width: Any
) -> Any:
    """Write the tile of `out` whose corner is at `row` and `column`.

    Numba calls this with the arguments' types while it compiles, and gets back a signature and a code generator.
    """
    return types.void(left, panel, initial_sums, out, row, column, out_width), _emit_tile


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Emit the LLVM code of `_multiply_tile`. The Python loops here run while compiling, so they are unrolled."""
    left, panel, initial_sums, out = (
        context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(4)
    )
    first_row, first_column, out_width = arguments[4:]
    index = first_row.type  # makes integer constants
    register = ir.VectorType(ir.IntType(32), LANES)
    # In each lane: sum + the dot product of four unsigned bytes with four signed ones.
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(register, [register, register, register]), "llvm.x86.avx512.vpdpbusd.256"
    )

    def address(array: Any, i: Any, width: Any, j: Any) -> Any:
        """Return the pointer to `array[i, j]`."""
        return builder.gep(array.data, [builder.add(builder.mul(i, width), j)])

    def broadcast(pointer: Any) -> Any:
        """Return a register with the word at `pointer` in every lane."""
        in_first_lane = builder.insert_element(register(None), builder.load(pointer), index(0))
        return builder.shuffle_vector(in_first_lane, in_first_lane, register(None))

    def as_register_pointer(pointer: Any) -> Any:
        return builder.bitcast(pointer, register.as_pointer())

    rows = [builder.add(first_row, index(k)) for k in range(TILE_ROWS)]
    column_offsets = [index(0), index(LANES)]
    sums = []  # a variable for each row and each of its two registers
    for row in rows:
        initial = broadcast(builder.gep(initial_sums.data, [row]))
        sums.append([cgutils.alloca_once_value(builder, initial) for _ in column_offsets])

    words = builder.extract_value(left.shape, 1)
    with cgutils.for_range(builder, words) as loop:
        pointers = [address(panel, loop.index, index(TILE_COLUMNS), offset) for offset in column_offsets]
        right_registers = [builder.load(as_register_pointer(pointer), align=4) for pointer in pointers]
        for row, row_sums in zip(rows, sums, strict=True):
            left_word = broadcast(address(left, row, words, loop.index))
            for total, right_words in zip(row_sums, right_registers, strict=True):
                builder.store(builder.call(multiply_add, [builder.load(total), right_words, left_word]), total)

    for row, row_sums in zip(rows, sums, strict=True):
        for total, offset in zip(row_sums, column_offsets, strict=True):
            destination = address(out, row, out_width, builder.add(first_column, offset))
            builder.store(builder.load(total), as_register_pointer(destination), align=4)
