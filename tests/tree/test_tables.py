import pickle
import subprocess
import sys
import weakref

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hcd.kernels.graph import from_edges
from hcd.tree.describe import describe
from hcd.tree.nodes import COLUMNS
from hcd.tree.tables import TABLES, from_tables, to_tables
from tests.support.shapes import members, random_tree, shaped


def write(tree, folder):
    for name, table in to_tables(tree).items():
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=16)


@pytest.mark.parametrize(
    "make",
    [
        lambda: shaped(0),
        lambda: shaped(1),
        lambda: shaped(2, [0], [1], ids=["007", "é"]),
        lambda: random_tree(90, 0)[0],
    ],
)
def test_a_tree_survives_parquet(make, tmp_path):
    write(make(), tmp_path)
    tree, loaded = make(), from_tables({name: pq.read_table(tmp_path / f"{name}.parquet") for name in TABLES})
    loaded = pickle.loads(pickle.dumps(loaded))
    for name in ("linkage", "ids", "order", "split_depth", "cost", "depth", "exact", "balance"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(tree, name), strict=True)
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(loaded.nodes, name), getattr(tree.nodes, name), strict=True)
    assert loaded.arrow_ids.equals(tree.arrow_ids)
    assert loaded.community_table.to_pylist() == tree.community_table.to_pylist()
    assert np.array_equal(loaded.communities(tree.community_table.num_rows), tree.communities())


def test_the_members_of_a_node_are_a_range_query(tmp_path):
    tree, _ = random_tree(90, seed=1)
    write(tree, tmp_path)
    query = """select leaf.id from read_parquet($file) leaf, read_parquet($file) node
        where node.node = 170 and leaf.size = 1 and leaf.start >= node.start and leaf.start < node.stop
        order by leaf.start"""
    rows = duckdb.execute(query, {"file": str(tmp_path / "nodes.parquet")}).fetchall()
    assert [vertex for (vertex,) in rows] == members(tree)[170]


def test_a_loaded_tree_needs_no_compiler(tmp_path):
    write(random_tree(90, seed=2)[0], tmp_path)
    script = """
import sys, pyarrow.parquet as pq
from hcd.tree.newick import newick
from hcd.tree.tables import TABLES, from_tables, to_tables
tree = from_tables({name: pq.read_table(f"{sys.argv[1]}/{name}.parquet") for name in TABLES})
tree.linkage, tree.cut(3), tree.communities(tree.communities().max() + 1), tree.lookup.leaves(["7"])
list(newick(tree)), to_tables(tree)
print("numba" in sys.modules, "scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False False\n"


def test_a_tree_lets_go_of_its_graph_once_it_has_tables():
    graph = from_edges(2, [0], [1])
    weights = weakref.ref(graph.weights)
    tree = describe(graph, pa.array([5, 6]), np.arange(2), np.zeros(1), exact=False, balance=0.25)
    del graph
    loaded = from_tables(to_tables(tree))
    assert weights() is None
    assert (loaded.cost, loaded.exact, loaded.balance) == (2, False, 0.25)
