"""Streams in which a negative weight takes an edge back."""
