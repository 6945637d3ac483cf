"""Forgetting by the time of each edge: decay, and windows."""
