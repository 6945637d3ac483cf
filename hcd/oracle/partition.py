"""From the samples' dot products to their finest clusters: RefinePartition, from the top down."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import linalg

from hcd.oracle.plan import walk_eigenvalue

FEWEST_MEMBERS = 4
# Eigenvalues over the noise: worth a closer look, and good enough to split by.
_FAINT, ABOVE_NOISE = 1.25, 1.8
_LEAST_NOISE = 1e-3
_MOST_CONDUCTANCE, LEAST_EIGENVALUE = 1 / 3, 0.5
_SPARSE_CUT = 0.75  # a part with a second eigenvalue of its walk above this is no expander
_CORE, _BALL = np.cos(np.radians([30, 45]))
_IN_CORES = 0.85


@dataclass
class Partition:
    leaves: list[np.ndarray] = field(default_factory=list)  # positions in the sample; strays are in none
    blurred: list[np.ndarray] = field(default_factory=list)  # parts with a sparse cut but no distinct children
    faint: bool = False  # a cut is in doubt, which more walks may settle
    directions: int = 0  # how many clusters the eigenvalues suggest, whether or not they could be carved
    noise: float = 0.0  # the highest in any leaf


class Spectrum(NamedTuple):
    values: np.ndarray  # descending from 1
    vectors: np.ndarray
    noise: float


def refine_partition(gram: np.ndarray, steps: int) -> Partition:
    """Splits each parent in its own subspace, until every part looks like an expander (Algorithm 4)."""
    partition, parents = Partition(), [np.arange(len(gram))]
    while parents:
        parent = parents.pop()
        parent = parent[gram[np.ix_(parent, parent)].any(axis=1)]
        if len(parent) < FEWEST_MEMBERS:
            continue
        spectrum = _spectrum(gram[np.ix_(parent, parent)])
        counts = count_children(spectrum, steps, ABOVE_NOISE)
        for count in counts:
            children = carve_balls(subgraph_projection(spectrum, count))
            if children:
                parents += [parent[child] for child in children]
                break
        else:
            partition.directions += max(counts, default=1)
            if counts and walk_eigenvalue(spectrum.values[1], steps) > _SPARSE_CUT:
                partition.blurred.append(parent)
            else:
                partition.leaves.append(parent)
                partition.faint |= bool(count_children(spectrum, steps, _FAINT))
                partition.noise = max(partition.noise, spectrum.noise)
    return partition


def count_children(spectrum: Spectrum, steps: int, above_noise: float) -> list[int]:
    """CountChildren (Algorithm 11): the likely ranks, by the size of the gap after them. None for an expander."""
    values = spectrum.values
    of_walk = walk_eigenvalue(values, steps)
    conductance = 1 - of_walk.cumsum() / np.arange(1, len(values) + 1)
    sparse = (of_walk > LEAST_EIGENVALUE) & (conductance <= _MOST_CONDUCTANCE)
    rank = int(np.sum((values > above_noise * spectrum.noise) & sparse))
    gaps = -np.diff(values[1 : rank + 1])
    return (np.argsort(-gaps, kind="stable")[:3] + 2).tolist()


def subgraph_projection(spectrum: Spectrum, children: int) -> np.ndarray:
    """InitializeSubgraphProjMatrix (Algorithm 6): each sample's direction in the span of the children's centres.

    There the centres are orthogonal whatever the children's sizes, so ProjectedDistance becomes an angle.
    """
    return _unit(spectrum.vectors[:, :children])


def carve_balls(points: np.ndarray) -> list[np.ndarray]:
    """The members of balls around dense cores, or nothing if the points do not gather in such cores."""
    near = points @ points.T > _CORE
    free, density = np.ones(len(points), bool), near.sum(axis=1)
    centres = []
    while density.max() >= FEWEST_MEMBERS:
        representative = density.argmax()
        centres.append(_unit(points[near[representative] & free].sum(axis=0)))
        ball = free & (points @ centres[-1] > _BALL)
        ball[representative] = True
        free &= ~ball
        density = np.where(free, density - near[ball].sum(axis=0), 0)
        if len(centres) == points.shape[1]:
            break
    if not centres:
        return []
    nearest = (points @ np.transpose(centres)).argmax(axis=1)
    centres = [_unit(points[~free & (nearest == ball)].sum(axis=0)) for ball in range(len(centres))]
    closeness = points @ np.transpose(centres)
    nearest, best = closeness.argmax(axis=1), closeness.max(axis=1)
    balls = [np.flatnonzero((nearest == ball) & (best > _BALL)) for ball in range(len(centres))]
    # A single ball is progress too, if it sheds strays that made up the other directions.
    return balls if np.mean(best > _CORE) >= _IN_CORES and max(map(len, balls)) < len(points) else []


def _spectrum(gram: np.ndarray) -> Spectrum:
    """Normalised as a graph, a cluster of any size has an eigenvalue near 1. Only noise makes negative ones."""
    scale = 1 / np.sqrt(gram.sum(axis=1))
    values, vectors = linalg.eigh(gram * scale * scale[:, None], driver="evd", overwrite_a=True, check_finite=False)
    # An eigenvector that rests on a few samples, as in a tiny component, says nothing of the noise among the rest.
    widespread = np.square(vectors**2).sum(axis=0) <= 1 / min(len(gram) / 8, 16)
    return Spectrum(values[::-1], vectors[:, ::-1], max(float(-values[widespread.argmax()]), _LEAST_NOISE))


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-20)
