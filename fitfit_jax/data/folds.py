"""Cross-validation folds."""

import numpy as np

from fitfit_jax.data.clusters import group_means, renumbered


def assign_folds(
    num_rows: int,
    num_folds: int,
    seed: int,
    strata: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's fold, at random. Fold sizes differ by at most one, in all and in each stratum.

    `groups` stay whole, and it is they that are shared out, by the mean of their strata.
    """
    if groups is not None:
        groups = renumbered(groups)
        if num_folds > (count := int(groups.max()) + 1):
            raise ValueError(
                f"There are {num_folds} folds and only {count} clusters, and a cluster stays in "
                f"one fold. Pass folds={count} or fewer."
            )
        means = None if strata is None else group_means(groups, strata, np.ones(num_rows))
        return assign_folds(count, num_folds, seed, means)[groups]
    if not 2 <= num_folds <= num_rows:
        raise ValueError(
            f"The number of folds must be between 2 and the {num_rows:,} rows, not {num_folds}."
        )
    order = np.random.default_rng(seed).permutation(num_rows)
    if strata is not None:
        order = order[np.argsort(np.asarray(strata)[order], kind="stable")]
    folds = np.empty(num_rows, dtype=np.int64)
    folds[order] = np.arange(num_rows) % num_folds
    return folds
