"""Discrete states from features (k-means, circles), macrostates (PCCA+), and the frames and averages of states."""
