"""The demo, as a new user sees it."""

import itertools
import os
import re

from playwright.sync_api import expect

import hcd
from hcd.demo.shop import OPENING_BATCHES, purchases
from tests.support.command import Running
from tests.support.published import publish_tree

COFFEE = re.compile(r"(espresso|grinder|kettle|filter-paper|coffee-beans|milk-jug|tamper)-\d+")


def test_find_a_vertex_and_follow_its_community_into_the_next_version(visit, tmp_path):
    with Running("demo", "--listen", "127.0.0.1:0", env=os.environ | {"TMPDIR": str(tmp_path)}) as demo:
        tab = visit(demo.until(lambda: re.search(r"Viewer +(\S+)", demo.text))[1]).open()
        tab.find("espresso-1")
        expect(tab("#icicle .chosen")).to_have_text("espresso-1")
        chip = tab("#detail .heading .chip")
        community = chip.text_content()
        chip.click()
        expect(tab("#detail h2")).to_have_text(community)

        def seen():
            """The version, and the community's colour and weight, all at one moment."""
            return tab.page.evaluate("""() => [
                Number(document.querySelector("#version b").textContent.match(/\\d+/)),
                getComputedStyle(document.querySelector("#detail h2 .swatch")).backgroundColor,
                Number(document.querySelectorAll("#detail dd")[1].textContent.replaceAll(",", "")),
            ]""")

        version, colour, weight = seen()
        expect(tab("#version b")).not_to_have_text(f"Version {version}")
        next_version, next_colour, next_weight = seen()
        assert next_version > version
        assert next_colour == colour
        assert next_weight > weight
        expect(tab("#detail h2")).to_have_text(community)
        expect(tab("#detail .members .id")).to_have_text([COFFEE] * 12)
        expect(tab("#detail .members")).to_contain_text("espresso-1")
        expect(tab("#detail")).to_contain_text("Since version")
        expect(tab("#live")).to_contain_text(re.compile(r"a second.*Lag[\d,]+ messages?.*pairs.*MiB of"))
        tab.page.close()


def test_the_shop_gains_a_ring_and_an_aisle_and_products_move(tmp_path):
    sketch, shop = hcd.Sparsifier(), purchases(1000)

    def after(batches, previous=None):
        for batch in itertools.islice(shop, batches):
            sketch.update(batch.source, batch.target)
        return publish_tree(tmp_path, hcd.cluster(sketch, previous=previous))

    opening = after(OPENING_BATCHES)
    assert opening.search("gift-card").total == opening.search("telescope").total == 0
    later = after(110, opening)
    assert sorted(later.tightest(max_size=50).groups[0].members) == [f"gift-card-{card}" for card in range(1, 10)]
    diff = later.diff()
    born = {event.community for event in diff.events if event.kind == "birth"}
    assert born == {later.vertex(product).community for product in ("gift-card-1", "telescope-1")}
    assert diff.changes.moved > 0
