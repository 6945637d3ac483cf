"""Compares sketches byte for byte."""

import json

import numpy as np


def same_state(one, other):
    return bytes_of(one.state()) == bytes_of(other.state())


def bytes_of(state):
    return {
        name: (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else json.dumps(value)
        for name, value in state.items()
    }
