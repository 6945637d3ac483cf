"""A vertex's kind is its id's text before the first colon. An id with no colon has none."""

import numpy as np
import pyarrow as pa

from hcd.errors import InputError

_SHOWN_KINDS, _SHOWN_CHARACTERS = 8, 40


def is_of_kind(ids: pa.Array, kind: str) -> np.ndarray:
    """By id. Raises InputError if none is."""
    import pyarrow.compute as pc

    if not isinstance(kind, str):
        raise InputError(f"kind must be the text before the colon of some ids, such as 'account', not {kind!r}")
    if not pa.types.is_integer(ids.type) and ":" not in kind:
        matches = pc.starts_with(ids, f"{kind}:".encode(errors="surrogatepass"))
        if matches.true_count:
            return matches.to_numpy(zero_copy_only=False)
    raise InputError(f"no vertex is of kind {kind[:_SHOWN_CHARACTERS]!r}. {_kinds_there_are(ids)}")


def _kinds_there_are(ids: pa.Array) -> str:
    import pyarrow.compute as pc

    ids = ids.cast(pa.large_string())
    parts = pc.split_pattern(ids.filter(pc.match_substring(ids, ":")), ":", max_splits=1)
    counts = pc.list_element(parts, 0).value_counts().sort("descending", by="counts")
    if not len(counts):
        return "A kind is an id's text before the first colon, and no id here has one"
    names = (repr(name[:_SHOWN_CHARACTERS]) for name in counts.field("values")[:_SHOWN_KINDS].to_pylist())
    return f"The kinds, the commonest first: {', '.join(names)}{', …' * (len(counts) > _SHOWN_KINDS)}"
