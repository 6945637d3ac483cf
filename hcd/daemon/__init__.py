"""The ingest loop, the tree worker and metrics. The only place with clocks and signals."""
