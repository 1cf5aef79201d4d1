"""Small vectorised helpers for ragged data and seeded hashing."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Offsets of runs laid end to end: (2, 0, 3) gives (0, 2, 2, 5). Always 64-bit."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def run_numbers(lengths: np.ndarray) -> np.ndarray:
    """The run that each element lies in: (2, 0, 3) gives (0, 0, 2, 2, 2)."""
    return np.repeat(np.arange(len(lengths)), lengths)


def ranges(firsts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """The ranges [first, first + length), laid end to end."""
    starts = starts_of(lengths)
    return np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])


def changes(*columns: np.ndarray) -> np.ndarray:
    """True where a row differs from the row before it, and at the first row."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def join_runs(join: np.ufunc, values: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """One value for each run. `reduceat` pays for every run, though most hold a single value."""
    if 4 * np.count_nonzero(is_first) < 3 * len(values):
        return join.reduceat(values, np.flatnonzero(is_first))
    joined, later = values[is_first], np.flatnonzero(~is_first)
    join.at(joined, later - np.arange(1, len(later) + 1), values[later])
    return joined


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, in rising order. NaN comes last."""
    return np.unique(values, return_inverse=True)[1]


def slices_within(costs: np.ndarray, budget: float) -> Iterator[slice]:
    """Cut rows into consecutive slices that each cost at most `budget`, or hold one row."""
    spent = np.cumsum(costs, dtype=np.float64)
    first = 0
    while first < len(costs):
        limit = spent[first] - costs[first] + budget
        last = max(first + 1, int(np.searchsorted(spent, limit, side="right")))
        yield slice(first, last)
        first = last


def csr(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int
) -> sparse.csr_array:
    """A CSR matrix on these arrays, with 32-bit indices where they fit: products run faster."""
    index_type = np.int32 if starts[-1] < 2**31 else np.int64
    indices = columns.astype(index_type, copy=False), starts.astype(index_type, copy=False)
    return sparse.csr_array((values, *indices), shape=(len(starts) - 1, width))


def one_hot(labels: np.ndarray, width: int) -> sparse.csr_array:
    """A float32 matrix with a 1 at (i, labels[i]). A negative label leaves its row empty."""
    labelled = labels >= 0
    return csr(np.ones(labelled.sum(), np.float32), labels[labelled], starts_of(labelled), width)


def narrowed(values: np.ndarray, kind: type[np.generic]) -> np.ndarray:
    """In this type, if it holds them all exactly."""
    with np.errstate(invalid="ignore"):
        narrow = values.astype(kind)
    return narrow if np.array_equal(narrow, values) else values


def encoded(ids: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids, null among them, and each id's position among those."""
    coded = ids.dictionary_encode(null_encoding="encode")
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in coded.chunks])
    return coded.chunks[-1].dictionary, codes


def tables_of(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Consecutive batches as tables of about so many rows, none of them empty."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += len(batch)
        if size >= rows:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if size:
        yield pa.Table.from_batches(waiting)


def packed(values: np.ndarray, starts: np.ndarray) -> pa.Array:
    """The runs values[starts[r] : starts[r + 1]], each as one string of bytes."""
    offsets, data = (starts * values.itemsize).astype(np.int32), np.ascontiguousarray(values)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)


def unpacked(strings: pa.Array, kind: type[np.generic]) -> tuple[np.ndarray, np.ndarray]:
    """What `packed` took, from bytes or text with no nulls."""
    strings = strings.cast(pa.large_binary())
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    values = np.frombuffer(data[int(starts[0]) : int(starts[-1])], kind)
    return values, (starts - starts[0]) // values.itemsize


def mix(keys: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """Hash each key with its salt to a uint64, by the SplitMix64 finaliser."""
    salted = (np.atleast_1d(salt).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    hashed = keys.astype(np.uint64, copy=False) + salted
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashed ^= hashed >> np.uint64(shift)
        hashed *= np.uint64(factor)
    hashed ^= hashed >> np.uint64(31)
    return hashed


def user_keys(users: pa.Array, seed: int) -> np.ndarray:
    """A uint64 hash of each id's text. It only orders and places users: the id identifies them."""
    data, starts = unpacked(users.cast(pa.large_string()), np.uint8)
    lengths = np.diff(starts)
    factors = mix(np.arange(lengths.max(initial=0)), seed)
    sums = np.empty(len(lengths), np.uint64)
    for part in slices_within(lengths, 100_000):
        first, last = starts[part.start], starts[part.stop]
        terms = np.append(factors[ranges(0, lengths[part])] * data[first:last], np.uint64(0))
        sums[part] = np.add.reduceat(terms, starts[part] - first)
    return mix(sums, lengths)


def uniform(hashes: np.ndarray) -> np.ndarray:
    """Map uint64 hashes to float64 in (0, 1), keeping their order."""
    return ((hashes >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52
