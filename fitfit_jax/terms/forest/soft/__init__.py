"""Trees with soft splits (Linero and Yang 2018)."""
