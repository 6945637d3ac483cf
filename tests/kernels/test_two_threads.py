import numpy as np
import pytest

from hcd.kernels.two_threads import in_halves, one_ahead


@pytest.mark.parametrize("count", [0, 1, 7, 300_001])
def test_halves_cover_each_row_once(count):
    marks = np.zeros(count, int)
    in_halves(count, lambda half, rows: np.add(marks[rows], 1 + half, out=marks[rows]))
    assert marks.tolist() == [1] * (count // 2) + [2] * (count - count // 2)


@pytest.mark.parametrize("steps", [0, 1, 2, 9])
def test_steps_come_in_order(steps):
    assert list(one_ahead(str, range(steps))) == [str(step) for step in range(steps)]


def test_an_error_on_the_other_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_halves(10**6, lambda half, _: 1 / (1 - half))
    with pytest.raises(ZeroDivisionError):
        list(one_ahead(lambda step: 1 / (3 - step), range(5)))
