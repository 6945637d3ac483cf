import sys
from typing import Annotated

from hcd.cli.options import At, Level, Version
from hcd.errors import InputError
from hcd.settings import Option, StoreUrl, one_of, whole_number

_WITH_LABELS = ("membership", "parquet", "json")
_FORMATS = (*_WITH_LABELS, "svg", "newick", "linkage", "edges")


def export(
    store: StoreUrl,
    export_format: Annotated[
        str,
        Option(
            "What to write. Parquet is the membership table.", "|".join(_FORMATS), one_of(*_FORMATS), flag="--format"
        ),
    ],
    tree_version: Version = None,
    at: At = None,
    level: Level = None,
    # Under its own name in a config file, where max-size is meant for queries.
    export_max_size: Annotated[
        int | None,
        Option("In place of --level: connected groups of at most N members.", "N", whole_number(1), flag="--max-size"),
    ] = None,
    all_levels: Annotated[bool, Option("Add each vertex's community at every level.")] = False,
    verbatim: Annotated[bool, Option("Put no ' before an id that a spreadsheet would run as a formula.")] = False,
) -> None:
    """Write a tree, its communities or the last checkpoint's graph to standard output."""
    import pyarrow.parquet as pq

    from hcd.export import tables
    from hcd.export.json import json_chunks
    from hcd.export.svg import svg
    from hcd.store.published import load
    from hcd.tree.newick import newick

    if export_format not in _WITH_LABELS and (export_max_size or all_levels):
        raise InputError(f"--max-size and --all-levels are for the formats {', '.join(_WITH_LABELS)}")
    if export_format not in (*_WITH_LABELS, "svg") and level is not None:
        raise InputError(f"--format {export_format} holds no communities, so it takes no --level")
    output = sys.stdout.buffer
    if export_format == "edges":
        if tree_version or at:
            raise InputError("--version and --at pick a tree; edges always come from the last checkpoint")
        from hcd.store.layout import Store
        from hcd.store.sketches import newest_sketch

        tables.write_csv(tables.edge_tables(newest_sketch(Store(store))[1].snapshot()), output, verbatim=verbatim)
        return
    if export_format == "parquet" and output.isatty():
        raise InputError("Parquet is binary: send it to a file, as in `> membership.parquet`")
    tree = load(store, tree_version, at)
    labels = tree.communities(level=level, max_size=export_max_size)
    match export_format:
        case "membership":
            tables.write_csv([tables.membership_table(tree, labels, all_levels=all_levels)], output, verbatim=verbatim)
        case "parquet":
            pq.write_table(tables.membership_table(tree, labels, all_levels=all_levels), output, compression="zstd")
        case "json":
            output.writelines(json_chunks(tree, labels, all_levels=all_levels))
        case "svg":
            output.write(svg(tree, level).encode())
        case "newick":
            output.writelines(piece.encode() for piece in newick(tree))
        case "linkage":
            tables.write_csv([tables.linkage_table(tree)], output, verbatim=verbatim)
