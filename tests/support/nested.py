"""Trees whose levels, cores and hubs are given, not searched for. Their figures come from the plain definitions."""

import itertools

import numpy as np
import pyarrow as pa

from hcd.tree.communities.find import Found
from tests.support.published import publish_tree
from tests.support.shapes import shaped

_FIGURES = {
    "size": pa.int32(),
    **dict.fromkeys(("inside", "leaving", "conductance", "density"), pa.float64()),
    "heaviest": pa.int32(),
}
_PIECES = pa.list_(pa.struct(dict.fromkeys(("piece", "into", "step"), pa.int32())))


def nested(*levels, default=0, cores=(), hubs=()):
    """Each level is a list of groups of text ids. Every group and core adds a clique, heavier the finer it is."""
    ids = [vertex for group in levels[-1] for vertex in group]
    levels = [sorted(([*map(ids.index, group)] for group in level), key=len, reverse=True) for level in levels]
    cores = [sorted(map(ids.index, core)) for core in cores]
    matrix = np.zeros((len(ids), len(ids)))
    for depth, groups in enumerate([*levels, cores]):
        for first, second in (pair for group in groups for pair in itertools.permutations(group, 2)):
            matrix[first, second] += 10**depth * (1 + (first + second) / 1024)
    ends = np.triu(matrix).nonzero()
    tree = shaped(len(ids), *ends, matrix[ends], ids=ids)

    labels = np.zeros((len(ids), len(levels)), np.int32)
    groups = []
    for level, label, group in ((i, *each) for i in range(len(levels)) for each in enumerate(levels[i])):
        labels[group, level] = label
        parent = labels[group[0], level - 1] if level else None
        groups.append({"level": level, "community": label, "parent": parent, **_figures(matrix, group)})
    communities = [{**row, "pieces": [{"piece": row["community"]}]} for row in groups if row["level"] == default]
    dense = [{**_figures(matrix, core), "members": core} for core in cores]
    dense = [{**row, "community": labels[row["heaviest"], default]} for row in dense]
    damped = [{"node": ids.index(hub), "id": hub, "neighbours": 99 - i, "damping": 0.25} for i, hub in enumerate(hubs)]

    def table(rows, **types):
        return pa.Table.from_pylist(rows, pa.schema(types))

    label, number = pa.int32(), pa.float64()
    dense.sort(key=lambda row: -row["tightness"])
    tables = {
        "communities": table(communities, community=label, **_FIGURES, pieces=_PIECES),
        "levels": table(groups, level=label, community=label, parent=label, **_FIGURES, tightness=number),
        "cores": table(dense, community=label, **_FIGURES, tightness=number, members=pa.list_(label)),
        "hubs": table(damped, node=label, id=pa.large_string(), neighbours=label, damping=number),
    }
    tree.contents._found = Found(labels, default, labels[:, default].copy(), tables)
    return tree


def publish_nested(folder, *levels, **choices):
    return publish_tree(folder, nested(*levels, **choices))


def _figures(matrix, group):
    size, volume, twice = len(group), matrix[group].sum(), matrix[np.ix_(group, group)].sum()
    return {
        "size": size,
        "inside": twice / 2,
        "leaving": volume - twice,
        "conductance": (volume - twice) / (min(volume, matrix.sum() - volume) or 1),
        "density": twice / max(size * (size - 1), 1),
        "heaviest": max(group, key=lambda leaf: matrix[leaf].sum()),
        "tightness": twice / (volume or 1) * twice / size,
    }


def names(kind, first, stop):
    return [f"{kind}:{number}" for number in range(first, stop)]


# Five teams in three departments in two firms. The last team is a firm of its own.
A, B, C, D, E = names("a", 0, 7), names("b", 0, 6), names("c", 0, 5), names("d", 0, 4), names("e", 0, 3)
FIRMS, DEPARTMENTS, TEAMS = [A + B + C + D, E], [A + B, C + D, E], [A, B, C, D, E]


def publish_firms(folder):
    """Two versions. In the second b:5 has gone over to team A, and one core spans two departments."""
    publish_nested(folder, FIRMS, DEPARTMENTS, TEAMS, default=1)
    teams = [A + B[5:], B[:5], C, D, E]
    return publish_nested(folder, FIRMS, DEPARTMENTS, teams, default=1, cores=[B[:2] + C[:2]], hubs=["c:0", "a:1"])
