"""Trees over a graph: building them, cutting them, and the groups and figures that they carry."""
