"""Edits to a model and their effect on its eigenmodes: noise, first-order theory, mode tracking and sweeps."""
