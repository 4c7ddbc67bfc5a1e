"""Molecular systems in memory: topology, bonds, unit cells, periodic imaging, features and structures."""
