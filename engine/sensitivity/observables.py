"""Kinetic observables, and their sensitivities λ_sens(i, j) = (2/n²) ‖∂x/∂p_ij‖² (Weber and Pande, Eqs. 6 and 7)."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import Label, StateSet
from engine.linalg.blocked import map_row_blocks
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_masks
from engine.models.spectrum import Spectrum, eigenspectrum
from engine.perturbation.first_order import require_mode, require_multiple_states
from engine.sensitivity.derivatives import (
    Derivatives,
    ScalarDerivatives,
    differentiate_eigenvalue,
    differentiate_eigenvector,
    differentiate_mfpt,
    differentiate_timescale,
)

type ObservableKind = Literal["eigenvector", "eigenvalue", "timescale", "mfpt"]

OBSERVABLE_KINDS: tuple[ObservableKind, ...] = get_args(ObservableKind.__value__)
MAX_SENSITIVITY_STATES = 12_000  # the dense inverse takes about 16 n² bytes, or twice that for a complex mode
BLOCK_ROWS = 144  # rows of the sensitivity matrix that are evaluated at once
SENSITIVITY_TASK = "Finding sensitivities"


@dataclass(frozen=True)
class KineticObservable:
    """The quantity x: a mode's left eigenvector or eigenvalue, or the logarithm of its timescale or of an MFPT."""

    kind: ObservableKind = "eigenvector"
    mode: int = 1
    source: tuple[Label, ...] = ()
    target: tuple[Label, ...] = ()

    @property
    def is_logarithmic(self) -> bool:
        """Whether a change in x is a relative change in a time."""
        return self.kind in ("timescale", "mfpt")


def sensitivities(
    model: ModelLike,
    mode: int = 1,
    *,
    observable: ObservableKind = "eigenvector",
    source: StateSet | None = None,
    target: StateSet | None = None,
) -> Array:
    """Compute the sensitivity of an observable x to every transition probability, in closed form.

    The sensitivity is λ_sens(i, j) = (2/n²) ‖∂x/∂p_ij‖², with the rest of row i rescaled in proportion.

    Parameters
    ----------
    model : MarkovModel
        Of at most 12,000 states. A transition matrix, or a dataset that has a model, is also accepted.
    mode : int, default 1
        Mode 0 is the stationary distribution.
    observable : {"eigenvector", "eigenvalue", "timescale", "mfpt"}, default "eigenvector"
        x is the mode's left eigenvector or eigenvalue, or the logarithm of its timescale or of an MFPT.
    source, target : label, or labels
        The two sets of the MFPT, for that observable only.

    Returns
    -------
    (n, n) array
        NaN where p_ij = 1, or where the rounding error may exceed 0.1% of the value.

    Examples
    --------
    >>> import engine
    >>> engine.sensitivities([[0.9, 0.1], [0.1, 0.9]], mode=0).round(2).tolist()
    [[6.25, 6.25], [6.25, 6.25]]
    """
    model = as_model(model)
    return compute_sensitivities(model, build_observable(model, observable, mode, source, target))


def build_observable(
    model: MarkovModel, kind: ObservableKind, mode: int, source: StateSet | None, target: StateSet | None
) -> KineticObservable:
    """Return the observable that a public function's arguments describe, or raise InputError."""
    if kind not in OBSERVABLE_KINDS:
        raise InputError(f"`observable` must be one of {', '.join(OBSERVABLE_KINDS)}, not {kind!r}.")
    if kind != "mfpt":
        if source is not None or target is not None:
            raise InputError(f'`source` and `target` apply only to `observable="mfpt"`, not to {kind!r}.')
        return KineticObservable(kind, require_mode(model, mode))
    if source is None or target is None:
        raise InputError('`observable="mfpt"` needs both `source` and `target`.')
    source_labels, target_labels = (model.labels[mask].tolist() for mask in build_set_masks(model, source, target))
    return KineticObservable(kind, 0, tuple(source_labels), tuple(target_labels))


def compute_sensitivities(model: MarkovModel, observable: KineticObservable) -> Array:
    n = model.n_states
    if n == 1 and observable.mode == 0:
        return np.full((1, 1), np.nan)
    derivatives, values = compute_derivatives(model, observable), np.empty((n, n))
    blocks = map_row_blocks(
        SENSITIVITY_TASK, lambda rows: (rows, derivatives.compute_block(rows).resolved), n, BLOCK_ROWS
    )
    for rows, resolved in blocks:
        values[rows] = resolved
    return values


def check_sensitivity_size(model: MarkovModel) -> None:
    """Raise MissingDataError unless all n² sensitivities of `model` exist and fit in memory."""
    require_multiple_states(model)
    if model.n_states > MAX_SENSITIVITY_STATES:
        raise MissingDataError(
            f"All n² sensitivities need at most {MAX_SENSITIVITY_STATES:,} states, and this model has "
            f"{model.n_states:,}. Edits still work, and so does sampling advice for an eigenvalue, a timescale or "
            "an MFPT."
        )


def compute_derivatives(
    model: MarkovModel, observable: KineticObservable, spectrum: Spectrum | None = None
) -> Derivatives:
    """Return the derivatives of `observable`. A `spectrum` must include the next faster mode."""
    check_sensitivity_size(model)
    if observable.kind != "eigenvector":
        return compute_scalar_derivatives(model, observable, spectrum)
    return differentiate_eigenvector(model, spectrum or _compute_spectrum(model, observable.mode), observable.mode)


def compute_scalar_derivatives(
    model: MarkovModel, observable: KineticObservable, spectrum: Spectrum | None = None
) -> ScalarDerivatives:
    """Return the derivatives of a scalar observable, which need no dense inverse and so have no size limit."""
    if observable.kind == "mfpt":
        return differentiate_mfpt(model, observable.source, observable.target)
    differentiate = {"eigenvalue": differentiate_eigenvalue, "timescale": differentiate_timescale}[observable.kind]
    return differentiate(model, spectrum or _compute_spectrum(model, observable.mode), observable.mode)


def _compute_spectrum(model: MarkovModel, mode: int) -> Spectrum:
    """Return the modes up to the one after `mode`, which may share its eigenvalue."""
    return eigenspectrum(model, mode + 2)
