"""The source set A and the target set B of passages, which all views share."""

from collections.abc import Iterable, Sequence
from functools import partial

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import Label, format_labels, parse_labels, split_unquoted, summarize_labels
from engine.data.recipes import CircleRecipe
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_set_masks
from engine.models.spectrum import Spectrum
from engine.passage.default_sets import find_mode_end_labels
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.parameters import Parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import get_selected_label, get_spectrum_with_mode
from msmtui.workspace.workspace import Workspace

type LabelSet = tuple[Label, ...]
type SetParameter = Parameter[Sequence[Label]]

_MAX_NAME_LENGTH = 14
_MAX_FORMATTED_LABELS = 50  # Formatting thousands of labels on every key would take longer than the solve.


def get_selected_sets(workspace: Workspace, state: ViewState) -> tuple[LabelSet, LabelSet]:
    return tuple(SOURCE_SET.get_value(workspace, state)), tuple(TARGET_SET.get_value(workspace, state))


def get_selected_masks(workspace: Workspace, state: ViewState) -> tuple[Array, Array]:
    """Return the masks of A and B. Raises InputError if they overlap, or contain a label that the model lacks."""
    return workspace.get_cached(_build_masks, workspace.base, *get_selected_sets(workspace, state))


def _build_masks(model: MarkovModel, source: LabelSet, target: LabelSet) -> tuple[Array, Array]:
    model.get_indices([*source, *target])  # Unlike that of `build_set_masks`, its error names no Python parameter.
    return build_set_masks(model, source, target)


def with_set(state: ViewState, parameter: SetParameter, labels: Iterable[Label]) -> ViewState:
    """Assign `labels` to SOURCE_SET or TARGET_SET, and remove them from the other. An empty set becomes the default."""
    members, opposite = set(labels), _get_opposite_set(parameter)
    remaining = _get_assigned_labels(state, opposite) - members
    return state.with_value(parameter.key, sorted(members) or None).with_value(opposite.key, sorted(remaining) or None)


def select_sets(workspace: Workspace, state: ViewState, source: LabelSet, target: LabelSet) -> ActionResult:
    return _report_sets(
        workspace, state.with_value(SOURCE_SET.key, list(source)).with_value(TARGET_SET.key, list(target))
    )


def format_set(labels: Sequence[Label], fallback: str = "") -> str:
    """Return the labels if their text is short, and otherwise `fallback` or their count."""
    text = summarize_labels(labels).replace(", ", ",") if len(labels) <= _MAX_FORMATTED_LABELS else ""
    if len(labels) == 1 or 0 < len(text) <= _MAX_NAME_LENGTH:
        return text
    return fallback or format_count(len(labels), "state")


def format_set_pair(source: LabelSet, target: LabelSet) -> str:
    """Return text such as "unfolded → native", or "A → B" for sets with many labels."""
    return f"{format_set(source, 'A')} → {format_set(target, 'B')}"


def require_two_states(workspace: Workspace) -> None:
    if workspace.base.n_states < 2:
        raise MissingDataError("A passage needs two states, and this model has one.")


def get_mode_end_sets(workspace: Workspace, mode: int) -> tuple[LabelSet, LabelSet]:
    """Return the less and the more populated end of a mode of the unedited model."""
    require_two_states(workspace)
    intermediate = None
    if isinstance(workspace.data.state_recipe, CircleRecipe) and workspace.base.n_states > 2:
        from engine.discretization.circle_states import OUTSIDE_STATE_NAME  # It imports the decompositions and SciPy.

        intermediate = OUTSIDE_STATE_NAME  # The frames outside all circles lie between them.
    return workspace.get_cached(_find_ends, workspace.base, get_spectrum_with_mode(workspace, mode), mode, intermediate)


def _find_ends(
    base: MarkovModel, spectrum: Spectrum, mode: int, intermediate: Label | None
) -> tuple[LabelSet, LabelSet]:
    return find_mode_end_labels(base, spectrum.right[:, mode], intermediate)


