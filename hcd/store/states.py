"""A sketch's state as chunked, checksummed arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgpack
import numpy as np

from hcd.store.layout import STATES
from hcd.store.log import numbered
from hcd.store.manifests import State
from hcd.store.objects import Bytes, Objects

CHUNK_BYTES = 16 << 20


def write_state(objects: Objects, number: int, writer: str, state: Mapping[str, Any]) -> State:
    """Upload a state for manifest `number`, under names that only `writer` would choose."""
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    header = {
        "values": {name: value for name, value in state.items() if name not in arrays},
        "arrays": [(name, array.dtype.str, array.shape) for name, array in arrays.items()],
    }

    def contents() -> Iterator[tuple[str, Bytes]]:
        yield numbered(STATES, number, f"-{writer}.msgpack"), msgpack.packb(header)
        for index, pieces in enumerate(_chunked([np.ascontiguousarray(a) for a in arrays.values()], CHUNK_BYTES)):
            data = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            yield numbered(STATES, number, f"-{writer}-{index}.bin"), data.data

    first, *chunks = objects.put_blobs(contents())
    return State(first, chunks)


def read_state(objects: Objects, state: State) -> dict[str, Any]:
    header = msgpack.unpackb(objects.get_blob(state.header))
    arrays = {name: np.empty(shape, dtype) for name, dtype, shape in header["arrays"]}
    chunk_bytes = state.chunks[0].size if state.chunks else CHUNK_BYTES
    for blob, pieces in zip(state.chunks, _chunked(list(arrays.values()), chunk_bytes), strict=True):
        data = np.frombuffer(objects.get_blob(blob), np.uint8)
        for piece in pieces:
            piece[:], data = data[: len(piece)], data[len(piece) :]
    return header["values"] | arrays


def _chunked(arrays: Sequence[np.ndarray], chunk_bytes: int) -> Iterator[list[np.ndarray]]:
    """Views of the arrays' bytes, end to end, in groups of `chunk_bytes`."""
    pieces, room = [], chunk_bytes
    for array in arrays:
        rest = array.reshape(-1).view(np.uint8)
        while len(rest):
            pieces.append(rest[:room])
            rest, room = rest[room:], room - len(pieces[-1])
            if not room:
                yield pieces
                pieces, room = [], chunk_bytes
    if pieces:
        yield pieces
