"""The top of a subtree: as much as can be sent or drawn."""

import heapq

from hcd.tree.nodes import Nodes


def top_nodes(nodes: Nodes, root: int, most: int, levels: int) -> list[int]:
    """At most `most` nodes, up to `levels` below `root`, each after its parent. The largest are opened first."""
    listed, closed, deepest = [root], [-root], int(nodes.depth[root]) + levels
    while closed and len(listed) + 2 <= most:
        node = -heapq.heappop(closed)  # a later node is never smaller
        if nodes.left[node] >= 0 and int(nodes.depth[node]) < deepest:
            for child in (int(nodes.left[node]), int(nodes.right[node])):
                listed.append(child)
                heapq.heappush(closed, -child)
    return listed
