"""Gives back the weight of vertices that calibration cannot mend.

Under decay a vertex may have a few new pairs, which are certain to stay, and a few old ones. If all of those are
dropped, nothing that may be adjusted is left. Its missing weight then goes to pairs that cross no cut far
lighter than the vertex itself.
"""

import numpy as np

from hcd.kernels.jit import borrowing
from hcd.sketch.connectivity import LINK, connectivity, strengthen
from hcd.sketch.packing import widen
from hcd.sketch.pairs import Pairs, ends_of

_TOLERANCE = 0.005


def mend(pairs: Pairs, degrees: np.ndarray) -> None:
    """Changes the weights in place."""
    low, high = ends_of(pairs.keys)
    missing = degrees - np.bincount(low, pairs.weights, len(degrees)) - np.bincount(high, pairs.weights, len(degrees))
    if not (short := missing > _TOLERANCE * degrees).any():
        return
    rows = np.flatnonzero(short[low] | short[high])
    ends = np.stack([low[rows], high[rows]])
    light, heavy = np.where(degrees[ends[0]] <= degrees[ends[1]], ends, ends[::-1])
    links, bounds = np.zeros(len(degrees), LINK), np.empty(len(rows))
    strengthen(links, pairs, int(degrees.argmax()))
    _look_up(links, light, heavy, bounds)
    weights = pairs.weights[rows]
    fit = short[light] & (np.maximum(bounds, weights) >= degrees[light] / 4)
    # The heavier a neighbour, the less it minds.
    shares = weights[fit] / degrees[light[fit]] * degrees[heavy[fit]]
    pairs.weights[rows[fit]] += missing[light[fit]] * (shares / np.bincount(light[fit], shares)[light[fit]])


@borrowing
def _look_up(links: np.ndarray, ones: np.ndarray, others: np.ndarray, bounds: np.ndarray) -> None:
    for pair in range(len(bounds)):
        bounds[pair] = widen(connectivity(links, ones[pair], others[pair]))
