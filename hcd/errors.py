"""Errors that a user can act on. Commands print their message with no traceback."""


class HcdError(Exception):
    """The message names the cause, the place and, where there is one, the way out."""


class InputError(HcdError, ValueError):
    """An argument, a setting or an edge that hcd cannot take."""
