"""The parts of a model's predictor. Each sees a residual and its precision, and never y."""
