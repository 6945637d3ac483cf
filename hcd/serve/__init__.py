"""The HTTP side: probes, metrics and answers from the newest tree. Read-only."""
