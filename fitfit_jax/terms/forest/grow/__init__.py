"""Trees grown from the root (He and Hahn 2023)."""
