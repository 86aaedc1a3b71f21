"""One case with its results, as the widgets, the command line and the saved file see it."""
