"""Motion measures, and agreement with reference labels."""
