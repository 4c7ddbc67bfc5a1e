"""Text tables: layout detection, parsing, and inference of the role of each column."""
