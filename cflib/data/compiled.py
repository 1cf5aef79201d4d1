"""Inner loops are compiled by Numba, which keeps the result for later processes where it can."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from scipy import sparse

# Rows that lie far apart in memory are fetched this many steps before they are needed.
AHEAD = 4


def compiled(function: Callable[..., Any]) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written to
        return numba.njit(function, **options)


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """In compiled code: start to load array[index] into the cache. No index can do harm."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = target.make_array(array)(target, builder, arguments[0]).data
        place = builder.gep(first, [target.cast(builder, arguments[1], index, numba.intp)])
        # The flags ask for data that is to be read, and kept close.
        given = [builder.bitcast(place, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), given
        )

    return numba.void(array, index), generate


prefetch: Any = intrinsic(_prefetch)


def arrays_of(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(starts, columns, values), in the one set of types that loops are compiled for.

    Numba checks every signed index for being negative, which doubles the time of a tight loop.
    """
    starts, columns = (
        part.astype(np.int32, copy=False) for part in (matrix.indptr, matrix.indices)
    )
    return (
        starts.view(np.uint32),
        columns.view(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


def dense_product(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    """For a result that is dense. SciPy would first count its entries, then make it sparse."""
    product = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _add_product(arrays_of(left), arrays_of(right), product)
    return product


@compiled
def _add_product(left: tuple, right: tuple, product: np.ndarray) -> None:
    left_starts, shared, left_values = left
    right_starts, columns, right_values = right
    for number in range(len(product)):
        row = product[number]
        for i in range(np.int64(left_starts[number]), np.int64(left_starts[number + 1])):
            coming = right_starts[shared[min(i + AHEAD, len(shared) - 1)]]
            prefetch(right_starts, shared[min(i + 2 * AHEAD, len(shared) - 1)])
            prefetch(columns, coming)
            prefetch(right_values, coming)
            value = left_values[i]
            for j in range(right_starts[shared[i]], right_starts[shared[i] + np.uint32(1)]):
                row[columns[j]] += value * right_values[j]
