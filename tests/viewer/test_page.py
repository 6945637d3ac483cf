"""Reading trees that stay as they are."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.published import HOSTILE, publish_cliques, publish_tree, served
from tests.support.shapes import shaped

CROWD, TEAM, RING = ([f"{name}-{n}" for n in range(size)] for name, size in (("crowd", 150), ("team", 20), ("ring", 6)))
ODD = [*HOSTILE, "<img src=x onerror=alert(1)>", str(2**53 + 1), "all", " padded ", "a\u202eb", "x" * 1024]
SHOWN_AS = {"é\n\"'": "é\\u000a\"'", "\x1b[2J": "\\u001b[2J", "a\u202eb": "a\\u202eb"}
SPINE = '#icicle [role=treeitem][aria-level="1"]'


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """In version 2, team-0 has joined the ring."""
    store = tmp_path_factory.mktemp("store")
    publish_cliques(store, CROWD, TEAM, RING, ODD)
    publish_cliques(store, CROWD, TEAM[1:], [*RING, TEAM[0]], ODD)
    with served(store) as client:
        yield client.base_url


def test_a_click_opens_a_cluster_and_fetches_what_was_not_loaded(visit, address):
    tab = visit(address).open()
    total = len(CROWD + TEAM + RING + ODD)
    expect(tab("#trail")).to_have_text(f"All {total} vertices")
    expect(tab(SPINE)).to_have_class(re.compile("forced"))
    expect(tab("#detail")).to_contain_text("only for balance")
    before = set(tab("#icicle [role=treeitem]").evaluate_all("cells => cells.map(cell => cell.id)"))

    cell = tab('#icicle [aria-level="4"][aria-expanded="true"]').first
    node, size = cell.get_attribute("id"), re.search(r"(\d+) vertices", cell.get_attribute("aria-label"))[1]
    cell.click()
    expect(tab(SPINE)).to_have_id(node)
    expect(tab("#detail dd").first).to_have_text(size)
    assert set(tab("#icicle [role=treeitem]").evaluate_all("cells => cells.map(cell => cell.id)")) - before

    tab.page.go_back()
    expect(tab("#trail")).to_have_text(f"All {total} vertices")


def test_members_come_in_pages_with_the_heaviest_first(visit, address):
    tab = visit(address).open(version=1)
    tab("#list a", has_text="team-19").click()
    expect(tab("#detail .members .id")).to_have_text(TEAM[::-1][:12])
    tab("#detail [aria-label='Next page']").click()
    expect(tab("#detail .members .id")).to_have_text(TEAM[::-1][12:])
    expect(tab("#detail .pager")).to_contain_text("13–20 of 20")
    expect(tab("#detail")).not_to_contain_text("≈")


def test_hostile_ids_stay_text_in_the_page_and_in_links(visit, address):
    tab = visit(address).open()
    for vertex in ODD:
        shown = SHOWN_AS.get(vertex, vertex)
        if "\n" in vertex:  # which no field can hold
            tab("#search").fill(vertex[0])
            tab("#matches [role=option]", has_text=shown).click()
        else:
            tab.find(vertex)
        expect(tab("#detail h2")).to_have_text(shown)
        assert tab.state == {"vertex": vertex}
        assert tab("#icicle .chosen").text_content() == shown
        assert tab("script, img, iframe").count() == 3  # the page's own
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 1280


def test_integer_ids_keep_their_digits(visit, tmp_path):
    publish_cliques(tmp_path, [2**53, 2**53 + 1, 2**63 - 1], [1, 2, 3])
    with served(tmp_path) as client:
        tab = visit(client.base_url).open()
        tab("#detail .members a", has_text=str(2**53 + 1)).click()
        expect(tab("#detail h2")).to_have_text(str(2**53 + 1))
        assert tab.state == {"vertex": str(2**53 + 1)}
        tab.page.close()


def test_the_keyboard_reaches_everything(visit, address):
    tab = visit(address).open()
    keys = tab.page.keyboard
    expect(tab(SPINE)).to_be_visible()
    keys.press("/")
    keys.type("RING-")
    expect(tab("#matches [role=option]")).to_have_count(6)
    keys.press("ArrowDown")
    keys.press("Enter")
    expect(tab("#detail h2")).to_have_text("ring-5")

    keys.press("Escape")
    expect(tab("#icicle")).to_be_focused()
    keys.press("Home")
    expect(tab("#trail li")).to_have_count(0)
    for key in ["ArrowLeft"] * 9 + ["ArrowRight", "ArrowDown"]:
        keys.press(key)
    lower_half = max(tab('#icicle [aria-level="2"]').all(), key=lambda cell: cell.bounding_box()["y"])
    node = lower_half.get_attribute("id")
    expect(tab("#icicle")).to_have_attribute("aria-activedescendant", node)
    expect(tab("#tip")).to_be_visible()
    keys.press("Enter")
    expect(tab(SPINE)).to_have_id(node)
    keys.press("Escape")
    expect(tab("#trail li")).to_have_count(0)

    keys.press("Tab")
    expect(tab("#detail a").first).to_be_focused()
    keys.press("[")
    expect(tab("#version")).to_contain_text("Version 1")
    keys.press("]")
    expect(tab("#version")).to_contain_text("Version 2")


def test_a_link_shows_another_reader_the_same(visit, address):
    tab = visit(address).open()
    tab("#version").click()
    tab("#versions .choice", has_text="Version 1").click()
    expect(tab("#follow")).not_to_be_checked()
    tab("#tabs a", has_text="Tightest").click()
    expect(tab("#list .number", has_text="20")).to_have_count(1)
    tab("#range [name=max]").fill("6")
    tab("#range [name=max]").press("Enter")
    expect(tab("#list .number", has_text="20")).to_have_count(0)
    tab("#list a", has_text="ring-5").click()
    expect(tab("#detail .members .id")).to_have_text(RING[::-1])
    tab("#trail li a").first.click()
    expect(tab("#trail li")).to_have_count(1)

    other = visit(address).open(**tab.state)
    for part in ("#version", "#trail", "#detail", "#list"):
        expect(other(part)).to_have_text(tab(part).text_content())
    expect(other(SPINE)).to_have_id(tab(SPINE).get_attribute("id"))


def test_changes_name_the_vertex_that_moved(visit, address):
    tab = visit(address).open(vertex="team-0", version=1, list="changes")
    expect(tab("#list")).to_have_text("This is the first version.")
    before = tab("#detail .heading .chip").text_content()
    tab("#newer").click()
    expect(tab("#list")).to_contain_text("Since version 1: 1 moved.")
    after = tab("#detail .heading .chip").text_content()
    assert before != after
    expect(tab("#list li")).to_have_text(f"team-0{before}→{after}")


def test_an_unknown_id_names_the_version_and_offers_others(visit, address):
    tab = visit(address, refusals=True).open()
    tab.find("ring")
    expect(tab("#detail")).to_contain_text("Version 2 has no vertex with this id")
    expect(tab("#detail .members .id")).to_have_count(len(RING))
    expect(tab(SPINE)).to_be_visible()
    tab.open(community=999)
    expect(tab("#detail")).to_contain_text("Version 2 has no such community")
    tab.open(community="../live", version="-1", page="x", around="nobody", size=3, list="changes", since=77)
    expect(tab("#detail .kind")).to_have_text("Whole tree")
    expect(tab("#list")).to_contain_text("no tree version 77")


def test_the_theme_follows_the_system_until_one_is_chosen(visit, address):
    tab = visit(address, color_scheme="dark").open()

    def is_dark():
        colour = tab("html").evaluate("page => getComputedStyle(page).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    assert is_dark()
    tab("#theme").click()
    tab.page.reload()
    assert not is_dark()


def test_a_phone_needs_no_sideways_scrolling(visit, address):
    tab = visit(address, viewport={"width": 340, "height": 640}, has_touch=True).open(vertex="x" * 1024)
    tab("#list a", has_text="ring-5").tap()
    expect(tab("#detail .kind")).to_have_text("Community")
    expect(tab("#icicle")).to_be_in_viewport()
    tab.page.go_back()
    expect(tab("#detail .kind")).to_have_text("Vertex")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 340


def test_it_works_behind_a_path_prefix(visit, address):
    inner = str(address).rstrip("/")
    outer = f"{inner}/tools/hcd"
    tab = visit(outer)

    def proxy(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(outer, inner)))

    tab.page.route(f"{outer}/**", proxy)
    tab.open(vertex="a/b")
    expect(tab("#icicle .chosen")).to_have_text("a/b")
    tab.page.unroute_all(behavior="ignoreErrors")
    tab.page.close()


def test_the_browser_would_refuse_markup_and_inline_scripts(visit, address):
    tab = visit(address).open()
    assert "default-src 'none'" in tab.requests[0].response().headers["content-security-policy"]
    with pytest.raises(Exception, match="TrustedHTML"):
        tab.page.evaluate("document.body.innerHTML = '<b>'")
    tab.page.close()
    tab.errors.clear()


def test_a_large_sampled_tree_loads_little_and_marks_its_estimates(visit, tmp_path):
    leaves = np.arange(20_000)
    tree = shaped(len(leaves), leaves, leaves // 10 * 10, ids=[f"{leaf:036}" for leaf in leaves])
    tree.exact = False
    publish_tree(tmp_path, tree)
    with served(tmp_path) as client:
        tab = visit(client.base_url).open()
        expect(tab("#detail dd")).to_have_text(["20,000", "≈ 18,000", "≈ 0"])
        assert tab.received_bytes() < 300_000
        tab.open(vertex=f"{12_345:036}", size="all")
        expect(tab("#icicle .pin")).to_have_text(f"{12_345:036}")
        tab.page.close()
