"""Messages and files in, batches of edges out. Imports nothing of hcd."""
