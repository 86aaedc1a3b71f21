"""Procrustes alignment, shape models and appearance models."""
