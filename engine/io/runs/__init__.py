"""Division of frames into runs by their time stamps, and pooling of the runs of several files."""
