from hcd.cli.foreground import foreground
from hcd.settings import Pipeline, ServerSettings, StoreUrl


def serve(store: StoreUrl, server: ServerSettings) -> None:
    """Answer HTTP from a store, and follow its new trees."""
    from hcd.daemon.roles import run_roles

    with foreground(daemon=True) as (vitals, stop):
        run_roles(Pipeline(store), ["serve"], None, server, vitals, stop)
