"""Soft trees: the default family."""
