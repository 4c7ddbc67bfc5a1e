"""Pages and charts as plain data, the layout logic that all renderers share, and the terminal renderer."""