def parse_set(workspace: Workspace, text: str) -> list[Label]:
    """Parse labels, ranges, and the names of macrostates. A label takes precedence over a macrostate's name."""
    try:
        labels = parse_labels(text, workspace.base.labels, workspace.base.dropped_labels)
    except InputError:
        labels = tuple(label for item in split_unquoted(text, ",;") for label in _parse_item(workspace, item))
    if not labels:
        raise InputError(f"'{text}' names no state, and a set cannot be empty.")
    return sorted(set(labels))


def _parse_item(workspace: Workspace, item: str) -> LabelSet:
    try:
        return parse_labels(item, workspace.base.labels, workspace.base.dropped_labels)
    except InputError as label_error:
        if item[:1].isdigit():
            raise
        from msmtui.workspace.macrostates import get_macrostates  # It imports PCCA+ and SciPy.

        try:
            partition = get_macrostates(workspace)
        except MissingDataError:
            raise label_error from None
        if item not in partition.names:
            raise InputError(f"{label_error} The macrostates are {', '.join(partition.names)}.") from None
        return tuple(partition.sets[partition.names.index(item)])


def _get_assigned_labels(state: ViewState, parameter: SetParameter) -> set[Label]:
    """Return the labels that the user has put in the set, without its default."""
    labels = state[parameter.key]
    return set(labels or ())


def _get_opposite_set(parameter: SetParameter) -> SetParameter:
    return TARGET_SET if parameter is SOURCE_SET else SOURCE_SET


def _choose_default_set(parameter: SetParameter, workspace: Workspace, state: ViewState) -> Sequence[Label]:
    """Return this set's end of the slowest mode, or the opposite end if the other set occupies it."""
    toy = workspace.dataset.toy
    ends = (tuple(toy.source), tuple(toy.target)) if toy else get_mode_end_sets(workspace, 1)
    own_end, opposite_end = ends if parameter is SOURCE_SET else ends[::-1]
    occupied = _get_assigned_labels(state, _get_opposite_set(parameter))
    for end in (own_end, opposite_end):
        if occupied.isdisjoint(end):
            return end
    return sorted(set(own_end) - occupied or set(workspace.base.labels.tolist()) - occupied)


def _make_set_parameter(name: str, label: str, help: str) -> SetParameter:
    parameter: SetParameter = Parameter(
        name,
        label,
        help,
        lambda workspace, state: _choose_default_set(parameter, workspace, state),
        parse_set,
        format_value=format_set,
        serialize=format_labels,
        confirm_on_quit=True,
        value_type=list[Label],
        depends_on_states=True,
    )
    return parameter


def _toggle_selected_state(parameter: SetParameter, workspace: Workspace, state: ViewState) -> ActionResult:
    """The first toggle replaces the default set, which may have thousands of states."""
    labels = _get_assigned_labels(state, parameter) ^ {get_selected_label(workspace, state)}
    return _report_sets(workspace, with_set(state, parameter, labels))


def _swap_sets(workspace: Workspace, state: ViewState) -> ActionResult:
    source, target = get_selected_sets(workspace, state)
    return select_sets(workspace, state, target, source)


def _report_sets(workspace: Workspace, state: ViewState) -> ActionResult:
    source, target = map(format_set, get_selected_sets(workspace, state))
    return ActionResult(state=state, message=f"Passages now run from A ({source}) to B ({target}).")


SOURCE_SET = _make_set_parameter(
    "from",
    "A:",
    "Set A, where passages start: labels, ranges such as 3-7, or macrostates. "
    "By default the less populated end of the slowest mode.",
)
TARGET_SET = _make_set_parameter(
    "to", "B:", "Set B, where passages end. By default the more populated end of the slowest mode."
)
SET_ACTIONS = (
    Action(
        "set-a", "a", "Put the selected state in set A, or take it out", partial(_toggle_selected_state, SOURCE_SET)
    ),
    Action(
        "set-b", "b", "Put the selected state in set B, or take it out", partial(_toggle_selected_state, TARGET_SET)
    ),
    Action("swap-sets", "x", "Swap sets A and B", _swap_sets),
)
