"""Sums of trees: what the samplers share, and stored forests at new points."""
