"""A binary max-heap of the items 0..capacity-1, whose keys can change. Negate keys for a min-heap."""

from typing import NamedTuple

import numpy as np

from hcd.kernels.jit import inlined, kernel


class Heap(NamedTuple):
    """No slot below `size[0]` has a greater key than its parent. The top is `items[0]`, with `keys[0]`."""

    keys: np.ndarray  # float64, by slot
    items: np.ndarray  # int32, by slot
    slots: np.ndarray  # int32, by item: -1 when it is not in the heap
    size: np.ndarray  # int64[1]


@kernel
def new_heap(capacity: int) -> Heap:
    return Heap(
        np.empty(capacity, np.float64),
        np.empty(capacity, np.int32),
        np.full(capacity, -1, np.int32),
        np.zeros(1, np.int64),
    )


@inlined
def _place(heap: Heap, slot: int, item: int, key: float) -> None:
    """Fill the hole at `slot`, moving it up or down to where `key` belongs."""
    keys, items, slots, size = heap
    start = slot
    while slot > 0 and keys[(slot - 1) >> 1] < key:
        parent = (slot - 1) >> 1
        keys[slot] = keys[parent]
        items[slot] = items[parent]
        slots[items[slot]] = slot
        slot = parent
    end = size[0] if slot == start else 0
    while 2 * slot + 1 < end:
        child = 2 * slot + 1
        child += keys[min(child + 1, end - 1)] > keys[child]
        if keys[child] <= key:
            break
        keys[slot] = keys[child]
        items[slot] = items[child]
        slots[items[slot]] = slot
        slot = child
    keys[slot] = key
    items[slot] = item
    slots[item] = slot


@inlined
def push(heap: Heap, item: int, key: float) -> None:
    """Add `item`, or change its key if it is there."""
    slot = np.int64(heap.slots[item])
    if slot < 0:
        slot = heap.size[0]
        heap.size[0] += 1
    _place(heap, slot, np.int64(item), key)


@inlined
def pop(heap: Heap) -> int:
    """Take out the item with the greatest key. The heap must not be empty."""
    top = np.int64(heap.items[0])
    heap.size[0] -= 1
    last = heap.size[0]
    _place(heap, np.int64(0), np.int64(heap.items[last]), heap.keys[last])
    heap.slots[top] = -1
    return top  # type: ignore[return-value]


@inlined
def clear(heap: Heap) -> None:
    for slot in range(heap.size[0]):
        heap.slots[heap.items[slot]] = -1
    heap.size[0] = 0
