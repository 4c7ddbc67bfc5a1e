"""The controls and actions that several Passage subviews share, besides the sets A and B."""

from collections.abc import Sequence

from engine.core.errors import InputError
from engine.core.labels import Label, format_labels, split_unquoted
from msmtui.views.base.actions import ActionResult, Prompt
from msmtui.views.base.parameters import Parameter, make_choice_parameter, parse_int
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import MAX_MODES, get_selected_slow_mode
from msmtui.views.shared.state_sets import format_set, get_mode_end_sets, parse_set, select_sets
from msmtui.workspace.workspace import Workspace

type CoreSets = Sequence[Sequence[Label]]


def _parse_cores(workspace: Workspace, text: str) -> CoreSets:
    cores = [parse_set(workspace, part) for part in split_unquoted(text, ";")]
    if len(set().union(*cores)) < sum(map(len, cores)):
        raise InputError(f"The cores in '{text}' overlap. A state can be in one core only.")
    return cores


AXIS = make_choice_parameter("axis", "axis", "The histograms' time axis.", ("log", "linear"))
START = make_choice_parameter(
    "start", "start", "Where the histograms' passages start: on entering A, or anywhere in it.", ("entry", "anywhere")
)
CORES: Parameter[CoreSets] = Parameter(
    "cores",
    "other cores:",
    "Core sets besides A and B, separated by semicolons, as in '3;5-7'.",
    default=(),
    parse=_parse_cores,
    format_value=lambda cores: "; ".join(map(format_set, cores)) or "none",
    serialize=lambda cores: ";".join(map(format_labels, cores)),
    confirm_on_quit=True,
    value_type=list[list[Label]],
    depends_on_states=True,
)


def prompt_for_mode(workspace: Workspace, state: ViewState) -> ActionResult:
    mode = get_selected_slow_mode(workspace, state)
    return ActionResult(prompt=Prompt("Take A and B from the two ends of mode", select_mode_ends, str(mode)))


def select_mode_ends(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    mode = parse_int(text, "The mode", 1, max(1, min(workspace.base.n_states, MAX_MODES) - 1))
    return select_sets(workspace, state, *get_mode_end_sets(workspace, mode))
