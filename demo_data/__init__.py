"""The data files of the demos; README.md gives their method."""
