from functools import partial
from typing import Annotated

from hcd.cli.options import Level
from hcd.cli.query import Asking, Community, Limit, Offset
from hcd.settings import Option


def diff(
    asking: Asking,
    since: Annotated[
        str | None, Option("A version, an ISO time or an age such as 24h.", "WHEN", shown="the version before")
    ] = None,
    level: Level = None,
    community: Community = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> None:
    """Show the communities that were born, died, split or merged, and the vertices that moved."""
    from hcd.store.published import load, tree_since

    earlier = partial(tree_since, since=since, fetch=partial(load, asking.store))
    asking.answer(lambda tree: tree.diff(earlier(tree), level=level, community=community, offset=offset, limit=limit))
