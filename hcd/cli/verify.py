from hcd.errors import Damaged, StoreError
from hcd.settings import StoreUrl


def verify(store: StoreUrl) -> None:
    """Check every checkpoint and tree against its checksums."""
    from hcd.store.layout import Store
    from hcd.store.verify import verify

    checked = damaged = 0
    for manifest, faults in verify(Store(store)):
        checked, damaged = checked + 1, damaged + bool(faults)
        print(f"{'DAMAGED' if faults else 'ok':<8}{manifest}", *faults, sep="\n        ")
    if not checked:
        raise StoreError(f"{store} holds no checkpoints or trees")
    if damaged:
        raise Damaged(f"{damaged} of {checked} are damaged. `hcd run` goes on from the newest checkpoint that is whole")
