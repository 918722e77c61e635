"""A neural network as a first stage."""
