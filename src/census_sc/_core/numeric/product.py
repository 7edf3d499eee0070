"""The product of a sparse and a dense matrix, which is most of the time that labelling takes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .jit import kernel

CACHE_LINE = 64  # bytes
LANES = 32  # this many columns, or twice as many, are added up in the processor's registers


def padded(weights: NDArray) -> NDArray[np.float32]:
    """`weights` as `multiply` is fastest with: float32, with zero columns up to a multiple of `LANES`."""
    width = -(-weights.shape[1] // LANES) * LANES
    memory = np.zeros(len(weights) * width + LANES, dtype=np.float32)
    start = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    result = memory[start : start + len(weights) * width].reshape(len(weights), width)
    result[:, : weights.shape[1]] = weights
    return result


def multiply(matrix: csr_array, weights: NDArray[np.float32], rows: slice = slice(None)) -> NDArray[np.float32]:
    """`matrix[rows] @ weights` in single precision, several times faster than SciPy's."""
    start, stop, _ = rows.indices(matrix.shape[0])
    product = np.zeros((stop - start, weights.shape[1]), dtype=np.float32)
    data, weights = (np.ascontiguousarray(values, np.float32) for values in (matrix.data, weights))
    _multiply(matrix.indptr[start : stop + 1], np.ascontiguousarray(matrix.indices), data, weights, product)
    return product


@kernel
def _multiply(indptr: NDArray, indices: NDArray, data: NDArray, weights: NDArray, product: NDArray) -> None:
    """One strip of the columns at a time, so that its weights stay in the cache."""
    first, width = 0, weights.shape[1]
    while first < width:
        for row in range(len(product)):
            genes, values = indices[indptr[row] : indptr[row + 1]], data[indptr[row] : indptr[row + 1]]
            if width - first >= 2 * LANES:
                _wide_strip(product[row, first:], genes, values, weights[0, first:], width)
            elif width - first >= LANES:
                _narrow_strip(product[row, first:], genes, values, weights[0, first:], width)
            else:
                for j in range(len(values)):
                    for column in range(first, width):
                        product[row, column] += values[j] * weights[genes[j], column]
        first += 2 * LANES if width - first >= 2 * LANES else LANES


def _strip_of(lanes: int) -> Any:
    """A compiled `out[:lanes] = values @ weights[genes, :lanes]`, given the first row of the weights and their width.

    Numba would store the sums after each gene, which takes three times as long. LLVM's vectors stay in registers.
    """
    vector = ir.VectorType(ir.FloatType(), lanes)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)

    def build(context: Any, code: ir.IRBuilder, signature: Any, args: Any) -> None:
        out, genes, values, weights = (context.make_array(signature.args[i])(context, code, args[i]) for i in range(4))
        total, width = cgutils.alloca_once_value(code, vector(None)), args[4]
        with cgutils.for_range(code, values.nitems) as loop:
            gene, value = (code.load(code.gep(array.data, [loop.index])) for array in (genes, values))
            start = code.gep(weights.data, [code.mul(code.zext(gene, width.type), width)])
            row = code.load(code.bitcast(start, vector.as_pointer()), align=4)
            alone = code.insert_element(vector(None), value, ir.IntType(32)(0))
            scaled = code.fmul(code.shuffle_vector(alone, alone, first_lane), row)
            code.store(code.fadd(code.load(total), scaled), total)
        code.store(code.load(total), code.bitcast(out.data, vector.as_pointer()), align=4)

    @intrinsic
    def strip(_: Any, out: Any, genes: Any, values: Any, weights: Any, width: Any) -> Any:
        return types.void(out, genes, values, weights, width), build

    return strip


_narrow_strip, _wide_strip = _strip_of(LANES), _strip_of(2 * LANES)
