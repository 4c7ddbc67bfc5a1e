"""Derivatives of observables with respect to the transition probabilities: sloppiness and adaptive sampling."""
