"""How well a selection predicts rows that neither the first stage nor the search has seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.adapters.external import DrawArray
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.tree_sum import TreeSum
from fitfit_jax.models.protocol import FirstStage, Posterior
from fitfit_jax.models.training import Training
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.cores import limited_to
from fitfit_jax.runtime.progress import progress
from fitfit_jax.selection.pipeline import select_in_fold
from fitfit_jax.selection.result import Selection
from fitfit_jax.selection.signal.check import SignalCheck, check_fitted_signal, sized
from fitfit_jax.selection.signal.cross_fit import balanced_folds
from fitfit_jax.selection.trial import MODELS

_NUM_FOLDS = 4
_MOST_ROWS, _MOST_SCORED = 20_000, 4_000
_FEW_CHAINS, _FEW_DRAWS = 2, 250
_NO_WILD_ROWS = " Wild rows were not scored."


@dataclass(frozen=True, eq=False)
class Unseen:
    """Rows that were held out."""

    points: Design
    response: Response
    weights: np.ndarray
    note: str = ""

    @classmethod
    def among(cls, training: Training, spare: np.ndarray, result: Selection) -> "Unseen | None":
        """Some of the rows that a sample left over, unless they have clusters in common with it."""
        if not len(spare) or training.design.shared_effects:
            return None
        tame = np.setdiff1d(spare, _wild_rows(result))
        rows = training.take(np.random.default_rng(0).permutation(tame)[:_MOST_SCORED])
        return cls(
            rows.design, rows.response, rows.weights, _NO_WILD_ROWS * (len(tame) < len(spare))
        )

    def signal(self, posterior: Posterior) -> SignalCheck:
        return check_fitted_signal(posterior, self.points, self.response)

    def scores(self, result: Selection) -> pd.DataFrame | None:
        if isinstance(result.posterior, DrawArray):
            return None
        part = _scored(result, result.position, self.points, self.response, self.weights)
        return _table(
            [part],
            f"These are scores on the {len(self.points):,} rows that were held out.{self.note}",
        )


@dataclass(frozen=True, eq=False)
class Folds:
    """Each fold selects for itself, so the scores are those of the method, with a quarter fewer
    rows and shorter chains."""

    training: Training
    stage: FirstStage
    n_jobs: int | None

    def scores(self, result: Selection) -> pd.DataFrame | None:
        design, response, weights = (
            self.training.design,
            self.training.response,
            self.training.weights,
        )
        stage, seed, num_rows = (
            sized(self.stage, design, response, weights),
            result.seed,
            np.count_nonzero(weights),
        )
        if isinstance(stage, TreeSum):
            chains, draws = min(stage.num_chains, _FEW_CHAINS), min(stage.num_draws, _FEW_DRAWS)
            stage = replace(stage, num_chains=chains, num_draws=draws)
        is_wild = np.isin(np.arange(len(design)), _wild_rows(result))
        rows = sample_rows(1.0 * (weights > 0), _MOST_ROWS, seed)[0]
        design, response, weights = design.take(rows), response.take(rows), weights[rows]
        units = len(rows) if design.clusters is None else design.clusters.count()
        if units < 2 * _NUM_FOLDS and (design.clusters is None or units < 2):
            return None
        folds = balanced_folds(design, response, weights, min(_NUM_FOLDS, units), seed)

        def run(fold: int) -> tuple[float, pd.DataFrame] | None:
            old, new = folds != fold, (folds == fold) & ~is_wild[rows]
            if not new.any() or not np.ptp(response.values[old]):
                return None
            own = design.take(old), response.take(old), weights[old]
            plan = result.path.plan.at(own[0], own[1].in_population(own[2]))
            checks = result.signal is not None
            found = select_in_fold(stage, *own, plan, result.path.loss, result.rule, checks)
            return _scored(*found, design.take(new), response.take(new), weights[new])

        with limited_to(self.n_jobs), progress("Measuring accuracy", folds.max() + 1) as advance:
            parts = spread(run, range(folds.max() + 1), on_result=lambda _: advance(1))
        note = (
            f"The rows were split into {folds.max() + 1} parts. Each was predicted by a model that "
            "was fitted, and had its variables selected, without it."
        )
        note += " Rows that belong together stayed together." * (units < len(rows))
        note += f" {len(rows):,} of the rows were used." * bool(len(rows) < num_rows)
        note += _NO_WILD_ROWS * bool(is_wild.any())
        return _table(list(filter(None, parts)), note) if any(parts) else None


def _wild_rows(result: Selection) -> np.ndarray:
    posterior = result.posterior
    return posterior.errors.wild() if isinstance(posterior, BartPosterior) else np.zeros(0, int)


def _scored(
    result: Selection, position: int, points: Design, response: Response, weights: np.ndarray
) -> tuple[float, pd.DataFrame]:
    """The rows' total weight, and their scores."""
    weights = response.in_population(weights)
    rows, shares = (
        sample_rows(weights, _MOST_SCORED, seed=0) if len(weights) > 1 else ([0], np.ones(1))
    )
    points, response, path = points.take(rows), response.take(rows), result.path
    selected = path.surrogates[position].predict(points)
    every = selected, result.posterior.predict(points), np.full(selected.shape, path.constant)
    scores = [OUTCOMES[path.outcome].scores(response, np.asarray(f), shares) for f in every]
    return weights.sum(), pd.DataFrame(scores, MODELS)


def _table(parts: list[tuple[float, pd.DataFrame]], note: str) -> pd.DataFrame:
    """Folds are averaged, as their constants differ, and an RMSE by its square."""
    tables = [
        table.assign(**{"rmse": table["rmse"] ** 2} if "rmse" in table else {})
        for _, table in parts
    ]
    values = np.ma.masked_invalid(np.stack(tables))
    means = np.ma.filled(np.ma.average(values, 0, [size for size, _ in parts]), np.nan)
    table = pd.DataFrame(means, MODELS, tables[0].columns)
    if "concordance" not in table:  # the deviance of a time has no zero
        table["r2"] = 1 - means[:, 0] / means[-1, 0]
    if "rmse" in table:
        table["rmse"] **= 0.5
    table.attrs["note"] = note
    return table
