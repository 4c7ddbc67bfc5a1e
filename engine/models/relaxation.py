"""Relaxation toward equilibrium: correlation functions, and the contribution of each mode."""

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arrays import Array
from engine.linalg.spectral_gaps import compute_decay_rates
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import ModelLike, as_model, to_state_vector
from engine.models.spectrum import Spectrum

_TIME_POINT_COUNT = 60
_TIMESCALES_SPANNED = 6
_MIN_LAST_STEP, _MAX_LAST_STEP = 20, 1e18


def compute_correlation(model: KineticModel | ModelLike, observable: ArrayLike, times: ArrayLike) -> Array:
    """Compute the equilibrium autocorrelation ⟨a(0) a(t)⟩ of an observable a that has one value per state.

    It is neither centered nor normalized: it decays from ⟨a²⟩ to ⟨a⟩². For the autocovariance, pass
    `observable - model.stationary @ observable`.

    Parameters
    ----------
    model : KineticModel, (n, n) transition matrix, or Dataset that has a model
    observable : (n,) array_like
        The value of a in each state, in the order of `model.labels`.
    times : (m,) array_like
        In frames. For a MarkovModel, they must be multiples of its lag.

    Returns
    -------
    (m,) array
        In the squared unit of `observable`.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]], lag=5)
    >>> engine.compute_correlation(model, [0, 1], [0, 5, 1000])
    array([0.25  , 0.175 , 0.0625])
    """
    kinetic_model = model if isinstance(model, KineticModel) else as_model(model)
    values = to_state_vector(observable, "observable", len(kinetic_model.labels))
    # Propagating only the fluctuations keeps the error relative to the variance, however large the mean is.
    mean = kinetic_model.stationary @ values
    fluctuations = values - mean
    return kinetic_model.propagate(kinetic_model.stationary * fluctuations, times) @ fluctuations + mean**2


def choose_relaxation_steps(spectrum: Spectrum) -> Array:
    """Return logarithmically spaced numbers of lags, from 1 to several times the slowest finite timescale."""
    timescales = spectrum.timescales[np.isfinite(spectrum.timescales)]
    last_step = np.clip(_TIMESCALES_SPANNED * timescales.max(initial=0) / spectrum.lag, _MIN_LAST_STEP, _MAX_LAST_STEP)
    return np.unique(np.geomspace(1, last_step, _TIME_POINT_COUNT).round().astype(np.int64))


def compute_mode_amplitudes(spectrum: Spectrum, start: int, steps: Array) -> Array:
    """Return |λᵗ p(0)·g| for each right eigenvector g from mode 1, starting at state index `start`: (steps, modes)."""
    return np.abs(spectrum.right[start, 1:]) * np.exp(-np.outer(steps, compute_decay_rates(spectrum.gaps[1:])))
