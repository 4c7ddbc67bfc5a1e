"""What the Sloppiness subviews share: the text of a robustness verdict, and the counts that it rests on."""

import numpy as np

from engine.core.arrays import Array
from engine.models.markov_model import MarkovModel
from engine.sensitivity.sloppiness import (
    FRAGILITY_THRESHOLD,
    MIXING_THRESHOLD,
    SensitivitySummary,
    SloppinessResult,
    compute_effective_counts,
    compute_row_uncertainties,
)
from msmtui.charts.page import Page, build_placeholder_page
from msmtui.views.base.state import ViewState
from msmtui.views.shared.noise import TOTAL_COUNTS
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

VERDICT_HELP = (
    f"Our rule: a mode is mixed if another eigenvalue lies within {MIXING_THRESHOLD:.0%} of 1 − λ, since the two then "
    f"trade shape at a touch. Otherwise it is fragile if ⟨δ⟩ is at least {FRAGILITY_THRESHOLD:g}, a change of a tenth, "
    "and robust if not. An eigenvalue's change counts against 1 − λ."
)
DEVIATION_HELP = (
    "⟨δ⟩ = N² Δp² Σ_i (U_i / ΣU) Σ_j λ_sens(i, j) is the squared change to expect when N rows, a tenth of all, move by "
    "Δp = 0.01 (Weber and Pande, Eq. 8). U_i is row i's Dirichlet variance, so poorly sampled rows weigh most."
)


def format_verdict(result: SloppinessResult) -> str:
    verdict = result.verdict
    return f"mixed with mode {verdict.nearest_mode}" if verdict.category == "mixed" else verdict.category


def format_verdict_reason(result: SloppinessResult) -> str:
    verdict = result.verdict
    if verdict.category == "mixed":
        return f"their eigenvalues differ by {verdict.separation:.1%} of 1 − λ, under {MIXING_THRESHOLD:.0%}"
    if verdict.category == "unresolved":
        is_deterministic = result.summary.n_undefined == len(result.labels)
        return "every transition is certain" if is_deterministic else "rounding swamps its sensitivities"
    threshold = f"{FRAGILITY_THRESHOLD:g}{' (1 − λ)²' if result.observable.kind == 'eigenvalue' else ''}"
    relation = "under" if verdict.category == "robust" else "over"
    return f"⟨δ⟩ = {format_number(result.expected_deviation, 2)}, {relation} {threshold}"


def format_decades(summary: SensitivitySummary) -> str:
    return "–" if np.isnan(summary.decades) else f"{summary.decades:.1f}"


def get_effective_counts(workspace: Workspace, state: ViewState) -> Array:
    return workspace.get_cached(compute_effective_counts, workspace.base, state[TOTAL_COUNTS.key])


def get_row_uncertainties(workspace: Workspace, state: ViewState, model: MarkovModel) -> Array:
    """Return U_i for the base or the edited `model`. The counts are always the base's."""
    return workspace.get_cached(_compute_uncertainties, model, workspace.base, state[TOTAL_COUNTS.key])


def list_count_controls(workspace: Workspace) -> tuple[str, ...]:
    return () if workspace.base.counts else (TOTAL_COUNTS.name,)


def describe_assumed_counts(workspace: Workspace, state: ViewState) -> list[str]:
    """Return a paragraph that states the assumed total, or none if the model has counts."""
    if workspace.base.counts:
        return []
    return [f"The model has no counts, so {format_number(TOTAL_COUNTS.get_value(workspace, state))} are assumed."]


def build_pending_page(workspace: Workspace) -> Page:
    status = f"Working through all {workspace.base.n_states**2:,} entries (Esc, or leaving this view, stops it)"
    return build_placeholder_page("waiting", "Sensitivities", status, "One dense inverse, then blocks of rows.")


def _compute_uncertainties(model: MarkovModel, base: MarkovModel, total_counts: float | None) -> Array:
    return compute_row_uncertainties(model, compute_effective_counts(base, total_counts))
