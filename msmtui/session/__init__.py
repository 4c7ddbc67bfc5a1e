"""The explorer without a terminal: key bindings, undo, dialogs, saving and lessons."""
