"""A small sample of a file's edges that depends neither on their order, nor their direction, nor the file's format.

It is a bottom-k min-hash of the pairs (with their second, where times are read), each with its total weight in the
file. Two files sample a pair alike, so their samples tell how many pairs they share. Stores keep signatures, and so
the hash may never change.
"""

import base64

import numpy as np
import pyarrow as pa

from consumers.files.jit import inlined, kernel
from consumers.source import EdgeBatch

PAIRS = 128  # a power of two

_MINUS, _ZERO = b"-0"
_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_WEIGHT_TOLERANCE = 1e-6  # one format may hold float32
_ABSENT = np.empty(0)


@inlined
def _mixed(value: np.uint64) -> np.uint64:
    """SplitMix64."""
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _number_texts(text: np.ndarray, offsets: np.ndarray, numbers: np.ndarray) -> None:
    """An id that is how an integer prints gets that integer, as 7 and "7" are one vertex. Any other gets its FNV-1a."""
    for row in range(len(numbers)):
        begin, end = offsets[row], offsets[row + 1]
        negative = text[begin] == _MINUS
        at, number = begin + negative, np.uint64(0)
        integer = 0 < end - at <= 19 and (text[at] != _ZERO or end - begin == 1)
        while integer and at < end:
            digit = np.uint64(text[np.uint64(at)]) - np.uint64(_ZERO)
            integer, number = digit <= np.uint64(9), number * np.uint64(10) + digit
            at += 1
        if not integer:
            number = _FNV_BASIS
            for at in range(begin, end):
                number = (number ^ np.uint64(text[np.uint64(at)])) * _FNV_PRIME
        numbers[row] = -np.int64(number) if integer and negative else np.int64(number)


@kernel
def _hash_pairs(source: np.ndarray, target: np.ndarray, time: np.ndarray, keys: np.ndarray) -> None:
    """A key is a float, so that four bytes tell the smallest hashes apart among any number of pairs."""
    for row in range(len(keys)):
        pair = _mixed(np.uint64(min(source[row], target[row]))) + np.uint64(max(source[row], target[row]))
        if len(time):
            pair = _mixed(pair) + np.uint64(np.int64(time[row]))
        keys[row] = np.int64(_mixed(pair) >> np.uint64(1))


@kernel
def _tally(new_keys: np.ndarray, weight: np.ndarray, keys: np.ndarray, totals: np.ndarray) -> None:
    """`keys` are the smallest so far, in order. One that drops out never returns, so every total is whole."""
    largest = keys[-1]
    for row, key in enumerate(new_keys):
        if key > largest:
            continue
        place, step = 0, PAIRS // 2
        while step:  # a binary search with no branch to mispredict
            place += step * (keys[np.uint64(place + step - 1)] < key)
            step //= 2
        if keys[place] != key:
            for at in range(len(keys) - 1, place, -1):
                keys[at], totals[at] = keys[at - 1], totals[at - 1]
            keys[place], totals[place] = key, 0
            largest = keys[-1]
        totals[place] += weight[row] if len(weight) else 1.0


@kernel
def _count_pairs(ours: np.ndarray, others: np.ndarray, counts: np.ndarray) -> None:
    """Walks two signatures side by side, as far as both hold every pair of their files."""
    for index, theirs in enumerate(others):
        here = there = same = 0
        while here < PAIRS and there < PAIRS and min(ours[0, here], theirs[0, there]) < np.inf:
            key, other_key = ours[0, here], theirs[0, there]
            if key == other_key:
                same += abs(ours[1, here] - theirs[1, there]) <= _WEIGHT_TOLERANCE * abs(ours[1, here])
            here += key <= other_key
            there += other_key <= key
        counts[0, index], counts[1, index], counts[2, index] = here, there, same


def _read_only(values: np.ndarray | None, dtype: type = np.float64) -> np.ndarray:
    """Of one type to numba, which would otherwise compile a kernel for each mix."""
    view = np.require(_ABSENT if values is None else values, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def _numbers(ids: np.ndarray | pa.Array) -> np.ndarray:
    if not isinstance(ids, np.ndarray):
        text = ids.cast(pa.large_string())
        _, offsets, data = text.buffers()
        ids = np.empty(len(text), np.int64)
        starts = np.frombuffer(offsets, np.int64)[text.offset :]
        _number_texts(_read_only(np.frombuffer(data, np.uint8), np.uint8), _read_only(starts, np.int64), ids)
    return _read_only(ids, np.int64)


class Signature:
    """`keys` ends in infinities until it has seen as many pairs as it holds."""

    def __init__(self, stored: str = "") -> None:
        self.keys, self.totals = np.full(PAIRS, np.inf, np.float32), np.zeros(PAIRS)
        keys, totals = np.frombuffer(base64.b64decode(stored), "<f4").reshape(2, -1)
        self.keys[: len(keys)], self.totals[: len(keys)] = keys, totals

    def table(self) -> np.ndarray:
        return np.array([self.keys, self.totals], "<f4")

    def stored(self) -> str:
        return base64.b64encode(self.table()[:, : len(self)].tobytes()).decode()

    def __len__(self) -> int:
        return int(self.keys.searchsorted(np.inf))

    def update(self, batch: EdgeBatch) -> None:
        if len(batch.source):
            keys = np.empty(len(batch.source), np.float32)
            _hash_pairs(_numbers(batch.source), _numbers(batch.target), _read_only(batch.time), keys)
            _tally(keys, _read_only(batch.weight), self.keys, self.totals)

    def merge(self, other: "Signature") -> None:
        _tally(other.keys[: len(other)], _read_only(other.totals), self.keys, self.totals)

    def overlaps(self, tables: bytearray) -> np.ndarray:
        """Against each of these joined tables: how many pairs were compared of ours, of theirs, and were the same."""
        others = np.frombuffer(tables, "<f4").reshape(-1, 2, PAIRS)
        counts = np.empty((3, len(others)), np.int64)
        _count_pairs(self.table(), others, counts)
        return counts


def compile_kernels() -> None:
    Signature().update(EdgeBatch(pa.array(["a"]), np.zeros(1, np.int64), None, None, 1))
    Signature().overlaps(bytearray())
