"""The cached passage results for one pair of sets, which the subviews share."""

import math
from dataclasses import dataclass

from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.estimation.estimator import CountEstimator
from engine.models.markov_model import MarkovModel
from engine.passage.bootstrap import bootstrap_estimates
from engine.passage.concatenation import ConcatenatedTrajectories, concatenate_trajectories
from engine.passage.estimates import (
    MODEL_KEYS,
    MFPTEstimates,
    PassageData,
    compute_model_estimates,
    compute_model_mfpts,
    compute_trajectory_estimates,
    require_count_estimator,
)
from engine.passage.first_passage_problem import FirstPassageProblem, build_passage_problem
from msmtui.views.base.state import ViewState
from msmtui.views.passage.controls import CORES
from msmtui.views.shared.state_sets import LabelSet, get_selected_masks, get_selected_sets
from msmtui.workspace.intervals import get_interval, get_interval_sampler, is_interval_pending
from msmtui.workspace.workspace import Workspace

type IntervalBounds = dict[str, tuple[float, float]]  # in frames, by the key of the estimate


@dataclass(frozen=True, eq=False)
class PassageResults:
    workspace: Workspace
    source: LabelSet
    target: LabelSet
    cores: tuple[LabelSet, ...] = ()

    @property
    def passage_data(self) -> PassageData | None:
        """None without trajectories."""
        if not self.workspace.data.trajectories:
            return None
        trajectories = get_concatenated_trajectories(self.workspace)
        return self.workspace.get_cached(PassageData, trajectories, self.source, self.target, self.cores)

    @property
    def base_estimates(self) -> MFPTEstimates:
        """All estimates that the input allows, without edits."""
        workspace, estimates = self.workspace, self._get_model_estimates(self.workspace.base)
        if data := self.passage_data:
            return estimates | workspace.get_cached(compute_trajectory_estimates, data, get_count_estimator(workspace))
        return estimates

    @property
    def edited_estimates(self) -> MFPTEstimates:
        """`base_estimates`, with the two of the model replaced by those of the edited model."""
        return self.base_estimates | self._get_model_estimates(self.workspace.model)

    def get_problem(self, model: MarkovModel, on_entry: bool) -> FirstPassageProblem:
        return self.workspace.get_cached(build_passage_problem, model, self.source, self.target, on_entry)

    def get_intervals(self) -> tuple[IntervalBounds, str]:
        """Return the bounds so far, and a sentence on their method or on why there are none."""
        if not self.workspace.settings.samples:
            return {}, "Add --samples 100 for intervals."
        data = self.passage_data
        bounds, description = self._get_bootstrap_intervals(data) if data else self._get_posterior_intervals()
        return {key: pair for key, pair in bounds.items() if not math.isnan(pair[0])}, description

    def _get_model_estimates(self, model: MarkovModel) -> MFPTEstimates:
        return self.workspace.get_cached(compute_model_estimates, model, self.source, self.target)

    def _get_bootstrap_intervals(self, data: PassageData) -> tuple[IntervalBounds, str]:
        workspace, settings = self.workspace, self.workspace.settings
        try:
            estimator = get_count_estimator(workspace)
            intervals = workspace.get_stream(
                bootstrap_estimates, data, estimator, settings.samples, settings.seed
            ).value
        except InputError as error:
            return {}, str(error)
        if intervals is None or not intervals.bounds:
            return {}, "Resampling for intervals…"
        method = f"{intervals.replicate_count:,} resamplings of {intervals.block_count} blocks of trajectory"
        return intervals.bounds, f"Intervals: {method}."

    def _get_posterior_intervals(self) -> tuple[IntervalBounds, str]:
        if not get_interval_sampler(self.workspace).can_sample(self.workspace.base):
            return {}, "Intervals need counts or trajectories."
        interval = get_interval(self.workspace, compute_model_mfpts, self.source, self.target)
        if interval is None:
            is_pending = is_interval_pending(self.workspace, compute_model_mfpts, self.source, self.target)
            return {}, "No intervals yet." if is_pending else "This model has no posterior, and so no intervals."
        bounds = dict(zip(MODEL_KEYS, zip(interval.low.tolist(), interval.high.tolist(), strict=True), strict=True))
        method = f"{interval.sample_count:,} posterior samples, which assume that the model is Markovian"
        return bounds, f"Intervals: {method}."


def get_passage_results(workspace: Workspace, state: ViewState) -> PassageResults:
    """Return the results for the selected sets. Raises InputError if those are invalid."""
    get_selected_masks(workspace, state)
    cores = tuple(map(tuple, CORES.get_value(workspace, state)))
    return PassageResults(workspace, *get_selected_sets(workspace, state), cores)


def get_count_estimator(workspace: Workspace) -> CountEstimator:
    """Return the workspace's estimator at its lag. The workspace must have trajectories."""
    return require_count_estimator(workspace.estimator.with_lag(workspace.lag))


def get_concatenated_trajectories(workspace: Workspace) -> ConcatenatedTrajectories:
    return workspace.get_cached(_concatenate_dataset, workspace.data)


def _concatenate_dataset(data: Dataset) -> ConcatenatedTrajectories:
    return concatenate_trajectories(data.trajectories, data.state_names)
