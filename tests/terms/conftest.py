import jax.numpy as jnp
import pytest

from fitfit_jax.terms.forest import prior
from fitfit_jax.terms.forest.hard import moves


def _without_children(settings, node, here, left, right, whole=prior.split_odds):
    return whole(settings, node, here, 0 * left, 0 * right)


def _without_occam(node, old, new, variance, shrinkage, whole=moves.log_likelihood_ratio):
    occam = whole(node, old, new, jnp.inf, shrinkage)
    return whole(node, old, new, variance, shrinkage) - occam


TERMS = {
    "choice of node": (moves, "_prune_over_grow", lambda leaves, twigs: 1.0),
    "children stay leaves": (prior, "split_odds", _without_children),
    "Occam factor": (moves, "log_likelihood_ratio", _without_occam),
}


@pytest.fixture(params=TERMS)
def term_removed(request, replace_in_sampler):
    """The sampler with one term of its acceptance ratio taken out."""
    replace_in_sampler(*TERMS[request.param])
