"""The periods of persistent oscillations, whose modes are slow although their eigenvalues are far from 1."""

import math
from fractions import Fraction

import numpy as np

from engine.core.arrays import Array
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.propagation import PropagationProblem

SIGNAL_LENGTH = 1024  # The steps over which an oscillation must persist.
MIN_FREQUENCY = (
    1 / 64
)  # In cycles per step. A slower oscillation is detected only by its harmonics, or as a mode near 1.
MIN_AMPLITUDE = 1e-3  # Relative to the initial amplitude of a mode, which is about 1.
MAX_PERIOD = 12  # T is raised to the power of the period, which fills it in.


def can_oscillate(generator: GeneratorMatrix, decay_rate: float) -> bool:
    """Return whether a mode of `decay_rate` can reach MIN_FREQUENCY. By Gershgorin, |λ − (1 − scale)| ≤ scale."""
    return bool(abs(np.exp(2j * np.pi * MIN_FREQUENCY - decay_rate) - (1 - generator.scale)) <= generator.scale)


def find_common_period(generator: GeneratorMatrix) -> int | None:
    """Return the least common period of the persistent oscillations: 1 without any, None above MAX_PERIOD."""
    frequencies = _find_persistent_frequencies(generator)
    fractions = [Fraction(frequency).limit_denominator(MAX_PERIOD) for frequency in frequencies]
    period = math.lcm(*(fraction.denominator for fraction in fractions))
    is_rational = np.abs(frequencies - np.array(fractions, dtype=float)).max(initial=0.0) <= 1 / SIGNAL_LENGTH
    return period if is_rational and period <= MAX_PERIOD else None


def _find_persistent_frequencies(generator: GeneratorMatrix) -> Array:
    """Return the peaks in the Fourier spectrum of uᵀTᵗv, for random vectors u and v."""
    size = generator.size
    initial, probe = np.random.default_rng(0).normal(size=(2, size))
    problem = PropagationProblem(generator, initial, np.zeros(size, dtype=bool), False, np.ones(size), probe)
    signal, window = problem.propagate_stepwise(np.arange(SIGNAL_LENGTH)).ravel(), np.kaiser(SIGNAL_LENGTH, 20)
    amplitudes = np.abs(np.fft.fft(signal * window)) / window.sum()
    is_peak = (amplitudes >= np.roll(amplitudes, 1)) & (amplitudes >= np.roll(amplitudes, -1))
    frequencies = np.abs(np.fft.fftfreq(SIGNAL_LENGTH))
    return frequencies[is_peak & (amplitudes > MIN_AMPLITUDE) & (frequencies >= MIN_FREQUENCY)]
