"""Whether there is anything to select."""
