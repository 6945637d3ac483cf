"""Thin commands. Each imports its libraries when it runs, so that --help and status stay quick."""
