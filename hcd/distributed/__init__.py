"""Ingest and tree building on a Ray cluster. Sketches of disjoint parts of a stream add up to a sketch of it all."""
