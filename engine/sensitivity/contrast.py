"""The same small edit applied to a chosen entry and to the sloppiest one."""

from dataclasses import dataclass

from engine.core.arguments import require_integer
from engine.core.errors import MissingDataError
from engine.core.labels import Label
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.perturbation.first_order import compute_decaying_spectrum, require_mode
from engine.perturbation.matrix_edits import SetEntry
from engine.perturbation.mode_tracking import ModeChanges, track_modes
from engine.sensitivity.sloppiness import PROBABILITY_STEP, SensitivitySummary, summarize_sensitivities


@dataclass(frozen=True, eq=False)
class TrialEdit:
    """An edit that moves one entry by PROBABILITY_STEP, and the exact changes of the slow modes that it causes."""

    edit: SetEntry
    changes: ModeChanges


def compare_with_sloppiest_entry(
    model: ModelLike, source: Label, target: Label, *, mode: int = 1, k: int = 10
) -> tuple[TrialEdit, TrialEdit]:
    """Move one transition probability by 0.01, and separately the one to which a mode is least sensitive.

    Parameters
    ----------
    model : MarkovModel
    source, target : label
        The entry to move: up, or down if it would reach 1.
    mode : int, default 1
        The mode whose left eigenvector defines the sloppiest entry.
    k : int, default 10
        The number of modes to track, at least 2. It is raised if necessary to include `mode`.

    Returns
    -------
    chosen, sloppiest : TrialEdit
        Each has `.edit`, a `SetEntry`, and `.changes` with `.left_vectors` (k, n), `.vector_norms` (k,) and the
        relative changes `.timescales` (k − 1,).

    Examples
    --------
    >>> import engine
    >>> chosen, sloppiest = engine.compare_with_sloppiest_entry(engine.load("demo:toy"), 2, 1)
    >>> bool(chosen.changes.vector_norms[1] > 20 * sloppiest.changes.vector_norms[1])
    True
    """
    base = as_model(model)
    mode = require_mode(base, mode)
    spectrum = compute_decaying_spectrum(base, max(require_integer(k, "`k`", 2), mode + 1))

    def evaluate_entry(row: int, column: int) -> TrialEdit:
        edit = build_trial_edit(base, row, column)
        tracked = track_modes(edit.apply_to_model(base, base), spectrum)
        return TrialEdit(edit, ModeChanges.from_spectra(spectrum, tracked))

    chosen = evaluate_entry(*base.get_indices([source, target]).tolist())
    return chosen, evaluate_entry(*get_sloppiest_entry(summarize_sensitivities(base, mode).summary))


def get_sloppiest_entry(summary: SensitivitySummary) -> tuple[int, int]:
    """Return the row and column of the smallest resolved, nonzero sensitivity."""
    if not len(summary.sloppiest):
        raise MissingDataError("No sensitivity is both resolved and above 0, so no entry is the sloppiest.")
    return int(summary.sloppiest["row"][0]), int(summary.sloppiest["column"][0])


def build_trial_edit(model: MarkovModel, row: int, column: int) -> SetEntry:
    """Return the edit that raises an entry by PROBABILITY_STEP, or lowers it if it would reach 1."""
    probability = float(model.transitions[row, column])
    step = PROBABILITY_STEP if probability + PROBABILITY_STEP < 1 else -PROBABILITY_STEP
    return SetEntry(model.labels[row].item(), model.labels[column].item(), probability + step)
