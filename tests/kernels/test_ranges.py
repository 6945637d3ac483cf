import numpy as np
import pytest

from hcd.kernels.ranges import argmin, range_minimum


@pytest.mark.parametrize("length", [1, 2, 31, 32, 33, 64, 97, 1000, 5000])
@pytest.mark.parametrize("distinct", [2, 40, 10**6])
def test_the_first_minimum_of_a_range_is_found(length, distinct):
    random = np.random.default_rng(length)
    values = random.integers(distinct, size=length).astype(np.int32)
    ranges = range_minimum(values)
    for first, last in np.sort(random.integers(length, size=(200, 2))).tolist():
        assert argmin(ranges, first, last + 1) == first + values[first : last + 1].argmin()


def test_the_index_is_small():
    assert range_minimum(np.zeros(0, np.int32)).spans.size == 0
    ranges = range_minimum(np.zeros(1_000_000, np.int32))
    assert ranges.unbeaten.nbytes + ranges.spans.nbytes < 6_000_000
