"""Dock widgets. They gather input and show results; a study does the work."""
