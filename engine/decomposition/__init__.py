"""Dimensionality reduction of features (tICA, RMA, PCA, diffusion maps), and free-energy surfaces."""
