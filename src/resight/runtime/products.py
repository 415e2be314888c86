"""Exact dot products of byte vectors, which is where matching descriptors spends most of its time.

There are two ways to compute them, and they give the same numbers. Any machine can multiply them as float32 with BLAS.
An x86 processor has an instruction that multiplies and adds more integers at once than it does floats: four times as
many with VNNI, and twice as many with AVX2. LLVM does not find it in a plain loop, so `_Tile` emits it by hand.
`benchmarks/products.py` measures what that saves in whole commands.

The kernels read int32 "words", each of four bytes for VNNI or of two int16 for AVX2. They go through the matrix of
products in tiles, which are summed in registers. The rows of that matrix belong to the left operand, and its columns
to the right one.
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

_CPU_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_AVX512 = "+avx512vnni" in _CPU_FEATURES
VNNI = _AVX512 or "+avxvnni" in _CPU_FEATURES
#: Whether the hand-written kernels suit the processor that numba compiles for. BLAS with AVX-512 is a match for AVX2.
USE_KERNELS = VNNI or ("+avx2" in _CPU_FEATURES and "+avx512f" not in _CPU_FEATURES)
#: VNNI takes the left operand unsigned, so this is added to each of its bytes.
LEFT_OFFSET = 128 if VNNI else 0
#: The words in a register, which has 512 or 256 bits.
LANES = 16 if _AVX512 else 8
#: A tile is so many rows by two registers. That uses twelve registers, and leaves at least four for loads.
TILE_ROWS = 6
TILE_COLUMNS = 2 * LANES
#: Less than any product.
LOWEST = np.iinfo(np.int32).min


def products(a: Bytes, b: Bytes) -> Whole:
    """Return `a @ b.T` exactly, as (n, m), for `a` (n, length) and `b` (m, length).

    The length must be a multiple of 4, and at most 1,024.
    """
    if not USE_KERNELS:
        return _blas_products(a, b).astype(np.int32)
    out = np.empty(len(a) * len(b) + TILE_COLUMNS, np.int32)  # with room for the last tile's overhang
    _multiply(_left_words(a), _panels(b), out, len(b))
    return out[: len(a) * len(b)].reshape(len(a), len(b))


def highest_products(groups: Bytes, b: Bytes) -> tuple[Whole, Whole]:
    """Return the highest product of each vector of `b` (m, length) within each of the `groups` (g, n, length).

    The result is those products (g, m), and the index (g, m) within its group of the first vector to give each.
    A group must not be empty. This is much quicker than `products`, since the other products are never stored.
    """
    if not USE_KERNELS:
        return _blas_highest_products(groups, b)
    panels = _panels(b)
    shape = (len(groups), len(panels) * TILE_COLUMNS)
    highest = np.full(shape, LOWEST, np.int32)
    indices = np.zeros(shape, np.int32)
    _find_highest(_left_words(groups), panels, highest, indices)
    return highest[:, : len(b)], indices[:, : len(b)]


def _blas_products(a: Bytes, b: Bytes) -> NDArray[np.float32]:
    # Float32 holds every whole number up to 2²⁴, which no sum of 1,024 products of bytes exceeds: each is at most 2¹⁴.
    return a.astype(np.float32) @ b.astype(np.float32).T


def _blas_highest_products(groups: Bytes, b: Bytes) -> tuple[Whole, Whole]:
    """Take one group at a time, so that its products are still in the processor's cache when they are searched."""
    highest, indices = np.empty((2, len(groups), len(b)), np.int32)
    rows = np.arange(len(b))
    for k, group in enumerate(groups):
        dot_products = _blas_products(b, group)
        indices[k] = dot_products.argmax(axis=1)
        highest[k] = dot_products[rows, indices[k]]
    return highest, indices


def _words(vectors: Bytes) -> Whole:
    """Return a copy of the vectors as words."""
    return vectors.astype(np.int8 if VNNI else np.int16, order="C").view(np.int32)


def _left_words(vectors: Bytes) -> Whole:
    """Return the left operand as words, with `LEFT_OFFSET` added to each byte."""
    return _words(vectors ^ np.int8(-LEFT_OFFSET))


