"""How long and how many the walks must be, from a pilot: the paper's ℓ₂-norm tester, used to choose and not to reject.

The spread of a walk is one over the squared norm of its distribution: the number of vertices that it truly reaches.
With s samples among n vertices, a sample collides about s × spread² / n times with the others, and the noise in the
eigenvalues of the normalised collisions is two over the root of that. A cut shows if its contrast stands above this.
"""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from hcd.errors import NotClusterable
from hcd.oracle.adjacency import Adjacency, stream
from hcd.oracle.dot_products import per_degree, tabulate
from hcd.oracle.walks import Walk, run_random_walks

MOST_SAMPLES = 4096
MOST_CLUSTERS = 200
# The walk's eigenvalue for two siblings of conductance 0.2, the weakest clusters that are sought.
_WEAKEST = 0.62
_PILOTS = 16
_FEWEST_WALKERS = 128
_MOST_STEPS = 10
_STALLED = 1.3


class Plan(NamedTuple):
    walk: Walk
    samples: int
    spread: float
    vertices: float  # an estimate of those that have edges

    @property
    def noise(self) -> float:
        return 2 * sqrt(self.vertices / self.samples) / self.spread


def contrast(eigenvalue: float | np.ndarray, steps: int) -> float | np.ndarray:
    """What is left of an eigenvalue of the walk in the collisions of two lazy walks."""
    return (eigenvalue ** (steps - 1) * (1 + eigenvalue) / 2) ** 2


def walk_eigenvalue(seen: float | np.ndarray, steps: int) -> np.ndarray:
    """The inverse of `contrast`."""
    grid = np.linspace(0, 1, 4097)
    return np.asarray(np.interp(seen, contrast(grid, steps), grid))


def plan_walks(graph: Adjacency, samples: int, clarity: float, reads: int, seed: int) -> Plan:
    """The shortest walks under which the weakest cut sought stands `clarity` times above the noise.

    More samples make up for a small shortfall. If no length will do, the plan is the one that sees most.
    """
    sample = graph.sample(samples, stream(seed, 0))
    vertices = min(float(sample.stands_for.sum()), graph.vertices)
    pilots = sample.vertices[:: ceil(len(sample.vertices) / _PILOTS)]
    most_walkers = max(2048, graph.entries // (2 * samples))
    tried: list[Plan] = []
    for steps in range(2, _MOST_STEPS + 1):
        needed = 2 * clarity * sqrt(vertices / samples) / float(contrast(_WEAKEST, steps))
        walk = Walk(int(np.clip(0.6 * needed, _FEWEST_WALKERS, most_walkers)), steps, reads, True)
        spread = _spread(graph, pilots, walk, graph.entries / vertices, stream(seed, steps))
        # Samples cost eigenvalue work, which is worth more where a longer walk would read much.
        most_samples = max(samples, 1664 if walk.walkers > _FEWEST_WALKERS else 1280)
        wanted = max(samples, ceil(samples * (needed / spread) ** 2))
        tried.append(Plan(walk, min(wanted, most_samples), spread, vertices))
        if wanted <= min(most_samples, max(samples, vertices)):
            return tried[-1]
        if len(tried) > 1 and spread < _STALLED * tried[-2].spread:
            break
    if walk.walkers > 4 * spread and spread * MOST_CLUSTERS < vertices:
        raise NotClusterable(
            f"walks of {walk.steps} steps stay within about {spread:,.0f} of {vertices:,.0f} vertices, as on a ring, "
            f"a mesh or more than {MOST_CLUSTERS} small clusters"
        )
    return min(tried, key=lambda plan: (float(walk_eigenvalue(clarity * plan.noise, plan.walk.steps)), plan.noise))


def _spread(graph: Adjacency, pilots: np.ndarray, walk: Walk, degree: float, seed: int) -> float:
    table = tabulate(run_random_walks(graph, pilots, walk, seed), len(pilots))
    norms = np.bincount(table.owner, table.mass * per_degree(graph, table) * degree, len(pilots))
    return float(1 / np.median(np.where(norms > 0, norms, 1)))
