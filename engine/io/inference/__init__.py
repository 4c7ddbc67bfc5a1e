"""Inference of what an array holds (a matrix, states or features) from its shape, values and names."""
