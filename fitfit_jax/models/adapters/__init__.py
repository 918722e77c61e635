"""Other people's models as first stages."""
