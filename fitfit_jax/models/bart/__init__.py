"""BART and XBART as first stages."""
