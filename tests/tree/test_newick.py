import pytest

from hcd.tree.newick import newick
from tests.support.shapes import random_tree, shaped


def test_ids_stay_text():
    tree = shaped(3, ids=["(x:1);", "it's", "a_b [c]"])
    assert "".join(newick(tree)) == "('(x:1);':3,('it''s':2,'a_b [c]':2):1);\n"


@pytest.mark.parametrize(("n", "text"), [(0, ";\n"), (1, "0;\n"), (2, "(0:2,1:2);\n")])
def test_the_smallest_trees(n, text):
    assert "".join(newick(shaped(n))) == text


def test_the_text_follows_the_linkage():
    tree, _ = random_tree(200, seed=0)
    texts, heights = [str(leaf) for leaf in range(200)], [0] * 200
    for left, right, height, _ in tree.linkage.astype(int):
        texts.append(f"({texts[left]}:{height - heights[left]},{texts[right]}:{height - heights[right]})")
        heights.append(height)
    assert "".join(newick(tree)) == texts[-1] + ";\n"


def test_a_very_deep_tree_comes_in_chunks():
    n = 40_000
    chunks = list(newick(shaped(n, left_size=lambda size: size - 1)))
    assert len(chunks) > 2
    assert "".join(chunks) == "(" * (n - 1) + "0:2," + ":1,".join(f"{leaf}:{leaf + 1})" for leaf in range(1, n)) + ";\n"
