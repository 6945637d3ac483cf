"""The layout of a store, its commits and its upkeep. The only code that writes to object storage."""
