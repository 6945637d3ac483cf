"""Questions to a published tree, written once for Python, HTTP and the commands. Needs no compiler."""
