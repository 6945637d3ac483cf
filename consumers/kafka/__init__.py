"""Kafka topics as a source of edges."""
