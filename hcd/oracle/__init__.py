"""The sublinear oracle: a hierarchy of clusters, learnt from a small part of a graph."""
