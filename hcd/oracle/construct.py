"""Preprocessing: the paper's ConstructTree (Algorithm 3), with the checks that decide whether to answer at all."""

from enum import IntEnum
from math import ceil
from typing import NamedTuple

import numpy as np

from hcd.errors import NotClusterable
from hcd.oracle.adjacency import Adjacency, Sample, stream
from hcd.oracle.dot_products import per_degree, regroup, spectral_dot_products, tabulate, with_groups, without_spikes
from hcd.oracle.levels import leaf_paths
from hcd.oracle.partition import ABOVE_NOISE, FEWEST_MEMBERS, LEAST_EIGENVALUE, Partition, refine_partition
from hcd.oracle.plan import MOST_CLUSTERS, MOST_SAMPLES, Plan, plan_walks, walk_eigenvalue
from hcd.oracle.queries import Placer, TreeSketch
from hcd.oracle.walks import Visits, Walk, run_random_walks

_FIRST_SAMPLES = 512
_SAMPLES_A_CLUSTER = 16
_CLARITY, _CLOSER_LOOK = 1.3, 3.0
_SURELY_SEEN = 10  # a cluster that expects this many samples gets enough of them 99 times in 100
_QUERY_CLARITY = 4.0
_FEWEST_QUERY_WALKERS = 32
_CHECKED_EDGES = 200
_MOST_UNPLACED, _MOST_CUT = 0.15, 0.35

_Use = IntEnum("_Use", "SYMMETRY WEIGHTS PILOT SAMPLE WALKS QUERIES CHECK MORE")


class Findings(NamedTuple):
    sizes: np.ndarray  # the estimated vertices of each leaf
    samples: int
    smallest_visible: int
    weakest_visible: float


class _Survey(NamedTuple):
    plan: Plan
    sample: Sample
    table: Visits
    gram: np.ndarray
    partition: Partition

    @property
    def leaf(self) -> np.ndarray:
        """Of each sample, or -1."""
        leaf = np.full(len(self.gram), -1)
        for label, members in enumerate(self.partition.leaves):
            leaf[members] = label
        return leaf

    @property
    def smallest_visible(self) -> int:
        return max(ceil(self.plan.vertices * _SURELY_SEEN / self.plan.samples), FEWEST_MEMBERS + 1)

    @property
    def weakest_visible(self) -> float:
        """The conductance of two siblings whose contrast would just stand clear of the noise that was met."""
        eigenvalue = walk_eigenvalue(ABOVE_NOISE * self.partition.noise, self.plan.walk.steps)
        return (1 - max(float(eigenvalue), LEAST_EIGENVALUE)) / 2


def construct_tree(graph: Adjacency, omega: float, seed: int) -> tuple[TreeSketch, Findings, Placer]:
    if not graph.entries:
        raise NotClusterable("the graph has no edges")
    graph.check_symmetry(stream(seed, _Use.SYMMETRY))
    survey = _survey_until_clear(graph, seed)
    _check_partition(survey)
    sketch = _sketch_of(graph, survey, stream(seed, _Use.QUERIES))
    placer = Placer(graph, sketch)
    _check_answers(graph, placer, sketch.walk.reads, stream(seed, _Use.CHECK))
    growth = min(survey.plan.vertices ** (0.5 - omega), sketch.walk.walkers / _FEWEST_QUERY_WALKERS)
    if growth > 1:
        sketch = _with_larger_table(graph, survey, sketch, placer, growth, stream(seed, _Use.MORE))
        placer = Placer(graph, sketch)
    sizes = np.array([survey.sample.stands_for[members].sum() for members in survey.partition.leaves])
    sizes *= survey.plan.vertices / survey.sample.stands_for.sum()
    return sketch, Findings(sizes, len(survey.gram), survey.smallest_visible, survey.weakest_visible), placer


def _survey_until_clear(graph: Adjacency, seed: int) -> _Survey:
    """Starts again with more samples if there are many or small clusters, and with more walks if a cut is faint."""
    reads = graph.reads_per_step(stream(seed, _Use.WEIGHTS))
    samples, clarity = _FIRST_SAMPLES, _CLARITY
    while True:
        plan = plan_walks(graph, samples, clarity, reads, stream(seed, _Use.PILOT))
        survey = _survey(graph, plan, seed)
        partition = survey.partition
        wanted = min(_samples_wanted(survey), MOST_SAMPLES, 8 * ceil(plan.vertices))
        if plan.samples < wanted and partition.directions <= MOST_CLUSTERS:
            samples = wanted
        elif partition.faint and clarity < _CLOSER_LOOK:
            clarity = _CLOSER_LOOK
        else:
            return survey


def _samples_wanted(survey: _Survey) -> int:
    """Twice what is just enough, so that the next survey is likely the last."""
    partition, samples = survey.partition, survey.plan.samples
    smallest = min(map(len, partition.leaves), default=samples)
    if np.mean(survey.leaf < 0) > _MOST_UNPLACED / 3 and not partition.blurred:
        return 4 * samples
    if samples < _SAMPLES_A_CLUSTER * partition.directions:
        return 2 * _SAMPLES_A_CLUSTER * partition.directions
    # A cluster that was only just seen suggests others that were not.
    return 2 * samples * _SURELY_SEEN // smallest if smallest < _SURELY_SEEN else samples


