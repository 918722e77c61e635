"""Whether the chains have settled far enough for the answer that rests on them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fitfit_jax.selection.result import Selection

_LARGE_MEAN_ERROR = 0.1
_CLEAR_REJECTION = 0.5


def why_unsettled(result: "Selection") -> str | None:
    """A sentence, or None if longer chains are unlikely to change the answer."""
    if result.diagnostics is None or len(result.path.subsets) == 1:
        return None
    error = result.diagnostics.mean_error
    is_unanimous = set(result.chain_choices) == {result.selected}
    if error > _LARGE_MEAN_ERROR * (2 if is_unanimous else 1):
        return f"The Monte Carlo error of the fit is {100 * error:.0f} % of its spread."
    if _a_chain_objects(result, result.diagnostics.num_chains):
        return "The chains disagree on whether the selected subset is enough."
    return None


def _a_chain_objects(result: "Selection", num_chains: int) -> bool:
    """A near tie splits the chains however long they run. A clear rejection by one does not."""
    return result.probability >= result.rule.level and any(
        chain.chances(result.rule, chain.values)[result.position]
        < _CLEAR_REJECTION * result.rule.level
        for chain in result.distances.by_chain(num_chains)
    )
