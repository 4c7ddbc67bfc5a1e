"""One module of rows an area."""
