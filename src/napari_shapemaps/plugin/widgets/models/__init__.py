"""The docks of the statistical models."""
