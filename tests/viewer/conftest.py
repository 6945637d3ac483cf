import pytest

from tests.support.browser import Tab, chromium


@pytest.fixture(scope="module")
def browser():
    # Not for the session: while Playwright runs, no other test can start an event loop on this thread.
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Makes tabs. Each must end with no error in its console, and with no request to another origin."""
    tabs = []

    def new_tab(address, *, refusals=False, **options):
        tabs.append((tab := Tab(browser, address, **options), refusals))
        return tab

    yield new_tab
    for tab, refusals in tabs:
        tab.close(refusals)