def _panels(vectors: Bytes) -> Whole:
    """Return the right operand as a panel for each column of tiles, (panels, 1 + words, `TILE_COLUMNS`).

    A panel holds its vectors as columns, so that a register loads the same word of several. Its first row has the
    values at which their sums start, which take away again what `_left_words` adds.
    """
    words = _words(vectors)
    count, length = words.shape
    panels = np.zeros(((count + TILE_COLUMNS - 1) // TILE_COLUMNS, 1 + length, TILE_COLUMNS), np.int32)
    own_copy = np.array(vectors, order="C")  # numba would compile again for a strided or a read-only array
    _fill_panels(own_copy, words, panels)
    return panels


@compiled
def _fill_panels(vectors: Bytes, words: Whole, panels: Whole) -> None:
    for i in range(len(vectors)):
        panel = i // TILE_COLUMNS
        column = i % TILE_COLUMNS
        total = np.int32(0)
        for k in range(vectors.shape[1]):
            total = np.int32(total + vectors[i, k])
        panels[panel, 0, column] = -LEFT_OFFSET * total
        for k in range(words.shape[1]):
            panels[panel, 1 + k, column] = words[i, k]


@compiled
def _multiply(left: Whole, panels: Whole, out: Whole, width: int) -> None:
    """Write all the products into the flat array `out`, whose rows are `width` long."""
    # A row's last tile overhangs into the start of the next row. Going backwards overwrites that with the true values.
    for panel in range(len(panels) - 1, -1, -1):
        for row in range(0, len(left), TILE_ROWS):
            _store_tile(left, panels[panel], row, out, panel * TILE_COLUMNS, width)


@compiled
def _find_highest(groups: Whole, panels: Whole, highest: Whole, indices: Whole) -> None:
    """Raise `highest` (groups, columns) to the highest product of each column in each group, and note its row."""
    for group in range(len(groups)):
        for panel in range(len(panels)):
            for row in range(0, groups.shape[1], TILE_ROWS):
                _keep_highest(groups[group], panels[panel], row, highest[group], indices[group], panel * TILE_COLUMNS)


# Numba calls an intrinsic with its arguments' types while it compiles, and gets back a signature and a code generator.
# The Python loops of a generator run while compiling too, so they are unrolled.


@intrinsic  # type: ignore[untyped-decorator]
def _store_tile(typing_context: Any, left: Any, panel: Any, row: Any, out: Any, column: Any, width: Any) -> Any:
    """Write the tile whose corner is at `row` and `column` into the flat array `out`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile = _Tile(context, builder, signature, arguments)
        out, column, width = tile.other_arguments
        for row, row_sums in zip(tile.rows, tile.sums(), strict=True):
            start = builder.add(builder.mul(row, width), column)
            for pointer, total in zip(tile.registers_at(out, start), row_sums, strict=True):
                builder.store(total, pointer, align=4)

    return types.void(left, panel, row, out, column, width), emit


@intrinsic  # type: ignore[untyped-decorator]
def _keep_highest(typing_context: Any, left: Any, panel: Any, row: Any, highest: Any, indices: Any, column: Any) -> Any:
    """Where a product in the tile at `row` and `column` beats its column's `highest`, store it and its row's index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile = _Tile(context, builder, signature, arguments)
        highest, indices, column = tile.other_arguments
        sums = tile.sums()
        pointers = zip(tile.registers_at(highest, column), tile.registers_at(indices, column), strict=True)
        for k, (highest_pointer, index_pointer) in enumerate(pointers):
            best = builder.load(highest_pointer, align=4)
            best_row = builder.load(index_pointer, align=4)
            for row, row_sums in zip(tile.rows, sums, strict=True):
                is_higher = builder.icmp_signed(">", row_sums[k], best)
                best = builder.select(is_higher, row_sums[k], best)
                best_row = builder.select(is_higher, tile.broadcast(builder.trunc(row, tile.word)), best_row)
            builder.store(best, highest_pointer, align=4)
            builder.store(best_row, index_pointer, align=4)

    return types.void(left, panel, row, highest, indices, column), emit


class _Tile:
    """Emits the LLVM code of one tile, for an intrinsic whose first arguments are `left`, a panel and the first row."""

    word = ir.IntType(32)
    register = ir.VectorType(word, LANES)

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.left, self.panel, first_row, *self.other_arguments = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        self.index = first_row.type  # makes integer constants

        # A tile that overhangs `left` repeats its last row, which changes neither a stored product nor a highest one.
        last_row = builder.sub(builder.extract_value(self.left.shape, 0), self.index(1))
        rows = [builder.add(first_row, self.index(k)) for k in range(TILE_ROWS)]
        self.rows = [builder.select(builder.icmp_signed("<", row, last_row), row, last_row) for row in rows]

    def sums(self) -> list[list[Any]]:
        """Emit the loop over the words. Return the tile's products: two registers for each of its `rows`."""
        builder = self.builder
        initial = self._panel_row(self.index(0))
        sums = [[cgutils.alloca_once_value(builder, value) for value in initial] for _ in self.rows]

        words = builder.extract_value(self.left.shape, 1)
        with cgutils.for_range(builder, words) as loop:
            right = self._panel_row(builder.add(loop.index, self.index(1)))
            for row, row_sums in zip(self.rows, sums, strict=True):
                position = builder.add(builder.mul(row, words), loop.index)
                left_word = self.broadcast(builder.load(builder.gep(self.left.data, [position])))
                for total, right_words in zip(row_sums, right, strict=True):
                    builder.store(self._multiply_add(builder.load(total), left_word, right_words), total)
        return [[builder.load(total) for total in row_sums] for row_sums in sums]

    def registers_at(self, array: Any, start: Any) -> list[Any]:
        """Return pointers to the two registers' worth of words that begin at the flat index `start` of an array."""
        first = self.builder.bitcast(self.builder.gep(array.data, [start]), self.register.as_pointer())
        return [first, self.builder.gep(first, [self.index(1)])]

    def broadcast(self, word: Any) -> Any:
        """Return a register with the word in every lane."""
        in_first_lane = self.builder.insert_element(self.register(None), word, self.index(0))
        return self.builder.shuffle_vector(in_first_lane, in_first_lane, self.register(None))

    def _multiply_add(self, sums: Any, left: Any, right: Any) -> Any:
        """Return a register that has, in each lane, the sum plus the dot product of the two words."""
        if VNNI:
            return self._call(f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", sums, left, right)
        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        operands = (self.builder.bitcast(words, halves) for words in (left, right))
        return self.builder.add(sums, self._call("llvm.x86.avx2.pmadd.wd", *operands))

    def _call(self, instruction: str, *operands: Any) -> Any:
        signature = ir.FunctionType(self.register, [operand.type for operand in operands])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, instruction), operands)

    def _panel_row(self, row: Any) -> list[Any]:
        start = self.builder.mul(row, self.index(TILE_COLUMNS))
        return [self.builder.load(pointer, align=4) for pointer in self.registers_at(self.panel, start)]
