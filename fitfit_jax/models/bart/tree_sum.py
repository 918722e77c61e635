"""What BART and XBART share: the model of a sum of trees, and chains gathered as a posterior."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import jax
import numpy as np

from fitfit_jax.data.censored import labelled
from fitfit_jax.data.checks import check_count
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.limits import MAX_CELLS, check_draws_size
from fitfit_jax.data.response import Outcome, Response, check_aligned, check_weights, encode_data
from fitfit_jax.data.table import row_labels
from fitfit_jax.likelihoods.outcomes import check_likelihood
from fitfit_jax.mcmc.chain import Block
from fitfit_jax.mcmc.gather import Kept
from fitfit_jax.models.bart.effects import RandomEffects, design_effects
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.terms import pooled_factors
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.progress import progress
from fitfit_jax.terms.forest.soft.prediction import SoftForests

MAX_KEPT_TREES = MAX_CELLS // 10


@dataclass(frozen=True)
class TreeSum(ABC):
    """The settings of a sum of trees, with the prior of Chipman, George and McCulloch (2010).

    Attributes:
        num_trees: The trees in the sum.
        num_warmup: The sweeps that each chain runs before it keeps any.
        num_draws: The draws that each chain keeps.
        num_chains: Independent chains, run on all cores.
        thin: Keep one sweep in this many.
        split_weights: The prior weight of each variable in a split: a sequence in the order of the
            variables, or a mapping by name in which the others get one. Zero bars a variable.
        k: The range of y spans 2k prior standard deviations of f. Larger values shrink more.
            "learned" gives k a half-normal prior, which helps where the signal is weak.
            "auto" is another name for it.
        base: A node at depth d splits with prior probability `base / (1 + d) ** power`.
        power: See `base`.
        min_leaf_size: The fewest training rows in a leaf.
        sigma_df: The degrees of freedom of the prior on sigma.
        sigma_quantile: The prior probability that sigma is below its least-squares estimate.
        likelihood: By default the textbook's: "normal", or "probit" for a binary y. "flexible"
            errors have learned tails and skew, rare wild values, and a spread that may depend on
            x; the two settings of sigma do not apply to them. "auto" is flexible for numbers
            and times. Other outcomes have one likelihood each. You may pass your own.
        pool_factors: Give each factor of 16 or more levels a random intercept too.
    """

    num_trees: int = 200
    num_warmup: int = 500
    num_draws: int = 500
    num_chains: int = 4
    thin: int = 1
    split_weights: Any = None
    k: float | Literal["learned", "auto"] = 2.0
    base: float = 0.95
    power: float = 2.0
    min_leaf_size: int = 5
    sigma_df: float = 3.0
    sigma_quantile: float = 0.9
    _: KW_ONLY
    likelihood: Any = None
    pool_factors: bool = False

    is_approximate: ClassVar[bool] = False
    is_soft: ClassVar[bool] = False
    _brief_run: ClassVar[tuple[int, int]] = 100, 100  # the most warm-up sweeps and draws

    def __post_init__(self) -> None:
        counts = {"num_trees": 1, "num_draws": 1, "num_chains": 1, "thin": 1}
        for name, least in (counts | {"num_warmup": 0, "min_leaf_size": 0}).items():
            check_count(name, getattr(self, name), least=least)
        ends = {"k": np.inf, "power": np.inf, "sigma_df": np.inf, "base": 1, "sigma_quantile": 1}
        for name, end in ends.items():
            if name == "k" and self.k in ("learned", "auto"):
                continue
            if not isinstance(value := getattr(self, name), Real) or not 0 < float(value) < end:
                raise ValueError(f"{name} must lie strictly between 0 and {end}, not {value!r}.")
        check_likelihood(self.likelihood)
        self._check_size(1)

    def sample(
        self, design: Design, response: Response, *, weights: np.ndarray | None, seed: int
    ) -> BartPosterior:
        """Run the chains on encoded data. Rows of weight zero are left out."""
        check_count("seed", seed, least=0)
        problem = Problem.of(self, design, response, weights)
        width = problem.num_predictors
        self._check_size(width)
        for _, labels in self._groups(design):
            check_draws_size(self.num_chains * self.num_draws * width, len(labels))
        since_warmup = np.arange(self.num_warmup + self.num_draws * self.thin) - self.num_warmup
        kept = np.repeat((since_warmup >= 0) & ((since_warmup + 1) % self.thin == 0), width)

        def sample_chain(index: int) -> tuple[list[Kept], Any]:
            blocks = []
            for block in self._run_chain(problem, seed, index, len(since_warmup)):
                blocks.append(Kept.of(block.by_predictor(width), kept))
                advance(len(blocks[-1].variance))
            return blocks, block.state.likelihood

        with progress("Sampling the forest", self.num_chains * len(kept)) as advance:
            chains = spread(sample_chain, range(self.num_chains), wide=self._is_wide(problem))
        draws = Kept.join([block for blocks, _ in chains for block in blocks])
        sigma = problem.units.sigma_unit * np.sqrt(draws.variance.astype(float)).reshape(
            len(chains), -1
        )
        last_states = jax.device_get([state for _, state in chains])
        model = problem.model
        errors, units = model.likelihood.gather(
            draws.likelihood, last_states, model.observed, sigma[:, kept], problem.units
        )
        rough_sigma = problem.units.sigma_unit * problem.units.rough_sigma
        effects = [
            RandomEffects(
                name,
                labels,
                np.float32(units.scale) * values[:, : len(labels)],
                units.scale * sd.astype(float).reshape(len(chains), -1),
                response.classes if width > 1 else None,
            )
            for (name, labels), (_, values, sd) in zip(
                self._groups(design), draws.terms, strict=False
            )
        ]
        level = sum(values[0].astype(float) for values in draws.terms[:-1])
        clusters = effects.pop() if design.shared_effects else None
        weights = check_weights(weights, design.num_rows)
        return BartPosterior(
            forests=replace(draws.forests, constant=draws.forests.constant + level),
            soft_forests=SoftForests(draws.soft, problem.axes) if problem.axes else None,
            clusters=clusters,
            design_effects=design_effects(design, weights, clusters, errors.row_variance),
            pooled=tuple(effects),
            outliers=tuple(errors.wild().tolist()),
            centre=units.centre,
            scale=units.scale,
            errors=errors.tilted(response.tilt),
            warmup_sigma=None if errors.sigma is None else sigma[:, : self.num_warmup],
            least_squares_sigma=None if errors.sigma is None else rough_sigma,
            acceptance=draws.terms[-1].astype(float).reshape(len(chains), -1, width).mean(axis=2),
            encoder=design.encoder,
            outcome=response.outcome,
            classes=response.classes,
            settings=self,
            seed=int(seed),
            total_weight=_effective_size(replace(response, exposure=None), weights)
            * errors.row_worth,
            is_approximate=self.is_approximate,
        )

    def brief(self) -> Self:
        """One short chain of the same model, which shares its compiled code."""
        warmup, draws = map(min, (self.num_warmup, self.num_draws), self._brief_run)
        return replace(self, num_warmup=warmup, num_draws=draws, num_chains=1, thin=1)

    def _check_size(self, num_predictors: int) -> None:
        kept = self.num_chains * self.num_draws * self.num_trees * num_predictors
        if kept > MAX_KEPT_TREES:
            raise ValueError(
                f"These settings would keep {kept:,} trees, and the limit is {MAX_KEPT_TREES:,}. "
                "Lower num_draws and raise thin."
            )

    def _groups(self, design: Design) -> Iterator[tuple[str | None, tuple[str, ...]]]:
        """The name and labels of each term of intercepts."""
        for variable in design.encoder.subset(pooled_factors(self, design)).variables:
            yield variable.name, variable.levels
        if clusters := design.shared_effects:
            yield clusters.name, clusters.labels[: clusters.codes.max() + 1]

    def _is_wide(self, problem: Problem) -> bool:
        """Whether an accelerator would run the chains sooner than the CPU."""
        return False

    @abstractmethod
    def _run_chain(
        self, problem: Problem, seed: int, index: int, num_sweeps: int
    ) -> Iterator[Block]:
        """The blocks of one chain."""


def fit_table(
    model: TreeSum,
    X: Any,
    y: Any,
    weights: Any,
    clusters: Any,
    outcome: Outcome | None,
    exposure: Any,
    seed: int,
) -> BartPosterior:
    """Encode a caller's table, and sample."""
    check_aligned(X, weights, "weights")
    check_aligned(X, y, "y")
    check_aligned(X, exposure, "exposure")
    design, response = encode_data(
        with_clusters(X, clusters), y, outcome=outcome, exposure=exposure
    )
    posterior = model.sample(design, response, weights=weights, seed=seed)
    outliers = row_labels(design.num_rows, X, labelled(y))[posterior.errors.wild()]
    return replace(posterior, outliers=tuple(outliers.tolist()))


def _effective_size(response: Response, weights: np.ndarray) -> float:
    """The total weight, less what a tilt costs (Kish 1965)."""
    counted = response.in_population(weights)
    return float(counted.sum() ** 2 / response.in_population(counted).sum())


def growing_rng(seed: int, index: int) -> np.random.Generator:
    """The random numbers with which one chain grows trees from their roots."""
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=(index, 0)))
