import numpy as np
import pytest

from hcd.kernels.hash_index import guess, hash_of, home, index_of, search
from hcd.kernels.jit import kernel


@kernel
def look_up(index, keys, wanted):
    found, guessed = np.empty(len(wanted), np.int64), np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        hashed = hash_of(index, wanted[i])
        found[i], guessed[i] = search(index, keys, wanted[i], hashed, home(index, hashed))[1], guess(index, hashed)
    return found, guessed


@pytest.mark.parametrize("count", [0, 1, 2, 3, 255, 256, 500_000])
def test_finds_every_key_and_no_other(count):
    everything = np.random.default_rng(count).permutation(2 * count + 10) - count
    keys, absent = everything[:count].copy(), everything[count:].copy()
    index = index_of(keys, count)
    found, guessed = look_up(index, keys, keys)
    assert np.array_equal(found, np.arange(count))
    assert (guessed == found).sum() >= 0.9 * count
    assert (look_up(index, keys, absent)[0] == -1).all()


def test_spare_room_in_the_list_is_not_indexed():
    keys = np.arange(100)
    assert look_up(index_of(keys, 40), keys, keys)[0].tolist() == [*range(40), *[-1] * 60]
