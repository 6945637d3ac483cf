import sys
from typing import Annotated

from hcd.cli.options import Version
from hcd.errors import InputError
from hcd.settings import Option, StoreUrl, one_of

_FORMATS = ("edges", "linkage", "newick")


def export(
    store: StoreUrl,
    export_format: Annotated[str, Option("What to write.", "|".join(_FORMATS), one_of(*_FORMATS), flag="--format")],
    tree_version: Version = None,
    verbatim: Annotated[bool, Option("Put no ' before an id that a spreadsheet would run as a formula.")] = False,
) -> None:
    """Write the last checkpoint's graph, or a tree, to standard output."""
    from hcd.export import tables
    from hcd.store.published import load
    from hcd.tree.newick import newick

    output = sys.stdout.buffer
    if export_format == "edges":
        if tree_version:
            raise InputError("--version picks a tree; edges always come from the last checkpoint")
        from hcd.store.layout import Store
        from hcd.store.sketches import newest_sketch

        tables.write_csv(tables.edge_tables(newest_sketch(Store(store))[1].snapshot()), output, verbatim=verbatim)
    elif export_format == "linkage":
        tables.write_csv([tables.linkage_table(load(store, tree_version))], output, verbatim=verbatim)
    else:
        output.writelines(piece.encode() for piece in newick(load(store, tree_version)))
