"""BART's sweep over trees with hard splits."""
