"""The open dataset with its settings and edits, all immutable, and the cache of the results derived from them."""
