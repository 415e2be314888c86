"""Exact dot products of byte vectors, which is where matching spends most of its time."""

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

_FEATURES = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
#: Whether the processor multiplies and adds 32 bytes in one instruction, four times as many as floats.
VNNI = "+avxvnni" in _FEATURES or {"+avx512vnni", "+avx512vl"} <= _FEATURES
ROWS, LANES = 6, 8  # a tile is so many rows by two registers, which leaves four of sixteen registers for loads
COLUMNS = 2 * LANES


def products(a: Bytes, b: Bytes) -> Whole:
    """`a @ b.T`, for vectors whose length is a multiple of 4. Both ways of computing it give the same numbers."""
    if not VNNI:
        return (a.astype(np.float32) @ b.astype(np.float32).T).astype(np.int32)  # exact below 2²⁴
    left = np.zeros((-(-len(a) // ROWS) * ROWS, a.shape[1]), np.int8)
    left[: len(a)] = a
    out = np.empty(len(left) * len(b) + COLUMNS, np.int32)
    _multiply(left.view(np.int32), np.array(b, order="C").view(np.int32), out)
    return out[: len(a) * len(b)].reshape(len(a), len(b))


@compiled
def _multiply(left: Whole, right: Whole, out: Whole) -> None:
    """Four bytes to a word. The instruction takes one side unsigned, so `right` is raised by 128."""
    words = left.shape[1]
    panel, excess = np.zeros((words, COLUMNS), np.int32), np.zeros(len(left), np.int32)
    for i, row in enumerate(left.view(np.int8)):
        excess[i] = -128 * row.sum()
    # Backwards, since the last tile of a row spills into the start of the next.
    for start in range((len(right) - 1) // COLUMNS * COLUMNS, -1, -COLUMNS):
        for j in range(min(COLUMNS, len(right) - start)):
            for k in range(words):
                panel[k, j] = right[start + j, k] ^ 0x80808080
        for i in range(0, len(left), ROWS):
            _tile(left, panel, excess, out, i, start, len(right))


@intrinsic  # type: ignore[untyped-decorator]
def _tile(typing: Any, left: Any, panel: Any, excess: Any, out: Any, row: Any, column: Any, width: Any) -> Any:
    """One tile of `out`, summed in registers. LLVM does not find this instruction in a plain loop."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, panel, excess, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments, strict=False)
        )
        (row, column, width), words = arguments[4:], builder.extract_value(left.shape, 1)
        vector = ir.VectorType(ir.IntType(32), LANES)
        step = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), "llvm.x86.avx512.vpdpbusd.256"
        )

        def at(array: Any, i: Any, stride: Any, j: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(i, stride), j)])

        def spread(pointer: Any) -> Any:
            first = builder.insert_element(vector(None), builder.load(pointer), row.type(0))
            return builder.shuffle_vector(first, first, vector(None))

        def whole(pointer: Any) -> Any:
            return builder.bitcast(pointer, vector.as_pointer())

        rows, halves = [builder.add(row, row.type(k)) for k in range(ROWS)], [row.type(0), row.type(LANES)]
        sums = [
            [cgutils.alloca_once_value(builder, spread(builder.gep(excess.data, [i]))) for _ in halves] for i in rows
        ]
        with cgutils.for_range(builder, words) as loop:
            unsigned = [builder.load(whole(at(panel, loop.index, row.type(COLUMNS), j)), align=4) for j in halves]
            for i, totals in zip(rows, sums, strict=True):
                signed = spread(at(left, i, words, loop.index))
                for total, half in zip(totals, unsigned, strict=True):
                    builder.store(builder.call(step, [builder.load(total), half, signed]), total)
        for i, totals in zip(rows, sums, strict=True):
            for total, j in zip(totals, halves, strict=True):
                builder.store(builder.load(total), whole(at(out, i, width, builder.add(column, j))), align=4)

    return types.void(left, panel, excess, out, row, column, width), build
