"""Loading and saving: one reader for each file format, and the model file."""
