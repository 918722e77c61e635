"""The loss of every subset that a search has tried."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from fitfit_jax.losses import on_linear_scale
from fitfit_jax.selection.search.candidates import Subset, cost_of

# A step matters if it wins this share of what the better subset gains over no variables.
_MATERIAL_SHARE = 0.02
_TIE_SHARE = 0.005

Scorer = Callable[[list[Subset], bool], list[float]]


class Scoreboard:
    """Scores each subset once, and remembers. Subsets leave out what is always kept."""

    def __init__(
        self, score: Scorer, null_loss: float, loss_name: str, chance_gain: float = 0.0
    ) -> None:
        self._score, self._null_loss, self._loss_name = score, null_loss, loss_name
        self._chance_gain = chance_gain
        self.restart(quick=True)

    def restart(self, *, quick: bool) -> None:
        """Forget every loss, and score from now on by quick fits or by full ones."""
        self.is_quick = quick
        self.losses: dict[Subset, float] = {}
        self.score([frozenset()])

    def score(self, subsets: Iterable[Subset]) -> None:
        if new := [subset for subset in dict.fromkeys(subsets) if subset not in self.losses]:
            self.losses.update(zip(new, self._score(new, self.is_quick), strict=True))

    def gain(self, subset: Subset, on: Subset) -> float:
        """How far `subset` lowers the mean loss. Unlike its root, that adds up over variables."""
        power = 2 if self._loss_name == "rmse" else 1
        return self.losses[on] ** power - self.losses[subset] ** power

    def improves(self, subset: Subset, on: Subset) -> bool:
        """Whether `subset` is better by enough to matter, and by more than chance."""
        return (
            self._beats(subset, on, _MATERIAL_SHARE) and self.gain(subset, on) > self._chance_gain
        )

    def _beats(self, subset: Subset, on: Subset, share: float) -> bool:
        null, old, new = on_linear_scale(
            self._loss_name, [self._null_loss, self.losses[on], self.losses[subset]]
        )
        return bool(old - new > share * max(null - new, 0))

    def best(self, max_size: float = math.inf) -> Subset:
        within = (subset for subset in self.losses if len(subset) <= max_size)
        return min(within, key=self.losses.__getitem__)

    def best_of_each_size(self, max_size: float = math.inf) -> list[Subset]:
        best: dict[int, Subset] = {}
        for subset in sorted(self.losses, key=self.losses.__getitem__):
            best.setdefault(len(subset), subset)
        return [best[size] for size in sorted(best) if size <= max_size]

    def nested_where_tied(self, max_size: int) -> list[Subset]:
        """`best_of_each_size`, but a near tie goes to a part of the next larger subset.

        A path would otherwise swap near copies back and forth by chance.
        """
        path: list[Subset] = []
        for best in reversed(self.best_of_each_size()):
            parts = [path[0] - {member} for member in sorted(path[0])] if path else []
            tried = (part for part in parts if part in self.losses and len(part) == len(best))
            part = min(tried, key=self.losses.__getitem__, default=best)
            path.insert(0, best if self._beats(best, part, _TIE_SHARE) else part)
        return [subset for subset in path if len(subset) <= max_size]

    def knee(self) -> Subset:
        """The smallest subset on which the best one does not improve."""
        best = self.best()
        return next(s for s in self.best_of_each_size() if not self.improves(best, on=s))

    def frontier(self, max_size: int) -> list[Subset]:
        """From the empty subset up in cost, those that beat every cheaper one."""
        within = [subset for subset in self.losses if 0 < len(subset) <= max_size]
        within.sort(key=lambda subset: (cost_of(subset), self.losses[subset]))
        within.insert(0, frozenset())
        return [within[index] for index in record_lows([self.losses[s] for s in within])]


def record_lows(losses: Sequence[float]) -> list[int]:
    """The positions of the losses that are below all earlier ones."""
    lows = [math.inf, *itertools.accumulate(losses, min)]
    return [index for index, loss in enumerate(losses) if loss < lows[index]]
