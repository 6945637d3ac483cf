"""Takes the pictures in docs/images from the running demo: python -m tests.viewer.screenshots"""

import io
import re
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import Tab, chromium
from tests.support.command import Running

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def save(tab, name):
    """With a palette, which takes a third of the bytes."""
    image = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(IMAGES / name, optimize=True)


def main():
    with Running("demo", "--listen", "127.0.0.1:0") as demo, chromium("--disable-lcd-text") as browser:
        address = demo.until(lambda: re.search(r"Viewer +(\S+)", demo.text))[1]
        tab = Tab(browser, address, viewport={"width": 1360, "height": 840}).open()
        expect(tab("#list")).to_contain_text("telescope-1")
        tab.page.wait_for_timeout(15_000)  # for the new aisle to fill
        save(tab, "viewer.png")
        tab.page.emulate_media(color_scheme="dark")
        tab.open(list="tightest", max=50, group="gift-card-1")
        expect(tab("#detail")).to_contain_text("Tight group")
        save(tab, "viewer-dark.png")
        tab.close()
        demo.stop()


if __name__ == "__main__":
    main()
