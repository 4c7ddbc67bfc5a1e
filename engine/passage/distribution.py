"""Binned distributions of first-passage times, from a Markov model or from observed times, and their bin edges."""

import math
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.linalg.absorbing import solve_absorbing_system
from engine.linalg.graph import find_reaching_states
from engine.linalg.propagation import PropagationProblem, propagate_vector
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import compute_mfpt_from_distribution

HORIZON_IN_MEANS = 10  # the range of logarithmic bins, in mean passage times
BINS_PER_DECADE = 10
LINEAR_RANGE_IN_MEANS = 6  # the range of linear bins, in mean passage times
LINEAR_BIN_COUNT = 40
_FULL_RESOLUTION_COUNT = 400  # With fewer observed times, the number of bins falls as the square root of their number.


@dataclass(frozen=True, eq=False, repr=False)
class PassageTimeDistribution:
    """A histogram of first-passage times. Times are in frames.

    Attributes
    ----------
    edges : (bins + 1,) array
    probabilities : (bins,) array
        Entry b is the probability of a time that is greater than `edges[b]` and at most `edges[b + 1]`.
    tail : float
        The probability of a time beyond the last edge, or of never arriving.
    mean : float
        The exact mean, which includes the tail.

    Examples
    --------
    >>> import engine
    >>> engine.compute_passage_distribution([[0.5, 0.5], [0.5, 0.5]], source=0, target=1, edges=[0, 1, 2])
    <PassageTimeDistribution in 2 bins up to 2 frames: mean 2, tail 0.25>
    """

    edges: Array
    probabilities: Array
    tail: float
    mean: float

    @classmethod
    def from_histogram(cls, edges: Array, counts: Array, mean: float) -> PassageTimeDistribution:
        """Normalize `counts`, whose last entry is that of the tail."""
        fractions = counts / counts.sum()
        return cls(edges, fractions[:-1], float(fractions[-1]), mean)

    def __repr__(self) -> str:
        bins = f"{format_count(len(self.probabilities), 'bin')} up to {self.edges[-1]:.4g} frames"
        return f"<PassageTimeDistribution in {bins}: mean {self.mean:.4g}, tail {self.tail:.2g}>"

    def interpolate_cdf(self, times: Array) -> Array:
        """Return the probability of arrival by each of `times`, interpolated linearly within a bin."""
        return np.interp(times, self.edges, np.concatenate([[0.0], np.cumsum(self.probabilities)]))


def solve_passage_distribution(
    model: MarkovModel, initial_distribution: Array, target: Array, edges: Array | None = None
) -> PassageTimeDistribution:
    """Return the distribution of the time to the mask `target`. Probability that starts in `target` is in no bin."""
    generator, mean = model.generator, compute_mfpt_from_distribution(model, initial_distribution, target)
    # States that cannot reach the target are also made absorbing, so that the propagated vector decays to 0.
    is_always_reached = generator.closed_sets.max() == 0 and model.stationary[target].any()
    is_trapped = np.zeros_like(target) if is_always_reached else ~find_reaching_states(generator.off_diagonal, target)
    absorbing = target | is_trapped
    hitting_probabilities = 1.0 * ~target
    if is_trapped.any():
        hitting_probabilities = solve_absorbing_system(generator, absorbing, generator.off_diagonal @ (1.0 * target))
    if edges is None:
        max_time = HORIZON_IN_MEANS * _estimate_absorption_time(model, initial_distribution, absorbing)
        edges = build_log_edges(model.lag, max_time)
    edges = np.asarray(edges, dtype=float)
    weights = np.maximum(model.stationary, 1e-8 * model.stationary[~absorbing].max(initial=0.0) or 1.0)
    mean_steps = mean / model.lag if 0 < mean < np.inf else None
    problem = PropagationProblem(
        generator, hitting_probabilities, absorbing, False, weights, initial_distribution, mean_steps
    )
    # The probability of arriving after each edge.
    survival = np.minimum.accumulate(propagate_vector(problem, np.floor(edges / model.lag + 1e-9))[:, 0].clip(0, 1))
    trapped = float(initial_distribution[~target] @ (1 - hitting_probabilities[~target])) if np.isinf(mean) else 0.0
    return PassageTimeDistribution(edges, survival[:-1] - survival[1:], float(survival[-1]) + trapped, mean)


def _estimate_absorption_time(model: MarkovModel, initial_distribution: Array, absorbing: Array) -> float:
    """Return the larger of the means from `initial_distribution` and from equilibrium, to cover rare, slow paths."""
    distributions = initial_distribution, model.stationary
    return min(max(compute_mfpt_from_distribution(model, initial, absorbing) for initial in distributions), 1e300)


def bin_passage_times(times: Array, edges: Array) -> PassageTimeDistribution:
    """Return the histogram of observed passage `times`, of which there must be at least one."""
    counts = np.bincount(np.searchsorted(edges[1:], times), minlength=len(edges))
    return PassageTimeDistribution.from_histogram(edges, counts, float(times.mean()))


def build_log_edges(lag: int, max_time: float, bin_count: int = 40) -> Array:
    """Return 0 and at most `bin_count` multiples of `lag`, in near-geometric progression up to `max_time` frames."""
    steps = np.geomspace(1, max(1.0, np.ceil(max_time / lag)), bin_count).round()
    return lag * np.concatenate([[0.0], np.unique(steps)])


def build_decade_edges(lag: int, max_time: float, bins_per_decade: int = BINS_PER_DECADE) -> Array:
    """Return logarithmic edges that reach at least `max_time` frames. A larger `max_time` only appends edges."""
    bin_count = max(1, math.ceil(bins_per_decade * math.log10(max(max_time, lag) / lag)))
    return build_log_edges(lag, lag * 10 ** (bin_count / bins_per_decade), bin_count + 1)


def build_linear_edges(lag: int, max_time: float, bin_count: int = LINEAR_BIN_COUNT) -> Array:
    """Return about `bin_count` bins of one width, a multiple of `lag`, that reach at least `max_time` frames."""
    width = lag * max(1, math.ceil(max_time / bin_count / lag))
    return width * np.arange(math.ceil(max_time / width) + 1, dtype=float)


def choose_histogram_edges(times: Array, log: bool) -> Array:
    """Return logarithmic or linear edges for the observed `times`."""
    resolution = min(1.0, len(times) ** 0.5 / _FULL_RESOLUTION_COUNT**0.5)
    if log:
        return build_decade_edges(1, times.max(), max(2, round(BINS_PER_DECADE * resolution)))
    max_time = min(times.max(), LINEAR_RANGE_IN_MEANS * times.mean())
    return build_linear_edges(1, max_time, max(5, round(LINEAR_BIN_COUNT * resolution)))
