"""The model of docs/model.md in plain Python, with none of the sampler's code.

A tree is None for a leaf, or `(variable, cut, missing_right, left, right)`. A column is a `Column`
whose values are bin numbers or levels, with NaN where missing.
"""

import itertools
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.rules import Rule


class Column(NamedTuple):
    values: np.ndarray
    num_cuts: int
    is_factor: bool = False

    @property
    def has_missing(self):
        return bool(np.isnan(self.values).any())

    def goes_right(self, cut, missing_right):
        observed = self.values == cut if self.is_factor else self.values > cut
        return np.where(np.isnan(self.values), missing_right, observed)

    def divide(self, cuts, cut):
        """The cuts left open to the left child and to the right."""
        if self.is_factor:
            others = tuple(level for level in cuts if level != cut)
            return others if len(others) > 1 else (), ()
        return tuple(c for c in cuts if c < cut), tuple(c for c in cuts if c > cut)

    def directions(self, cut):
        if not self.has_missing:
            return (False,)
        return (True,) if cut == self.num_cuts - 1 else (False, True)


class Entry(NamedTuple):
    tree: tuple | None
    probability: float  # the prior, less the choices of variable
    choices: tuple  # for each split, its variable and the variables that were open
    leaves: tuple  # for each leaf, a mask of its rows


def all_trees(columns, base, power, min_leaf_size, allowed=None):
    def below(open_cuts, rows, depth):
        usable = tuple(j for j, cuts in enumerate(open_cuts) if cuts)
        splits = base / (1 + depth) ** power if usable else 0
        found = [Entry(None, 1 - splits, (), (rows,))]
        for j in usable:
            column = columns[j]
            for cut in open_cuts[j]:
                for missing_right in column.directions(cut):
                    right = column.goes_right(cut, missing_right)
                    sides = (rows & ~right, rows & right)
                    if min(side.sum() for side in sides) < min_leaf_size:
                        continue
                    chance = splits / len(open_cuts[j]) / len(column.directions(cut))
                    children = (
                        below((*open_cuts[:j], cuts, *open_cuts[j + 1 :]), side, depth + 1)
                        for cuts, side in zip(column.divide(open_cuts[j], cut), sides, strict=True)
                    )
                    found += [
                        Entry(
                            (j, cut, missing_right, a.tree, b.tree),
                            chance * a.probability * b.probability,
                            ((j, usable), *a.choices, *b.choices),
                            a.leaves + b.leaves,
                        )
                        for a, b in itertools.product(*children)
                    ]
        return found

    allowed = range(len(columns)) if allowed is None else allowed
    cuts = tuple(tuple(range(c.num_cuts * (j in allowed))) for j, c in enumerate(columns))
    return below(cuts, np.ones(len(columns[0].values), bool), 0)


def prior_of(entries, log_shares):
    """Each tree's prior, averaged over draws x variables of log split weights."""
    means = {}
    for choices in {tuple(sorted(entry.choices)) for entry in entries}:
        logs = np.zeros(len(log_shares))
        for j, usable in choices:
            logs += log_shares[:, j] - np.logaddexp.reduce(log_shares[:, usable], axis=1)
        means[choices] = np.exp(logs).mean()
    return np.array([entry.probability * means[tuple(sorted(entry.choices))] for entry in entries])


def sparse_log_shares(num_variables, num_draws=1 << 15):
    """Quasi-random draws of log s under the sparsity prior, up to a constant."""
    u = stats.qmc.Sobol(1 + 2 * num_variables, seed=0).random(num_draws).clip(1e-9)
    fraction = u[:, :1] ** 2
    shape = fraction / (1 - fraction)
    return np.log(special.gammaincinv(shape + 1, u[:, 1::2])) + np.log(u[:, 2::2]) / shape


def normal_evidence(leaves, y, weights, prior):
    """The density of y with leaf values and, on a grid, sigma integrated out."""
    variances = float(prior.noise_scale) * np.exp(np.linspace(-4, 8, 60))
    shape, scale = prior.noise_df / 2, prior.noise_df * prior.noise_scale / 2
    mass = stats.invgamma.pdf(variances, shape, scale=scale) * variances
    shared = sum(np.outer(rows, rows) for rows in leaves) * float(prior.leaf_variance)
    root = np.sqrt(weights)
    spectrum, axes = np.linalg.eigh(shared * np.outer(root, root))
    spreads = np.sqrt(spectrum.clip(0) + variances[:, None])
    return mass @ stats.norm.pdf((y * root) @ axes, scale=spreads).prod(axis=1)


