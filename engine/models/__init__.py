"""Kinetic models: the KineticModel protocol, MarkovModel, and what is computed from a model alone."""
