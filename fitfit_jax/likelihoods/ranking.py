"""How often predictions put two rows in the right order."""

import numpy as np


def concordance(is_lower: np.ndarray, f: np.ndarray, shares: np.ndarray) -> float:
    """Over the pairs of rows x rows in which the first `is_lower`. A tie counts half."""
    right = (1 + np.sign(f - f[:, None])) / 2
    total = shares @ is_lower @ shares
    return float(shares @ (is_lower * right) @ shares / total) if total else np.nan
