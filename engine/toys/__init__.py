"""Analytic potentials with exact Markov models, and the edits that reshape them."""
