"""The Textual app: a terminal on one side, a session on its own thread on the other. It names no view."""
