"""Step 2: the search for subsets."""
