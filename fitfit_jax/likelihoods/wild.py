"""Values of y that lie far from all others, and that the predictors do not explain."""

import numpy as np

from fitfit_jax.data.design import Design

_FAR_OUT = 3  # Tukey's outer fence, in interquartile ranges
_LEAST_EXPLAINED = 4
_MOST_ROWS = 20_000


def suspects(design: Design, y: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Flag such rows, with no model. They must not set the scale of a prior, or start a chain."""
    values = np.unique(y[used])
    side = used * ((y > _last_tame(values)).astype(int) - (y < -_last_tame(-values[::-1])))
    for sign in (-1, 1):
        if (side == sign).sum() >= _LEAST_EXPLAINED:
            reach = sign * (y - np.median(values))
            explained = reach[_explained(design, side == sign, used)]
            side[(side == sign) & (reach <= 2 * explained.max(initial=0))] = 0
    return side != 0


def _last_tame(values: np.ndarray) -> float:
    """The end of the sorted, distinct values: or, beyond the fence, the first gap that is half as
    wide as all before it. Distinct values keep a code, or many zeros, from moving the quartiles."""
    low, high = values[len(values) // 4], values[(3 * len(values) - 2) // 4]
    is_far = values[1:] > high + _FAR_OUT * (high - low)
    breaks = is_far & (np.diff(values) > (values[:-1] - low) / 2) & (high > low)
    return float(values[np.argmax(np.append(breaks, True))])


def _explained(design: Design, is_far: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The far rows that a small tree picks out without having seen them, if that is a fair part."""
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(0)
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero(used & (is_far == far)))[:_MOST_ROWS]
            for far in (True, False)
        ]
    )
    tree = DecisionTreeClassifier(max_depth=5, min_samples_leaf=2, random_state=0)
    folds = StratifiedKFold(_LEAST_EXPLAINED)
    picked = rows[cross_val_predict(tree, design.take(rows).bins().T, is_far[rows], cv=folds)]
    found = picked[is_far[picked]]
    is_fair = len(found) >= max(2, is_far[rows].sum() / 4, len(picked) / 2)
    return found if is_fair else found[:0]
