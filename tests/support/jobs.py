"""Generated graphs like those of hcd's users, with the groups that they were made from."""

import numpy as np

from tests.support.planted import adjacency


def _within(random, label, members):
    """For each of `members`, a vertex with the same label. Labels are sorted."""
    size = np.bincount(label)
    return (size.cumsum() - size)[label[members]] + random.integers(size[label[members]])


def _draw(random, scales, edges_a_vertex):
    """For each scale, so many edges a vertex within its groups."""
    n, pairs = len(scales[0]), []
    for label, count in zip(scales, edges_a_vertex, strict=True):
        source = np.r_[np.tile(np.arange(n), int(count)), random.choice(n, int(count % 1 * n), replace=False)]
        pairs.append((source, _within(random, label, source)))
    return np.concatenate(pairs, axis=1)


def _shuffled(random, source, target, scales, weight=None):
    name = random.permutation(len(scales[0]))
    return adjacency(name[source], name[target], len(name), weight), [label[name.argsort()] for label in scales]


def firm(seed, divisions=4):
    """Divisions of 6 departments of 5 teams of 20 to 40 people."""
    random = np.random.default_rng(seed)
    team = np.repeat(np.arange(30 * divisions), random.integers(20, 41, 30 * divisions))
    scales = [team // 30, team // 5, team]
    return _shuffled(random, *_draw(random, [0 * team, *scales], [0.3, 1.2, 3, 9]), scales)


def service_map(seed):
    """Five domains of 7 teams. Nearly every service also calls four hubs, labelled -1, and far more often."""
    random = np.random.default_rng(seed)
    team = np.repeat(np.arange(35), random.integers(9, 17, 35))
    n, scales = len(team), [team // 7, team]
    source, target = _draw(random, [0 * team, *scales], [0.1, 0.7, 5])
    callers, hub = np.nonzero(random.random((n, 4)) < 0.85)
    traffic = random.lognormal(6, 1, n)
    weight = np.r_[traffic[source] * random.lognormal(0, 0.5, len(source)), traffic[callers] * (1 + 2 * hub)]
    labels = [np.r_[label, np.full(4, -1)] for label in scales]
    return _shuffled(random, np.r_[source, callers], np.r_[target, n + hub], labels, weight)


def knowledge_graph(seed, topics=150):
    """Two edges a vertex, of which 15% leave its topic."""
    random = np.random.default_rng(seed)
    topic = np.repeat(np.arange(topics), np.clip(random.lognormal(3.4, 0.7, topics), 12, 400).astype(int))
    return _shuffled(random, *_draw(random, [0 * topic, topic], [0.3, 1.7]), [topic])


def payments(seed, homes=3000, rings=9):
    """Edges from accounts to cards, devices and addresses, as two lists of ids; and the accounts of each ring.

    A third of the payments come through 12 shared addresses, and some from the device `unknown`. Rings take turns to
    pool their cards, to share one device, and to pass a card and a device along a chain.
    """
    random, edges, members = np.random.default_rng(seed), [], []

    def pay(account, card, device, address):
        device = "unknown" if random.random() < 0.03 else device
        address = f"shared-{random.integers(12)}" if address is None or random.random() < 0.33 else address
        edges.extend((account, end) for end in (f"card:{card}", f"device:{device}", f"ip:{address}"))

    for home in range(homes):
        for person in range(min(random.geometric(0.7), 4)):
            for _ in range(random.integers(1, 7)):
                own = f"{home}-{person}"
                pay(f"account:{own}", own, own if random.random() < 0.7 else home, home)
    for ring in range(rings):
        members.append([f"account:r{ring}-{place}" for place in range(random.integers(8, 21))])
        for place, account in enumerate(members[-1]):
            for _ in range(5):
                card, device = [random.integers(5, size=2), (place, 0), ((place + 1) // 2, place // 2)][ring % 3]
                pay(account, f"r{ring}-{card}", f"r{ring}-{device}", None)
    return tuple(map(list, zip(*edges, strict=True))), members


def hidden_rings(seed, n=20_000, each=4):
    """A social graph with a long tail of degrees, and the members of rings in it, by their sort.

    Camouflaged rings are new accounts with as many edges to popular ones as to each other. Hijacked ones are accounts
    that were there. In sharing ones, new accounts each use two of a few new things.
    """
    random = np.random.default_rng(seed)
    town = np.sort(random.integers(n // 400, size=n))
    fame = random.pareto(1.8, n) + 1
    source = np.repeat(np.arange(n), 4)
    rivals = [_within(random, town, source) for _ in range(2)]
    target = np.where(fame[rivals[0]] > fame[rivals[1]], *rivals)

    def popular(count):
        return random.choice(n, count, p=fame / fame.sum())

    def among(members):
        pairs = members[np.array(np.triu_indices(len(members), 1))]
        return pairs[:, random.random(pairs.shape[1]) < 0.65]

    edges, first = [(source, target), (random.integers(n, size=n), popular(n))], n
    rings = {"camouflaged": [], "hijacked": [], "sharing": []}
    for size in random.integers(14, 29, each):
        new, old = first + np.arange(size), random.choice(n, size, replace=False)
        users, things = first + size + np.arange(size), first + 2 * size + np.arange(size // 3)
        first = things[-1] + 1
        cover = np.repeat(new, size // 2)
        used = np.ravel([random.choice(things, 2, replace=False) for _ in users])
        edges += [among(new), (cover, popular(len(cover))), among(old), (np.repeat(users, 2), used)]
        edges += [(users, popular(size))]
        for sort, members in zip(rings, (new, old, np.r_[users, things]), strict=True):
            rings[sort].append(members)
    return adjacency(*np.concatenate(edges, axis=1), first), rings


def matched(groups, rings, least=0.7):
    """How many of the rings have that Jaccard overlap with one of the groups."""
    groups = list(map(set, groups))
    return sum(any(len(group & ring) >= least * len(group | ring) for group in groups) for ring in map(set, rings))
