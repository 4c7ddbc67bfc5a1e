"""The action that adds noise to a model, and the parameters of the noise."""

from typing import Any

from engine.core.formatting import format_count
from engine.perturbation.noise import ASSUMED_COUNTS_PER_STATE, AddNoise, get_default_noise_percent
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.parameters import Parameter, make_float_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.edit_controls import BALANCE, should_keep_balance
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import Count, StateKey
from msmtui.workspace.workspace import Workspace

_NOISE_DRAW_COUNT = StateKey("noise-draws", Count, 0)  # includes undone draws, so that none is repeated

NOISE_MEAN = make_float_parameter(
    "noise-mean", "noise mean", "Mean of the counts that noise adds.", 5.0, -1e9, 1e9, increment=1
)
NOISE_STD = make_float_parameter("noise-spread", "noise spread", "Their standard deviation.", 3.0, 0, 1e9, increment=1)
NOISE_PERCENT = make_float_parameter(
    "noise-percent",
    "% of entries",
    "Percentage of all entries that noise touches: 1, or 5 under 100 states.",
    lambda workspace, _: get_default_noise_percent(workspace.base.n_states),
    1e-6,
    100,
    factor=2,
)
TOTAL_COUNTS = make_float_parameter(
    "total-counts",
    "assumed counts",
    f"Counts to assume for a model that has none: {ASSUMED_COUNTS_PER_STATE:,} a state.",
    lambda workspace, _: float(ASSUMED_COUNTS_PER_STATE * workspace.base.n_states),
    1,
    1e18,
    factor=2,
)
NOISE_PARAMETERS: tuple[Parameter[Any], ...] = (NOISE_MEAN, NOISE_STD, NOISE_PERCENT, TOTAL_COUNTS, BALANCE)


def build_noise_edit(workspace: Workspace, state: ViewState, draw_index: int = 0) -> AddNoise:
    return AddNoise(
        seed=workspace.settings.seed,
        draw_index=draw_index,
        mean=NOISE_MEAN.get_value(workspace, state),
        std=NOISE_STD.get_value(workspace, state),
        percent=state[NOISE_PERCENT.key],
        total_counts=state[TOTAL_COUNTS.key],
        keep_detailed_balance=should_keep_balance(workspace, state),
    )


def describe_noise(workspace: Workspace, state: ViewState) -> str:
    """Return a phrase such as "N(5, 3²) counts on 4 entries, assuming 9,000 counts in all"."""
    noise, base = build_noise_edit(workspace, state), workspace.base
    entry_count = noise.count_perturbed_entries(base)
    distribution = f"N({format_number(noise.mean)}, {format_number(noise.std)}²)"
    text = f"{distribution} counts on {format_count(entry_count, 'entry', 'entries')}"
    if entry_count < base.n_states**2 * NOISE_PERCENT.get_value(workspace, state) / 100 - 1:
        text += " (capped at the model's nonzeros)"
    if base.counts is None:
        text += f", assuming {format_number(TOTAL_COUNTS.get_value(workspace, state))} counts in all"
    return text


def list_noise_controls(workspace: Workspace) -> tuple[str, ...]:
    """Return the names of the noise parameters. TOTAL_COUNTS applies only to a model without counts."""
    has_counts = workspace.base.counts is not None
    return tuple(parameter.name for parameter in NOISE_PARAMETERS if not (parameter is TOTAL_COUNTS and has_counts))


def get_next_draw_index(workspace: Workspace) -> int:
    """Return the first draw index after those of the noise edits in `workspace`."""
    return next((edit.draw_index + 1 for edit in workspace.edits.iter_newest_first() if isinstance(edit, AddNoise)), 0)


def add_noise(workspace: Workspace, state: ViewState) -> ActionResult:
    next_index = get_next_draw_index(workspace)
    draw_index = max(state[_NOISE_DRAW_COUNT], next_index)
    edited = workspace.with_edit(build_noise_edit(workspace, state, draw_index))
    # A message hides the page's summary, so only the first draw has one.
    message = "" if next_index else f"Added {describe_noise(workspace, state)}."
    return ActionResult(edited, state.with_value(_NOISE_DRAW_COUNT, draw_index + 1), message)
