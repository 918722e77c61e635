"""Errors with learned tails and skew, rare wild values, and a spread that may depend on x."""
