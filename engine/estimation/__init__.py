"""Estimation of models from trajectories: counting, one module per estimator, and sampling of uncertainty."""
