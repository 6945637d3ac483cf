"""Multilevel recursive bisection: from a graph to a leaf order and the depths of its splits."""
