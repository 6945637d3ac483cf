"""Message formats: bytes in, columns of edges out."""
