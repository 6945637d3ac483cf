"""Compiled machinery that the sketch, the tree builder and the oracle share."""
