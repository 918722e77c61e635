"""How y depends on a model's predictor. Nothing else asks what kind y is."""
