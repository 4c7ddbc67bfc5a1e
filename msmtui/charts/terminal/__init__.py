"""The terminal renderer: charts as styled character cells, computed in NumPy. Start at `page_renderer`."""
