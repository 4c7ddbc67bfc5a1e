"""The base, first-order and exact values of the slow modes, which several Perturb subviews report."""

from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.models.spectrum import Spectrum
from engine.perturbation.first_order import (
    ComparedValues,
    EigenvectorPredictor,
    compare_timescales,
    compute_first_order_gaps,
    require_multiple_states,
)
from msmtui.charts.spec import ColorRole, Series
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import get_mode_count
from msmtui.workspace.workspace import Workspace

EDIT_CONTROL_NAMES = ("entry", "exits", "free-energy")
STATE_CONTROL_NAMES = ("free-energy", "exits")
_MAX_MARKERS = 24


def require_base_spectrum(workspace: Workspace, state: ViewState) -> Spectrum:
    """Return the base's spectrum with at least one decaying mode, or raise MissingDataError."""
    require_multiple_states(workspace.base)
    return workspace.get_base_spectrum(max(2, get_mode_count(workspace, state)))


def get_compared_gaps(workspace: Workspace, state: ViewState) -> ComparedValues:
    """Return 1 − λ of the displayed modes, from mode 0."""
    mode_count = get_mode_count(workspace, state)
    spectrum = workspace.get_base_spectrum(mode_count)
    predicted = spectrum.gaps
    if workspace.edits:
        predicted = workspace.get_cached(compute_first_order_gaps, workspace.base, workspace.model, spectrum)
    return ComparedValues(spectrum.gaps, predicted, workspace.get_spectrum(mode_count).gaps)


def convert_to_display_timescales(workspace: Workspace, gaps: ComparedValues) -> ComparedValues:
    """Return the timescales from mode 1, in the displayed unit of time."""
    return compare_timescales(gaps, workspace.base.lag).map_values(workspace.time_converter.to_time)


def build_spectrum_results(gaps: ComparedValues, timescales: ComparedValues) -> dict[str, Any]:
    """Return the JSON results that the subviews have in common."""
    return {
        "eigenvalues": gaps.map_values(lambda values: 1 - values.real)._asdict(),
        "eigenvalues_imag": gaps.map_values(lambda values: 0 - values.imag)._asdict(),  # negation would give -0.0
        "timescales": timescales._asdict(),
    }


def predict_left_vector(workspace: Workspace, base_spectrum: Spectrum, mode: int) -> Array:
    """Return the first-order left eigenvector of the edited model, or NaN if the mode is nearly degenerate."""
    predictor = workspace.get_cached(EigenvectorPredictor, workspace.base, base_spectrum, mode)
    return workspace.get_cached(EigenvectorPredictor.predict_vector, predictor, workspace.model)


def build_first_order_markers(positions: Array, vector: Array) -> Series:
    """Return markers for only the largest components of `vector`, so that they do not hide the bars."""
    magnitudes = np.abs(vector)
    largest = np.argsort(-magnitudes)[:_MAX_MARKERS]
    marked = largest[magnitudes[largest] > magnitudes.max() / 10]
    return Series("points", positions[marked], vector[marked].real, "first order", ColorRole.FIRST_ORDER)


def format_vector_axis_label(prefix: str, vector: Array, mode: int) -> str:
    name = prefix + ("e" if mode else "π")
    return f"Re {name}" if np.abs(vector.imag).max() > 1e-12 else name
