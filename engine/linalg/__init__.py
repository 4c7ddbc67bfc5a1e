"""Eigensolvers, linear solvers and propagation for transition matrices, accurate for arbitrarily slow processes.

Everything here works on a `GeneratorMatrix` and plain arrays, and knows no model, label or lag.
"""
