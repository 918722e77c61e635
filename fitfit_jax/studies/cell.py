"""One cell of a study: a method run on one replicate of a scenario, and scored."""

import copy
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.data.response import encode_data, encode_response
from fitfit_jax.losses import as_loss
from fitfit_jax.models.protocol import FirstStage
from fitfit_jax.runtime import lockstep
from fitfit_jax.runtime.randomness import child_seed
from fitfit_jax.selection.validation.refit import fit_subset
from fitfit_jax.studies.fingerprint import fingerprint
from fitfit_jax.studies.scenarios import Scenario

Method = Callable[..., Any]


@dataclass(frozen=True)
class Cell:
    """Everything that one row of the table depends on."""

    scenario: Scenario
    method_name: str
    method: Method
    replicate: int
    seed: int
    num_held_out: int
    refit: FirstStage | None

    @property
    def key(self) -> str:
        """A name for the stored row, which changes with any setting so that none is stale."""
        return fingerprint(self)

    @property
    def kind(self) -> tuple[str, str]:
        """Cells of one kind differ only in their replicate."""
        return self.scenario.name, self.method_name

    def run(self) -> dict[str, Any]:
        """Simulate, select and score. Every method meets the same data in a replicate."""
        data_seed = child_seed(self.seed, zlib.crc32(self.scenario.name.encode()), self.replicate)
        X, y, f, truth = self.scenario.simulate(data_seed, self.num_held_out)
        train, test = slice(self.scenario.num_rows), slice(self.scenario.num_rows, None)

        started = time.perf_counter()
        own = copy.deepcopy((X[train], y[train]))
        result = self.method(*own, seed=child_seed(data_seed, 0), **self.scenario.options)
        seconds = (time.perf_counter() - started) / lockstep.num_sharing()

        design, response = encode_data(X[train], y[train], **self.scenario.options)
        names = getattr(result, "selected", result)
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise TypeError("A method must return variable names, or an object with `selected`.")
        selected = [design.names[i] for i in sorted(set(design.encoder.positions(names)))]
        if self.refit is not None:
            seed = child_seed(data_seed, 1)
            result = fit_subset(self.refit, design, response, selected, weights=None, seed=seed)
        predicted = np.asarray(result.predict(X[test])) if hasattr(result, "predict") else np.nan

        loss, shares = as_loss(None, response.outcome), 1 / self.num_held_out
        predicted = np.broadcast_to(predicted, f[test].shape)
        unseen = encode_response(y[test], outcome=response.outcome, classes=response.classes)
        return {
            "scenario": self.scenario.name,
            "method": self.method_name,
            "replicate": self.replicate,
            **recovery(selected, truth),
            "held_out_loss": float(
                loss.against_y.from_mean(loss.held_out(unseen, predicted).mean())
            ),
            "excess_loss": float(loss.distance(f[test], predicted, shares)),
            "seconds": seconds,
            "selected": selected,
        }


def recovery(selected: Iterable[str], truth: Iterable[str]) -> dict[str, float]:
    """Precision, recall, F1 and size. A ratio with nothing beneath it is NaN, but F1 is then 1."""
    selected, truth = set(selected), set(truth)
    found = len(selected & truth)
    return {
        "precision": found / len(selected) if selected else np.nan,
        "recall": found / len(truth) if truth else np.nan,
        "f1": 2 * found / (len(selected) + len(truth)) if selected or truth else 1.0,
        "size": len(selected),
    }
