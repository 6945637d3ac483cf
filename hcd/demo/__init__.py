"""What `hcd demo` streams and shows."""
