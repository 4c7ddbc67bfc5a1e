"""The eigenvalues, eigenvectors and implied timescales of a Markov model."""

from dataclasses import dataclass

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.linalg.eigensolver import EIGENVECTOR_TOLERANCE, compute_leading_eigenpairs
from engine.linalg.rayleigh_ritz import Eigenpairs
from engine.linalg.spectral_gaps import remove_rounding_noise, to_timescales
from engine.models.markov_model import MarkovModel, ModelLike, as_model


@dataclass(frozen=True, eq=False, repr=False)
class Eigenvalues:
    """Eigenvalues by descending modulus, from mode 0, the stationary one. Arrays are complex only if some mode is."""

    gaps: Array  # 1 − λ, which keeps its relative precision where λ rounds to 1
    lag: int

    def __repr__(self) -> str:
        slowest = f", slowest timescale {self.timescales[0]:.4g} frames" if len(self.gaps) > 1 else ""
        return f"<{type(self).__name__} of {format_count(len(self.gaps), 'mode')} at lag {self.lag}{slowest}>"

    @property
    def eigenvalues(self) -> Array:
        return 1 - self.gaps

    @property
    def timescales(self) -> Array:
        """−lag / ln|λ| in frames, from mode 1: infinite where |λ| = 1, and 0 where λ = 0."""
        return to_timescales(self.gaps[1:], self.lag)

    @property
    def periods(self) -> Array:
        """2π · lag / |arg λ| in frames, from mode 1: two lags for a negative λ, and infinite for a positive one."""
        with np.errstate(divide="ignore", over="ignore"):
            return 2 * np.pi * self.lag / np.abs(np.angle(self.eigenvalues[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Eigenvalues):
    """The k modes of largest modulus of a model of n states. Mode 0 is the stationary one.

    Among equal moduli, the larger real part comes first, and then the positive imaginary part. The arrays are complex
    only if some mode is.

    Attributes
    ----------
    eigenvalues : (k,) array
    gaps : (k,) array
        1 − λ, which keeps its relative precision where λ rounds to 1.
    timescales, periods : (k − 1,) arrays
        In frames, from mode 1.
    left : (k, n) array
        Row 0 is the stationary distribution. The other rows have unit length.
    right : (n, k) array
        Scaled so that `left @ right` is the identity, except in `defective` modes.
    lag : int
        In frames.

    Examples
    --------
    >>> import engine
    >>> engine.eigenspectrum([[0.9, 0.1], [0.3, 0.7]])
    <Spectrum of 2 modes at lag 1, slowest timescale 1.958 frames>
    """

    left: Array
    right: Array

    @property
    def defective(self) -> Array:
        """The mask of the modes that lack a full set of eigenvectors. Their left and right vectors are orthogonal."""
        return np.abs(np.einsum("ki,ik->k", self.left, self.right) - 1) > 1e-3


def eigenspectrum(model: ModelLike, k: int = 10) -> Spectrum:
    """Compute the modes of largest modulus. Each gap 1 − λ has a relative error of about 1e-10, however small it is.

    Parameters
    ----------
    model : MarkovModel, (n, n) transition matrix, or Dataset that has a model
    k : int, default 10
        The number of modes, including the stationary one. A model with fewer states gives all of its modes.

    Returns
    -------
    Spectrum
        The entry of largest magnitude in each left eigenvector is real and positive.

    Examples
    --------
    >>> import engine
    >>> spectrum = engine.eigenspectrum(engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]], lag=5))
    >>> spectrum.eigenvalues, spectrum.timescales.round(2)
    (array([1. , 0.6]), array([9.79]))
    """
    model = as_model(model)
    k = min(require_integer(k, "The number of modes", 1), model.n_states)
    with model.generator.limit_blas_threads():
        pairs = compute_slow_eigenpairs(model, k, EIGENVECTOR_TOLERANCE)[: k - 1]
    magnitudes = np.abs(pairs.left)
    peaks = (magnitudes >= (1 - 1e-6) * magnitudes.max(axis=0)).argmax(axis=0)  # The first, if symmetry makes a tie.
    return build_spectrum(model, pairs, pairs.left[peaks, np.arange(k - 1)])


def compute_eigenvalues(model: MarkovModel, k: int = 10) -> Eigenvalues:
    """Return the eigenvalues of `eigenspectrum`, for about half the cost."""
    return Eigenvalues(model.compute_gaps(require_integer(k, "The number of modes", 1)), model.lag)


def compute_slow_eigenpairs(
    model: MarkovModel, k: int, tolerance: float, propagate_warm_start: bool = False
) -> Eigenpairs:
    """Return at least modes 1 to k − 1, unscaled. With `propagate_warm_start`, edits of `model` start from them."""
    return compute_leading_eigenpairs(
        model.generator, k, model.stationary, model.reversible, tolerance, propagate_warm_start
    )


def build_spectrum(model: MarkovModel, pairs: Eigenpairs, phases: Array) -> Spectrum:
    """Return the stationary mode and `pairs`, with each left vector normalized and divided by the sign of its phase."""
    peaks = np.abs(pairs.left).max(axis=0)
    scales = np.where(phases == 0, 1, np.sign(phases)) * peaks * np.linalg.norm(pairs.left / peaks, axis=0)
    left = np.vstack([model.stationary, (pairs.left / scales).T])
    right = np.column_stack([np.ones(model.n_states), pairs.right * scales])
    return Spectrum(remove_rounding_noise(np.append(0.0, pairs.gaps)), model.lag, left, right)
