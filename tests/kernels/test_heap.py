import numpy as np

from hcd.kernels.heap import clear, new_heap, pop, push


def test_pops_the_greatest_key_through_any_mix_of_changes():
    rng, heap, keys = np.random.default_rng(0), new_heap(40), {}
    for _ in range(3000):
        if keys and rng.random() < 0.3:
            greatest = max(keys.values())
            assert heap.keys[0] == greatest
            assert keys.pop(pop(heap)) == greatest
        else:
            item = int(rng.integers(40))
            keys[item] = float(rng.integers(-20, 20))
            push(heap, item, keys[item])
        assert heap.size[0] == len(keys)
        assert set(np.flatnonzero(heap.slots >= 0)) == set(keys)
    clear(heap)
    assert heap.size[0] == 0
    assert (heap.slots == -1).all()
