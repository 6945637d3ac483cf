"""`hcd query`: a command for each question to a tree."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hcd.cli.options import At, Json, Level, Version
from hcd.errors import InputError
from hcd.settings import Option, StoreUrl, one_of, whole_number

if TYPE_CHECKING:
    from hcd.query.answers import Answer
    from hcd.store.published import PublishedTree

_RANKINGS = ("both", "density", "conductance")

Id = Annotated[str, typer.Argument(metavar="ID", help="A vertex's id.")]
Community = Annotated[int | None, Option("The id of a community of any level.", "N", whole_number(0))]
Node = Annotated[int | None, Option("A node's number, which holds in one version only.", "N", whole_number(0))]
Offset = Annotated[int, Option("Skip this many rows.", "N", whole_number(0))]
Limit = Annotated[int, Option("Show at most this many rows.", "N", whole_number(1))]
MinSize = Annotated[int, Option("The fewest members.", "N", whole_number(1))]
MaxSize = Annotated[int | None, Option("The most members.", "N", whole_number(1))]


@dataclass(frozen=True)
class Asking:
    store: StoreUrl
    tree_version: Version = None
    at: At = None
    as_json: Json = False

    def answer(self, query: Callable[["PublishedTree"], "Answer"]) -> Any:
        """Print the answer, and return it."""
        from hcd.query.answers import to_json
        from hcd.query.text import text
        from hcd.store.published import load

        answer = query(load(self.store, self.tree_version, self.at))
        print(to_json(answer).decode() if self.as_json else text(answer))
        return answer


def vertex(
    asking: Asking,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Put -- before an id such as -7.")] = None,
    ids_file: Annotated[Path | None, Option("A file of ids, one a line, or - for standard input.", "FILE")] = None,
    level: Level = None,
) -> None:
    """The communities and ancestors of one vertex, or of many. Fails if any is unknown."""
    asked = [*(ids or ()), *(_read_ids(ids_file) if ids_file else ())]
    if not ids_file and not asked:
        raise InputError("give an id, or --ids-file")
    if not ids_file and len(asked) == 1:
        asking.answer(lambda tree: tree.vertex(asked[0], level=level))
    elif (answer := asking.answer(lambda tree: tree.vertices(asked, level=level))).unknown:
        count, first = len(answer.unknown), ", ".join(map(repr, answer.unknown[:10]))
        raise InputError(f"tree version {answer.version} lacks {count:,} of the ids: {first}{', …' * (count > 10)}")


def path(vertex: Id, asking: Asking, level: Level = None) -> None:
    """The clusters from the root down to a vertex, with their figures."""
    asking.answer(lambda tree: tree.path(vertex, level=level))


def common(first: Id, second: Id, asking: Asking, level: Level = None) -> None:
    """The smallest cluster that holds two vertices."""
    asking.answer(lambda tree: tree.common(first, second, level=level))


def search(
    prefix: Annotated[str, typer.Argument(metavar="PREFIX")],
    asking: Asking,
    level: Level = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> None:
    """The vertices whose ids start with a prefix, in any letter case."""
    asking.answer(lambda tree: tree.search(prefix, level=level, offset=offset, limit=limit))


def levels(asking: Asking) -> None:
    """The levels of communities, the coarsest first, and which is the default."""
    asking.answer(lambda tree: tree.list_levels())


def communities(
    asking: Asking,
    level: Level = None,
    parent: Annotated[
        int | None, Option("List only those within this community: by default its children.", "N", whole_number(0))
    ] = None,
    min_size: MinSize = 1,
    max_size: MaxSize = None,
    offset: Offset = 0,
    limit: Limit = 20,
) -> None:
    """The communities of a level, the largest first."""
    asking.answer(
        lambda tree: tree.list_communities(
            level=level, parent=parent, min_size=min_size, max_size=max_size, offset=offset, limit=limit
        )
    )


def community(
    community: Annotated[int, typer.Argument(metavar="N", help="Its id, of any level.")],
    asking: Asking,
    level: Level = None,
) -> None:
    """A community's figures, and where in the tree it lies."""
    asking.answer(lambda tree: tree.community(community, level=level))


def members(
    asking: Asking,
    community: Community = None,
    node: Node = None,
    core: Annotated[
        int | None, Option("A core's number, which holds in one version only.", "N", whole_number(0))
    ] = None,
    level: Level = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> None:
    """The members of a community, a node or a core, the heaviest first."""
    asking.answer(lambda tree: tree.members(community, node=node, core=core, level=level, offset=offset, limit=limit))


def subtree(
    asking: Asking,
    node: Node = None,
    depth: Annotated[int | None, Option("Go at most this many splits down.", "N", whole_number(0))] = None,
    max_nodes: Annotated[int, Option("Show at most this many nodes.", "N", whole_number(1))] = 31,
    level: Level = None,
) -> None:
    """A node, or the root, and the largest nodes below it."""
    asking.answer(lambda tree: tree.subtree(node, depth=depth, max_nodes=max_nodes, level=level))


def clusters(
    asking: Asking,
    count: Annotated[int | None, Option("Cut into this many subtrees.", "N", whole_number(1))] = None,
    max_size: MaxSize = None,
    level: Level = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> None:
    """Cut the tree into subtrees, by their number or their largest size."""
    asking.answer(lambda tree: tree.clusters(count, max_size=max_size, level=level, offset=offset, limit=limit))


def tightest(
    asking: Asking,
    min_size: MinSize = 5,
    max_size: MaxSize = 100,
    of_kind: Annotated[
        str | None, Option("Sizes count only ids of this kind, such as account for account:7.", "KIND", flag="--kind")
    ] = None,
    by: Annotated[Any, Option("What ranks them.", "|".join(_RANKINGS), one_of(*_RANKINGS))] = "both",
    limit: Limit = 20,
) -> None:
    """The tightest groups in a range of sizes: dense inside, with little weight leaving."""
    asking.answer(lambda tree: tree.tightest(min_size, max_size, of_kind, by=by, limit=limit))


def hubs(asking: Asking, level: Level = None, offset: Offset = 0, limit: Limit = 20) -> None:
    """The vertices with so many neighbours that their edges were damped to find communities."""
    asking.answer(lambda tree: tree.hubs(level=level, offset=offset, limit=limit))


QUERIES = (vertex, path, common, search, levels, communities, community, members, subtree, clusters, tightest, hubs)


def _read_ids(file: Path) -> list[str]:
    try:
        content = (sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from None
    return [vertex for line in content.splitlines() if (vertex := line.strip())]