def _survey(graph: Adjacency, plan: Plan, seed: int) -> _Survey:
    sample = graph.sample(plan.samples, stream(seed, _Use.SAMPLE))
    count = len(sample.vertices)
    table = tabulate(run_random_walks(graph, sample.vertices, plan.walk, stream(seed, _Use.WALKS)), count)
    gram = spectral_dot_products(graph, table, count)
    return _Survey(plan, sample, table, gram, refine_partition(without_spikes(gram), plan.walk.steps))


def _check_partition(survey: _Survey) -> None:
    partition, samples = survey.partition, len(survey.gram)
    blurred, unplaced = sum(map(len, partition.blurred)) / samples, np.mean(survey.leaf < 0)
    if blurred > _MOST_UNPLACED / 3:
        raise NotClusterable(
            f"{blurred:.0%} of {samples:,} sampled vertices lie in parts that have sparse cuts, "
            "but whose clusters shade into each other"
        )
    if unplaced > _MOST_UNPLACED:
        raise NotClusterable(
            f"{unplaced:.0%} of {samples:,} sampled vertices lie in no cluster of about "
            f"{survey.smallest_visible:,} vertices or more, the least that it can see"
        )
    if len(partition.leaves) < 2:
        raise NotClusterable(
            f"walks mix through the graph as through one cluster. It may miss clusters of under about "
            f"{survey.smallest_visible:,} vertices, or of conductance above {survey.weakest_visible:.2f}"
        )


def _sketch_of(graph: Adjacency, survey: _Survey, seed: int) -> TreeSketch:
    plan, leaf = survey.plan, survey.leaf
    members = np.bincount(leaf[leaf >= 0])
    table = regroup(survey.table, leaf)
    table = table._replace(mass=per_degree(graph, table) / members.astype(np.float32)[table.owner])
    products = with_groups(survey.gram, leaf)[1] / (np.outer(members, members) - np.diag(members))
    # Enough collisions to tell the two most alike leaves apart, given how much of the graph the table covers.
    scale = np.sqrt(products.diagonal())
    weakest = max(np.linalg.eigvalsh(products / np.outer(scale, scale))[0], 0.05)
    coverage = members.sum() * plan.spread / plan.vertices
    walkers = max(ceil((_QUERY_CLARITY / weakest) ** 2 / coverage), _FEWEST_QUERY_WALKERS)
    walk = Walk(walkers, plan.walk.steps + 2, plan.walk.reads, False)
    return TreeSketch(leaf_paths(survey.gram, leaf, plan.walk.steps), table, np.linalg.pinv(products), walk, seed)


def _check_answers(graph: Adjacency, placer: Placer, reads: int, seed: int) -> None:
    """Places both ends of fresh edges. Clusters that fit only the sample fail here."""
    starts = graph.sample(_CHECKED_EDGES, seed).vertices
    steps = run_random_walks(graph, starts, Walk(1, 1, reads, False), stream(seed, 0))
    first, second = placer.place(starts[steps.owner])[:, -1], placer.place(steps.vertex)[:, -1]
    if (unplaced := np.mean(first < 0)) > _MOST_UNPLACED:
        raise NotClusterable(f"{unplaced:.0%} of {len(first)} vertices that it tried fit none of the clusters it found")
    if (cut := np.mean((first != second) | (first < 0))) > _MOST_CUT:
        raise NotClusterable(f"the clusters that it found cut {cut:.0%} of {len(first)} sampled edges")


def _with_larger_table(
    graph: Adjacency, survey: _Survey, sketch: TreeSketch, placer: Placer, growth: float, seed: int
) -> TreeSketch:
    """The trade that ω sets: walks from `growth` times the samples, and as many times fewer for a query."""
    starts = graph.sample(ceil((growth - 1) * survey.plan.samples), seed).vertices
    labels = placer.place(starts)[:, -1]
    starts, leaf = starts[labels >= 0], sketch.paths[:, -1].argsort().astype(np.int32)[labels[labels >= 0]]
    visits = run_random_walks(graph, starts, survey.plan.walk, stream(seed, 0))
    members = np.array(list(map(len, survey.partition.leaves)), np.float32)
    old = sketch.table._replace(mass=sketch.table.mass * members[sketch.table.owner])
    new = Visits(visits.vertex, leaf[visits.owner], per_degree(graph, visits))
    table = tabulate(Visits(*map(np.concatenate, zip(old, new, strict=True))), len(members))
    members += np.bincount(leaf, minlength=len(members))
    table = table._replace(mass=table.mass / members[table.owner])
    return sketch._replace(table=table, walk=sketch.walk._replace(walkers=ceil(sketch.walk.walkers / growth)))
