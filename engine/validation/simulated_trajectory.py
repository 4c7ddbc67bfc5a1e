"""A trajectory simulated from a known model, and the estimates from its prefixes, which show how they converge."""

import numpy as np

from engine.core.arrays import Array
from engine.core.parallel import create_task_rng
from engine.core.progress import report_progress, run_to_completion
from engine.models.markov_model import MarkovModel
from engine.models.simulation import simulate_state_indices


class SimulatedTrajectory:
    """`length` state indices, one per lag of `model`, starting at the index `start`."""

    def __init__(self, model: MarkovModel, length: int, start: int, seed: int) -> None:
        self.states = simulate_state_indices(model, length, start, create_task_rng(seed, start))
        self._lag, self._state_count = model.lag, model.n_states
        self._timescales_by_length: dict[int, float] = {}

    def compute_histogram(self, length: int) -> Array:
        """Return the fraction of the first `length` steps that is spent in each state."""
        return np.bincount(self.states[:length], minlength=self._state_count) / length

    def estimate_slowest_timescale(self, length: int) -> float:
        """Return the slowest timescale, in frames, of an MSM of the first `length` steps; NaN if it has none."""
        from engine.validation.lag_scan import iter_lag_scan

        if length not in self._timescales_by_length:
            report_progress("Estimating from the walk")
            row = run_to_completion(iter_lag_scan([self.states[:length]], [1], 1))
            self._timescales_by_length[length] = self._lag * row.timescales[0]
        return self._timescales_by_length[length]
