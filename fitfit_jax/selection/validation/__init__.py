"""Selections judged on rows that they have not seen."""
