"""What each variable does in a function, which act together, and how much each matters."""
