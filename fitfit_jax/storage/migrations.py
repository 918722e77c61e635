"""Records of earlier format versions, rewritten as those of the next."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple


class Record(NamedTuple):
    """A stored thing whose parts are read, but which is not yet built."""

    kind: str
    fields: dict[str, Any]


# Version 1 knew each record by its class. These are the kinds that are not that name in lower case.
_KINDS_OF_VERSION_1 = {
    "Recipe": "abc-recipe",
    "Acceptance": "abc-acceptance",
    "Simulations": "abc-simulations",
    "Tally": "inclusion-tally",
    "Level": "level-column",
    "Missing": "missing-column",
    "Number": "number-column",
    "Tree": "cart-tree",
    "Curves": "additive-curves",
    "Ensemble": "soft-ensemble",
    "Gates": "soft-gates",
    "Scaling": "soft-scaling",
    "Sample": "search-sample",
    "XBart": "xbart",
    "NumPyroPosterior": "numpyro-posterior",
}
_NEW_IN_VERSION_2: dict[str, dict[str, Any]] = {
    "abc-result": {"set_aside": None, "outliers": (), "group_codes": None},
    "bart": {"likelihood": None, "pool_factors": False},
    "bart-posterior": {
        "clusters": None,
        "pooled": (),
        "outliers": (),
        "design_effects": {},
        "soft_forests": None,
    },
    "design": {"clusters": None},
    "response": {"tilt": 1.0},
    "search-sample": {"level_scores": {}},
    "selection": {"num_merged": 0, "alternatives": None},
    "xbart": {"likelihood": None, "pool_factors": False},
}
_NEW_IN_VERSION_3: dict[str, dict[str, Any]] = {
    "encoder": {"separator": None},
    "notation": {"first_year": None, "strays_are_missing": False},
    "fitted-surrogate": {"sample": None},
    "random-effects": {"classes": None},
    "response": {"exposure": None, "event": None, "notes": ()},
    "selection": {"reading": (), "trial": None},
    "variable": {"is_ordered": False},
}
_NEW_IN_VERSION_4: dict[str, dict[str, Any]] = {
    "selection": {"rows_fitted": None},
    "soft-bart": {"sample_above": None},
}


def _from_version_1(name: str, fields: dict[str, Any]) -> Record:
    kind = _KINDS_OF_VERSION_1.get(name) or re.sub("(?<!^)(?=[A-Z])", "-", name).lower()
    if kind == "bart-posterior":
        sigma = fields.pop("sigma")
        law = ("bernoulli-errors", {"tilt": 1.0}) if sigma is None else ("normal-errors", {})
        fields["errors"] = Record(law[0], {"sigma": sigma} | law[1])
    if kind == "loss-posterior":
        gain, sizes = fields.pop("chance_gain"), fields["path"].sizes
        chance = {"gains": gain * sizes, "flukes": 0.0 * sizes, "is_clustered": False}
        fields["chance"] = Record("chance", chance) if gain else None
    return Record(kind, _NEW_IN_VERSION_2.get(kind, {}) | fields)


def _from_version_2(kind: str, fields: dict[str, Any]) -> Record:
    if kind == "soft-forests":
        # The cuts of factors with 4 to 12 levels moved to the lower half of their range.
        sums, levels = fields["sums"], fields["axes"].num_levels[fields["sums"].rule >> 14]
        cut = sums.rule >> 1 & 0x1FFF
        middle = ((cut + 0.5) * levels // 8192 + 0.5) * 4096 // levels.clip(1)
        change = ((levels > 3) & (levels < 13)) * (middle.astype(cut.dtype) - cut)
        fields["sums"] = replace(sums, rule=sums.rule + 2 * change)
    return Record(kind, _NEW_IN_VERSION_3.get(kind, {}) | fields)


def _from_version_3(kind: str, fields: dict[str, Any]) -> Record:
    return Record(kind, _NEW_IN_VERSION_4.get(kind, {}) | fields)


_MIGRATIONS: list[Callable[..., Record]] = [_from_version_1, _from_version_2, _from_version_3]
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrated(record: Record, version: int) -> Record:
    """A record of that version, in today's."""
    for migration in _MIGRATIONS[version - 1 :]:
        record = migration(*record)
    return record
