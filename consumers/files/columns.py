"""Which column holds what: by the names of a header, or by position."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from consumers.fields import Fields
from consumers.files.parsed import FileFault, shown

USUAL_NAMES = {
    "source": ("source", "src", "from", "id1", "node1"),
    "target": ("target", "dst", "to", "id2", "node2"),
    "weight": ("weight",),
    "time": ("time", "timestamp", "ts", "datetime", "date"),
}


class Choice(NamedTuple):
    """Columns, counted from 0."""

    source: int
    target: int
    weight: int | None
    time: int | None


def is_column_number(option: str | None) -> bool:
    return option is not None and re.fullmatch(r"[0-9]{1,6}", option) is not None


def ignores_weights(fields: Fields) -> bool:
    return (fields.weight or "").casefold() == "none"


def matches(names: Sequence[str], role: str, fields: Fields) -> list[int]:
    """The columns whose name fits a role such as "source"."""
    given = getattr(fields, role)
    if given in names:
        return [index for index, name in enumerate(names) if name == given]
    wanted = USUAL_NAMES[role] if given is None else (given.strip().casefold(),)
    return [index for index, name in enumerate(names) if name.strip().casefold() in wanted]


def _column(names: Sequence[str], role: str, fields: Fields) -> int | None:
    given = getattr(fields, role)
    if role == "weight" and ignores_weights(fields):
        return None
    found = matches(names, role, fields)
    if len(found) > 1:
        rivals = " and ".join(f"{shown(names[index])} (column {index + 1})" for index in found[:3])
        raise FileFault(f"{rivals} could each be the {role}; choose one with --{role}")
    if found or given is None:
        return found[0] if found else None
    if not is_column_number(given):
        known = f"the columns are {shown(list(names))}" if names else "no header holds it; give the column's number"
        raise FileFault(f"--{role} names {shown(given)}, but {known}")
    if int(given) == 0:
        raise FileFault(f"--{role} is 0, but columns are counted from 1")
    return int(given) - 1


def unnamed_ends(names: Sequence[str]) -> str:
    return (
        f"{shown(list(names))} does not say which columns are the ends of an edge; name them with --source and --target"
    )


def choose(names: Sequence[str], fields: Fields, by_position: bool = False) -> Choice:
    """With `by_position`, columns that no name or option settles are source, target and weight in that order."""
    source, target, weight = (_column(names, role, fields) for role in ("source", "target", "weight"))
    time = _column(names, "time", fields) if fields.timed or is_column_number(fields.time) else None
    if by_position:
        source, target = 0 if source is None else source, 1 if target is None else target
        if weight is None and not ignores_weights(fields) and {source, target} == {0, 1} and time != 2:
            weight = 2
    if source is None or target is None:
        raise FileFault(unnamed_ends(names))
    if source == target:
        raise FileFault(f"column {source + 1} would be both ends of each edge; set both --source and --target")
    if fields.timed and time is None:
        raise FileFault("every edge needs a time; name its column with --time")
    return Choice(source, target, weight, time if fields.timed else None)
