"""Edge files in, batches of edges out."""
