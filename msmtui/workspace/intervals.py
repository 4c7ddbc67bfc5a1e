"""95% intervals of the unedited model. They are streams, so the estimate is on screen before they are."""

from collections.abc import Hashable, Iterable, Sequence

from engine.core.arrays import Array
from engine.estimation.intervals import Observable, SampleInterval
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import compute_eigenvalues
from engine.validation.intervals import IntervalSampler
from msmtui.workspace.workspace import DEFAULT_MODE_COUNT, Workspace

_MAX_FAST_STATE_COUNT = 600


def get_interval_sampler(workspace: Workspace) -> IntervalSampler:
    settings, data = workspace.settings, workspace.data
    resample = settings.resample and bool(data.trajectories)
    return IntervalSampler(data, workspace.estimator, resample, settings.samples, settings.seed)


def is_fast_to_sample(workspace: Workspace) -> bool:
    """Return whether the model is small enough for a command to compute intervals by default."""
    return workspace.state_count <= _MAX_FAST_STATE_COUNT


def get_interval(workspace: Workspace, observable: Observable, *args: Hashable) -> SampleInterval | None:
    """Return the interval of `observable(model, *args)` from the samples drawn so far, without blocking the explorer.

    It is None if the model cannot be sampled, if intervals are disabled, and until there are enough samples.
    """
    sampler, model = get_interval_sampler(workspace), workspace.kinetic_model
    if not sampler.can_sample(model):
        return None
    return workspace.get_stream(IntervalSampler.iter_intervals, sampler, model, observable, *args).value


def is_interval_pending(workspace: Workspace, observable: Observable, *args: Hashable) -> bool:
    """Return whether the samples of `get_interval` are still being drawn."""
    sampler, model = get_interval_sampler(workspace), workspace.kinetic_model
    return not workspace.get_stream(IntervalSampler.iter_intervals, sampler, model, observable, *args).done


def get_intervals_by_lag(
    workspace: Workspace, lags: Iterable[int], observable: Observable, *args: Hashable
) -> dict[int, SampleInterval]:
    """Return the finished intervals. One lag is sampled at a time, so memory use is independent of their number."""
    sampler = get_interval_sampler(workspace)
    intervals = {}
    for lag in lags if sampler.is_enabled else ():
        stream = workspace.get_stream(IntervalSampler.iter_interval_at_lag, sampler, lag, observable, *args)
        if stream.value:
            intervals[lag] = stream.value
        elif not stream.done:
            break
    return intervals


def is_sampling_refused(workspace: Workspace, lags: Sequence[int], observable: Observable, *args: Hashable) -> bool:
    """Return whether `get_intervals_by_lag` has finished without an interval, as no lag's model could be sampled."""
    sampler = get_interval_sampler(workspace)
    streams = (
        workspace.get_stream(IntervalSampler.iter_interval_at_lag, sampler, lag, observable, *args) for lag in lags
    )
    return bool(lags) and all(stream.done and not stream.value for stream in streams)


def get_timescale_interval(workspace: Workspace, modes: int = DEFAULT_MODE_COUNT) -> SampleInterval | None:
    """Return the intervals of `workspace.get_base_spectrum(modes).timescales`, in frames."""
    return get_interval(workspace, _compute_timescales, min(modes, workspace.state_count))


def get_population_interval(workspace: Workspace) -> SampleInterval | None:
    return get_interval(workspace, _get_populations)


def _compute_timescales(model: MarkovModel, mode_count: int) -> Array:
    return compute_eigenvalues(model, mode_count).timescales


def _get_populations(model: MarkovModel) -> Array:
    return model.stationary
