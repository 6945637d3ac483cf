import numpy as np
import pytest

from hcd import Sparsifier

ARRIVALS = 300_000


@pytest.fixture(scope="module")
def sketch():
    """Each arrival's weight is its number."""
    numbers = np.arange(ARRIVALS)
    sketch = Sparsifier(4, 0)
    sketch.update(1000 + numbers % 97, 2000 + numbers % 89, numbers)
    return sketch


def test_by_default_it_is_the_last_arrivals(sketch):
    assert sketch.recent()[2].tolist() == list(range(ARRIVALS - 2048, ARRIVALS))


@pytest.mark.parametrize("span", [0, 1, 2048, 2049, 10_000, 140_000, ARRIVALS])
def test_any_span_is_covered_evenly(sketch, span):
    source, target, numbers = sketch.recent(since=ARRIVALS - span)
    assert min(span, 510) <= len(numbers) <= min(span, 2048)
    assert np.array_equal(source, 1000 + numbers % 97)
    assert np.array_equal(target, 2000 + numbers % 89)
    assert (numbers >= ARRIVALS - span).all()
    assert np.diff([ARRIVALS - span, *numbers, ARRIVALS]).max() <= 1 + span / 250


def test_a_periodic_stream_is_not_sampled_in_step(sketch):
    assert 0.4 < np.mean(sketch.recent(since=0)[2] % 2) < 0.6


def test_ids_are_those_of_edges():
    sketch = Sparsifier()
    sketch.update(["a", 1], [1, 2])
    assert [column.tolist() for column in sketch.recent(since=1)] == [["1"], ["2"], [1.0]]
