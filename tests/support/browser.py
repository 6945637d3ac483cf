"""A real Chromium, and tabs that notice errors and requests to any other origin."""

import contextlib
import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.parts import missing

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_MS = 60_000


@contextlib.contextmanager
def chromium(*flags):
    program = shutil.which("chromium") or missing("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_QUIET, *flags])
        with contextlib.closing(browser):
            yield browser


class Tab:
    """A page with storage of its own. `failed` lists the requests that were refused or lost, as Chromium logs them."""

    def __init__(self, browser, address, **options):
        self.address = str(address).rstrip("/") + "/"
        defaults = {"viewport": {"width": 1280, "height": 760}, "reduced_motion": "reduce"}
        self.page = browser.new_page(**defaults | options)
        self.page.set_default_timeout(_PATIENCE_MS)
        self.requests, self.errors, self.failed = [], [], []
        self.page.on("request", lambda request: self.requests.append(request))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", self._logged)

    def _logged(self, message):
        if message.type in ("error", "warning"):
            (self.failed if message.text.startswith("Failed to load resource") else self.errors).append(message.text)

    def __call__(self, selector, **filters):
        return self.page.locator(selector, **filters)

    def open(self, **state):
        self.page.goto(f"{self.address}#{urlencode(state)}")
        return self

    @property
    def state(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def find(self, vertex):
        self("#search").fill(vertex)
        self("#search").press("Enter")

    def received_bytes(self):
        """Headers and bodies of every answer so far."""
        sizes = (request.sizes() for request in list(self.requests))
        return sum(size["responseHeadersSize"] + size["responseBodySize"] for size in sizes)

    def close(self, refusals=False):
        self.page.close()
        assert self.errors == []
        assert refusals or self.failed == []
        assert [request.url for request in self.requests if not request.url.startswith(self.address)] == []
