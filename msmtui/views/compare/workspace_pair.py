"""The two workspaces under comparison, with their matched states and the ratio of their time units."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from engine.core.errors import MissingDataError
from engine.core.notes import Note
from engine.estimation.intervals import Observable
from engine.validation.comparison import (
    ModelPair,
    PairedQuantity,
    has_same_state_definitions,
    iter_paired_intervals,
    make_unequal_lags_note,
)
from engine.validation.mode_comparison import StateMatching, match_states
from msmtui.charts.page import CursorAxis
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import get_selected_state
from msmtui.workspace.intervals import get_interval_sampler
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_SHARED_STATE = make_index_key("compared-state")
_MAX_NAME_LENGTH = 14
_LAG_TOLERANCE = 1e-3  # relative; MD files store times in single precision


@dataclass(frozen=True, eq=False)
class WorkspacePair:
    first: Workspace
    second: Workspace
    matching: StateMatching
    frame_ratio: float  # the second model's time per frame over the first's

    @classmethod
    def from_workspace(cls, workspace: Workspace) -> WorkspacePair:
        """Pair `workspace` with its second model. Raises MissingDataError if the two are not comparable."""
        if (other := workspace.aligned_other) is None:
            raise MissingDataError("There is no second model. Run msmtui compare A B, or add --against FILE.")
        if not has_same_state_definitions(workspace.data, other.data):
            raise MissingDataError(
                f"The states of {workspace.dataset.name} and {other.dataset.name} differ: they were not made together, "
                "so equal labels do not mean equal states. To share states, save one model with `msmtui build` and "
                "build the other with --states-from that file."
            )
        matching = workspace.get_cached(match_states, workspace.base, other.base)
        pair = cls(workspace, other, matching, _compute_frame_ratio(workspace, other))
        if workspace.has_frames and other.has_frames and other.imposed_lag is None:
            raise MissingDataError(_describe_lag_conflict(workspace, other))
        return pair

    @property
    def models(self) -> ModelPair:
        return self.first.model, self.second.model

    @property
    def names(self) -> tuple[str, str]:
        """The names of the inputs if they are short and distinct, and otherwise their ordinals."""
        names = self.first.dataset.name, self.second.dataset.name
        return names if names[0] != names[1] and max(map(len, names)) <= _MAX_NAME_LENGTH else ("first", "second")

    @property
    def lag_ratio(self) -> float:
        """The second model's lag time over the first's."""
        return self.second.base.lag * self.frame_ratio / self.first.base.lag

    @property
    def lags(self) -> tuple[float, float]:
        """Both lag times, in frames of the first model."""
        return self.first.base.lag, self.first.base.lag * self.lag_ratio

    @property
    def has_equal_lags(self) -> bool:
        return bool(np.isclose(self.lag_ratio, 1, rtol=_LAG_TOLERANCE))

    @property
    def notes(self) -> list[Note]:
        """The notes on the comparison, without those of each model."""
        first_lag, second_lag = (side.time_converter.format_time(side.base.lag) for side in (self.first, self.second))
        return self.matching.notes + ([] if self.has_equal_lags else [make_unequal_lags_note(first_lag, second_lag)])

    def get_state_cursor(self, state: ViewState) -> CursorAxis:
        """Return a cursor over the shared states, at the selected state or the next shared one."""
        indices = self.matching.indices[0]
        index = min(int(np.searchsorted(indices, get_selected_state(self.first, state))), len(indices) - 1)
        return CursorAxis(_SELECTED_SHARED_STATE, np.arange(len(indices)), index, state_indices=indices)

    def evaluate_observable(self, observable: Observable, *args: Hashable) -> PairedQuantity:
        """The PairEvaluator that caches its estimates, and streams its intervals unless a model is edited."""
        estimates = [self.first.get_cached(observable, model, index, *args) for index, model in enumerate(self.models)]
        interval = None
        if not (self.first.edits or self.second.edits):
            samplers = get_interval_sampler(self.first), get_interval_sampler(self.second)
            interval = self.first.get_stream(iter_paired_intervals, samplers, self.models, observable, *args).value
        return PairedQuantity.from_estimates(estimates, interval)


def _describe_lag_conflict(first: Workspace, second: Workspace) -> str:
    format_time, frame_times = first.time_converter.format_time, ""
    if first.time_converter.dt:
        frame_times = f" Their frames are {format_time(1)} and {second.time_converter.format_time(1)} apart."
    return (
        f"{second.dataset.name} cannot be estimated at the lag of {first.dataset.name}, {format_time(first.lag)}."
        f"{frame_times} Give a --lag that is a whole number of frames in both, and shorter than their trajectories."
    )


def _compute_frame_ratio(first: Workspace, second: Workspace) -> float:
    ratio = first.time_converter.compute_frame_ratio(second.time_converter)
    if ratio is None:
        without_dt = second if first.time_converter.dt else first
        raise MissingDataError(
            f"{without_dt.dataset.name} has no time per frame, and the other model has. Give --dt for both, "
            "or save it with its own by `msmtui build --dt`."
        )
    return ratio
