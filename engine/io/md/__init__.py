"""Molecular dynamics trajectory files: decoding, featurization with a disk cache, and export of structures."""
