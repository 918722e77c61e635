"""One big tree, by exact CART."""
