"""Step 3: the posterior of the loss, and the size rule."""
