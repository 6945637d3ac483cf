"""Graphs with known groups, and scores for finding them again."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def adjacency(source, target, n, weight=None):
    half = sparse.csr_array((np.ones(len(source)) if weight is None else weight, (source, target)), shape=(n, n))
    return half + half.T


def block_edges(random, sizes, degree, stray):
    """Random blocks with about `degree` edges a vertex within, and `stray` a vertex to anywhere; and their labels."""
    sizes = np.asarray(sizes)
    label = np.repeat(np.arange(len(sizes)), sizes)
    source = np.repeat(np.arange(len(label)), degree // 2)
    target = (sizes.cumsum() - sizes)[label[source]] + random.integers(sizes[label[source]])
    anywhere = random.integers(len(label), size=(2, int(stray * len(label) / 2)))
    return np.r_[source, anywhere[0]], np.r_[target, anywhere[1]], label


def blocks(sizes, degree=20, stray=1, seed=0, spread=0):
    """The adjacency and labels of shuffled random blocks, with log-normal weights of the given spread."""
    random = np.random.default_rng(seed)
    source, target, label = block_edges(random, sizes, degree, stray)
    name = random.permutation(len(label))
    weight = random.lognormal(0, spread, len(source))
    return adjacency(name[source], name[target], len(label), weight), label[name.argsort()]


def accounts(n, rings=20, seed=0, degree=6, attachment=0.5):
    """Payments with hubs, a quarter of the accounts in small components, and planted rings of 8 to 30 accounts.

    Within a ring 60% to 90% of the pairs are linked, and a member has `attachment` edges to the crowd on average.
    Returns the adjacency and the members of each ring.
    """
    random = np.random.default_rng(seed)
    ring_sizes = random.integers(8, 31, rings)
    crowd = 3 * n // 4
    popularity = 1 / np.arange(1, crowd + 1) ** 0.8
    popularity /= popularity.sum()
    payers = random.integers(crowd, size=crowd * degree // 2)
    edges, members, first = [(payers, random.choice(crowd, len(payers), p=popularity))], [], crowd
    for size in ring_sizes:
        ring = np.arange(first, first := first + size)
        pairs = ring[np.array(np.triu_indices(size, 1))]
        outward = random.choice(ring, max(int(attachment * size), 1))
        edges += [pairs[:, random.random(pairs.shape[1]) < random.uniform(0.6, 0.9)]]
        edges += [(outward, random.choice(crowd, len(outward), p=popularity))]
        members.append(ring)
    while first < n:
        size = min(random.integers(2, 13), n - first)
        later = np.arange(1, size)
        edges += [(first + later, first + random.integers(later)), first + random.integers(size, size=(2, size // 4))]
        first += size
    name = random.permutation(n)
    source, target = name[np.concatenate(edges, axis=1)]
    return adjacency(source, target, n), [name[ring] for ring in members]


def are_connected(matrix, labels):
    edges = sparse.coo_array(matrix)
    within = labels[edges.row] == labels[edges.col]
    kept = sparse.coo_array((edges.data[within], (edges.row[within], edges.col[within])), edges.shape)
    return connected_components(kept)[0] == labels.max() + 1


def overlaps(found, true):
    """For each true group, its Jaccard overlap with the found group that matches it best."""
    table = sparse.csr_array((np.ones(len(true)), (true, found))).tocoo()
    best = np.zeros(true.max() + 1)
    either = np.bincount(true)[table.row] + np.bincount(found)[table.col] - table.data
    np.maximum.at(best, table.row, table.data / either)
    return best


def rings_on_top(tree, rings):
    """How many rings match, by a Jaccard overlap of 0.8, one of as many tightest cores of 7 to 40 members."""
    cores = (set(members) for members in tree.core_table["members"].to_pylist())
    tightest = [core for core in cores if 7 <= len(core) <= 40][: len(rings)]
    return sum(any(len(group & ring) >= 0.8 * len(group | ring) for group in tightest) for ring in map(set, rings))


def adjusted_rand(first, second):
    """The agreement of two labellings: 1 if they are the same, and 0 by chance."""
    joint = sparse.csr_array((np.ones(len(first)), (first, second))).data
    both, left, right = (counts @ (counts - 1.0) for counts in (joint, np.bincount(first), np.bincount(second)))
    chance = left * right / (len(first) * (len(first) - 1))
    return (both - chance) / ((left + right) / 2 - chance)