def probit_evidence(leaves, y, weights, prior):
    nodes, mass = np.polynomial.hermite_e.hermegauss(80)
    chance = special.ndtr(prior.offset + np.sqrt(prior.leaf_variance) * nodes)[:, None]
    by_row = np.where(y == 1, chance, 1 - chance) ** weights
    return np.prod([mass @ by_row[:, rows].prod(axis=1) / mass.sum() for rows in leaves])


def nested(sources, rules):
    """The tree that a list of splits describes. Entry 0 holds no split."""

    def build(slot, after):
        for later in range(after + 1, len(sources)):
            if sources[later] == slot:
                rule = Rule.from_code(int(rules[later]))
                return (*rule, build(slot, later), build(later, later))
        return None

    return build(0, 0)


def visited_trees(leaves):
    """Every tree of a `Leaves`, in order."""
    sizes = leaves.num_leaves.ravel()
    sources, rules, known = leaves.source.tolist(), leaves.rule.tolist(), {}
    for end, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True):
        key = tuple(sources[end - size : end]), tuple(rules[end - size : end])
        if key not in known:
            known[key] = nested(*key)
        yield known[key]


def z_scores(values, expected, num_batches=40):
    """How far the means of a chain's statistics are from their expectations, by batch means."""
    batches = np.array([part.mean(axis=0) for part in np.array_split(values, num_batches)])
    return (batches.mean(axis=0) - expected) / batches.std(axis=0, ddof=1) * num_batches**0.5


def compare(visits, entries, mass):
    """The largest z-score of the common trees' and sizes' frequencies, and the total variation."""
    exact = mass / mass.sum()
    position = {entry.tree: index for index, entry in enumerate(entries)}
    visited = np.array([position[tree] for tree in visits])
    sizes = np.array([len(entry.leaves) for entry in entries])
    events = [np.arange(len(exact)) == index for index in np.flatnonzero(exact > 0.005)]
    events += [sizes == size for size in set(sizes) if exact[sizes == size].sum() > 0.005]
    events = np.array(events).T
    with np.errstate(divide="ignore"):
        worst = np.abs(z_scores(events[visited], exact @ events)).max()
    frequencies = np.bincount(visited, minlength=len(exact)) / len(visited)
    return worst, np.abs(frequencies - exact).sum() / 2


def check_forest(forest, columns, min_leaf_size):
    """Assert that a `Forest` is well formed and has prior mass; return its fit at each row."""
    fit = np.zeros(len(columns[0].values))
    for tree in range(forest.leaf.shape[1]):
        size = int((forest.leaf[:, tree] > 0).sum())
        assert not np.any(forest.leaf[size:, tree])
        assert not np.any(forest.split.node[size:, tree])
        nodes, rows = [1], [np.ones(len(fit), bool)]
        open_cuts = [[tuple(range(column.num_cuts)) for column in columns]]
        for slot in range(1, size):
            split = forest.split
            source = int(split.source[slot, tree])
            j, cut, missing_right = (field[slot, tree].item() for field in split.rule)
            assert source < slot
            assert split.node[slot, tree] == nodes[source]
            assert cut in open_cuts[source][j]
            assert missing_right in columns[j].directions(cut)
            left, right = columns[j].divide(open_cuts[source][j], cut)
            assert split.closes_left[slot, tree] == (not left)
            assert split.closes_right[slot, tree] == (not right)
            open_cuts.append([*open_cuts[source][:j], right, *open_cuts[source][j + 1 :]])
            open_cuts[source][j] = left
            rows.append(rows[source] & columns[j].goes_right(cut, missing_right))
            rows[source] = rows[source] & ~rows[slot]
            nodes.append(2 * nodes[source] + 1)
            nodes[source] *= 2
        assert nodes == forest.leaf[:size, tree].tolist()
        assert size == 1 or min(mask.sum() for mask in rows) >= min_leaf_size
        fit += np.asarray(forest.value[:size, tree], float) @ np.array(rows)
    return fit


def columns_of(design):
    """The reference's view of an encoded table."""
    columns = []
    for variable, values in zip(design.encoder.variables, design.values.T, strict=True):
        if variable.is_factor:
            columns.append(Column(values, len(variable.levels), is_factor=True))
        else:
            bins = np.where(np.isnan(values), np.nan, (values[:, None] > variable.cuts).sum(axis=1))
            columns.append(Column(bins, len(variable.cuts) + variable.has_missing))
    return columns


def prior_values(problem):
    """The numbers in the priors of a problem's forest and likelihood, side by side."""
    noise = problem.model.likelihood._asdict()
    noise |= {f"noise_{name}": value for name, value in noise.items()}
    return SimpleNamespace(**problem.model.terms[-1].prior._asdict(), **noise)


def forest_data(problem):
    """A problem's rows as its trees read them."""
    return Data(problem.model.terms[-1].predictors, *problem.model.observed[1:])
