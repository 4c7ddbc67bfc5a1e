"""The history-augmented MSM, whose states also record which of A and B was visited last.

The method is that of Suárez, Adelman and Zuckerman, as Fujisaki and others apply it (Life 12, 1188, 2022, Eq. 7).
"""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, sum_rows
from engine.core.errors import MissingDataError
from engine.estimation.msm import estimate
from engine.linalg.graph import find_strong_components
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel
from engine.passage.direct_count import SOURCE_CORE, TARGET_CORE
from engine.passage.first_passage_problem import FirstPassageProblem

NO_ROUND_TRIP_MESSAGE = "It needs passages both ways, seen at this lag."


@dataclass(frozen=True, eq=False)
class HistoryAugmentedModel:
    model: MarkovModel  # Each label is 2 × state + the history label, SOURCE_CORE or TARGET_CORE.

    def compute_mfpt(self, origin: int = SOURCE_CORE) -> float:
        """Return the MFPT in frames from entering the set `origin`: its label's population over its outflux."""
        has_label = self.model.labels % 2 == origin
        return float(self.model.lag * self.model.stationary[has_label].sum() / self._compute_outflux(has_label).sum())

    def build_problem(self, origin: int = SOURCE_CORE) -> FirstPassageProblem:
        """Return the passage from acquiring the history label `origin` to losing it."""
        has_other_label = self.model.labels % 2 != origin
        entries = self._compute_outflux(has_other_label)
        return FirstPassageProblem(self.model, entries / entries.sum(), has_other_label)

    def _compute_outflux(self, mask: Array) -> Array:
        """Return the stationary flux per lag from the states of `mask` into each other state."""
        return ~mask * ((self.model.stationary * mask) @ self.model.transitions)


def estimate_history_model(counts: Counts) -> HistoryAugmentedModel:
    """Estimate from history-augmented counts, on the strong component with the most counts that has both labels.

    The estimate is always nonreversible, since history labels break detailed balance.
    """
    component_count, component_of_state = find_strong_components(counts.matrix)
    row_sums = sum_rows(counts.matrix)
    source_counts, target_counts = (
        np.bincount(component_of_state, row_sums * (counts.labels % 2 == label), component_count)
        for label in (SOURCE_CORE, TARGET_CORE)
    )
    scores = (source_counts + target_counts) * (np.minimum(source_counts, target_counts) > 0)
    if not scores.any():
        raise MissingDataError(NO_ROUND_TRIP_MESSAGE)
    component = np.flatnonzero(component_of_state == scores.argmax())
    return HistoryAugmentedModel(estimate(counts.select_states(component), reversible=False))
