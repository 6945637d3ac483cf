from hcd.cli.options import Json
from hcd.settings import StoreUrl


def versions(store: StoreUrl, as_json: Json = False) -> None:
    """List the trees that a store keeps, newest first."""
    from hcd.query.answers import to_json
    from hcd.query.history import versions
    from hcd.query.text import versions_text
    from hcd.store.layout import Store

    answer = versions(Store(store).trees.readable())
    print(to_json(answer).decode() if as_json else versions_text(answer))
