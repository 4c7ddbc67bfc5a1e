"""Charts as matplotlib figures. Start at `figure`. Importing these modules requires the `figures` extra."""
