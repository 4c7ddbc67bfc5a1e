"""The workspace: a dataset, settings and edits, and the models derived from them."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from engine.core.errors import InputError, MissingDataError
from engine.core.notes import Note
from engine.core.progress import report_progress
from engine.core.units import Duration
from engine.data.dataset import Dataset
from engine.data.frame_selection import without_files
from engine.estimation.arguments import get_stored_estimator
from engine.estimation.estimator import CountEstimator, Estimator
from engine.estimation.msm import MSMEstimator, infer_estimator
from engine.estimation.registry import DEFAULT_ESTIMATOR, create_estimator, get_estimator_name
from engine.models.counts import Counts
from engine.models.kinetic_model import KineticModel, TransitionMatrixModel
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum, eigenspectrum
from engine.perturbation.edit import Edit, ModelEdit, ToyEdit
from msmtui.workspace.cache import ResultCache, Stream
from msmtui.workspace.common_lag import LagOptions, choose_common_lags
from msmtui.workspace.edit_stack import NO_EDITS, EditStack
from msmtui.workspace.settings import Settings, is_msm_estimator
from msmtui.workspace.time_converter import TimeConverter

if TYPE_CHECKING:
    from engine.models.toy import Toy
    from engine.validation.lag_selection import LagChoice

DEFAULT_MODE_COUNT = 10


@dataclass(frozen=True, eq=False)
class Workspace:
    """Immutable, so the undo history is a list of workspaces. Their results are in the cache that they share.

    Clustering, counting and the lag choice are imported on use: they need SciPy or numba, and a saved model does not.
    """

    dataset: Dataset
    settings: Settings = field(default_factory=Settings)
    edits: EditStack = NO_EDITS
    other: Workspace | None = None  # a second model as it was opened; comparisons use `aligned_other`
    cache: ResultCache = field(default_factory=ResultCache)
    dt_override: Duration | None = None  # replaces `dataset.dt`, so that `dataset` keeps its identity
    is_lag_requested: bool = False  # `settings.lag` was given by the user, not restored from a file
    imposed_lag: int | None = None  # set in `aligned_other`

    def get_cached[T](self, function: Callable[..., T], *args: Hashable) -> T:
        """Return `function(*args)`, computed once. Pass a top-level function; models, datasets, tuples or scalars."""
        return self.cache.get_or_compute((function, *args), lambda: function(*args))

    def get_stream[T](self, generator: Callable[..., Iterator[T]], *args: Hashable) -> Stream[T]:
        """Return the stream of `generator(*args)`. Its `value` is the latest result, or None before the first.

        The explorer does not block, and rebuilds the page as results arrive. A command blocks until the last.
        """
        return self.cache.get_stream((generator, *args), lambda: generator(*args))

    @property
    def time_converter(self) -> TimeConverter:
        return TimeConverter(self.dt_override or self.dataset.dt)

    @property
    def saved_screen(self) -> Mapping[str, Any]:
        """The record of the view state that the file was saved with, not yet validated."""
        screen = self.dataset.session.get("screen")
        return screen if isinstance(screen, dict) else {}

    # States

    @property
    def has_states(self) -> bool:
        """False for features that have not been discretized yet. Accessing `data` or a model clusters them."""
        dataset = self.dataset
        is_discrete = dataset.trajectories or dataset.counts or dataset.model or dataset.toy or self.settings.clusters
        return bool(is_discrete) or self._clustering_key in self.cache

    @property
    def has_frames(self) -> bool:
        return bool(self.dataset.trajectories or self.dataset.features)

    @property
    def data(self) -> Dataset:
        """The dataset that models are estimated from: with states, and without the excluded files."""
        dataset = self.dataset
        if self._is_clustered_on_demand:
            from engine.discretization.clustering import cluster_dataset

            arguments = self._clustering_key[1:]
            dataset = self.cache.get_or_compute(self._clustering_key, lambda: cluster_dataset(*arguments))
        if self.dt_override:
            dataset = self.get_cached(_replace_dt, dataset, self.dt_override)
        return self.get_cached(without_files, dataset, self.settings.left_out) if self.settings.left_out else dataset

    def has_same_states(self, other: Workspace) -> bool:
        """Return whether a state label or index has the same meaning in both workspaces."""
        if self._is_clustered_on_demand:
            return self._clustering_key == other._clustering_key
        return self.dataset is other.dataset

    @property
    def _is_clustered_on_demand(self) -> bool:
        return bool(self.dataset.features and not self.dataset.trajectories)

    @property
    def _clustering_key(self) -> tuple[Any, ...]:
        settings = self.settings
        return "clustering", self.dataset, settings.tica_lag, settings.dims, settings.clusters, settings.seed

    # Lag

    @property
    def lag(self) -> int:
        """In retained frames. With a second model, this is the lag time that both share, if there is one."""
        return self.imposed_lag or (self._common_lags[0] if self._common_lags else self.standalone_lag)

    @property
    def standalone_lag(self) -> int:
        """The lag regardless of a second model."""
        choice = self.lag_choice
        return choice.lag if choice else self.settings.lag or self.dataset.lag or 1

    @property
    def lag_choice(self) -> LagChoice | None:
        """The lag chosen from the data, with the reason; None if the user or the file gave one."""
        return None if self.settings.lag or self.dataset.lag or not self.has_frames else self.suggested_lag

    @property
    def suggested_lag(self) -> LagChoice:
        """The lag that the data suggest. Both MSM estimators use the reversible one, so that they agree on it."""
        estimator = self.estimator
        return self.get_cached(_choose_lag, self.data, MSMEstimator() if is_msm_estimator(estimator) else estimator)

    def describe_lag(self, introduction: str = "The lag is") -> Note | None:
        """Return the reason for a lag that was chosen from the data or to match a second model."""
        format_time = self.time_converter.format_time
        if self.has_frames and self.lag != self.standalone_lag:
            return Note(
                "lag_matched",
                f"{introduction} {format_time(self.lag)}, so that both compared models have the same; "
                f"alone it would be {format_time(self.standalone_lag)}.",
            )
        if choice := self.lag_choice:
            return Note("lag_chosen", f"{introduction} {format_time(choice.lag)}: {choice.reason.rstrip('.')}.")
        return None

    @property
    def aligned_other(self) -> Workspace | None:
        """The second model, at this model's lag time if it can be re-estimated there."""
        return replace(self.other, imposed_lag=self._common_lags[1]) if self.other and self._common_lags else self.other

    @cached_property
    def _common_lags(self) -> tuple[int, int] | None:
        if self.other is None:
            return None
        frame_ratio = self.time_converter.compute_frame_ratio(self.other.time_converter)
        if frame_ratio is None:
            return None
        try:
            options = self._get_lag_options(), self.other._get_lag_options()
        except InputError:  # raised again by the first view that needs the failing model
            return None
        return choose_common_lags(*options, frame_ratio, self.is_lag_requested)

    def _get_lag_options(self) -> LagOptions:
        if not self.has_frames:
            return LagOptions(self.kinetic_model.lag, None)
        return LagOptions(self.standalone_lag, max(map(len, self.data.trajectories)))

    # Models

    @property
    def estimator(self) -> Estimator:
        """The estimator in use, always at lag 1 so that a cache key does not depend on `lag`. Use its `with_lag`."""
        if self.settings.estimator:
            return self.settings.estimator
        if self.dataset.model or self.dataset.estimator:
            return get_stored_estimator(self.dataset).with_lag(1)
        return create_estimator(DEFAULT_ESTIMATOR)

    @property
    def kinetic_model(self) -> KineticModel:
        """The unedited model, of whichever type the estimator fits."""
        data = self.data
        if data.toy:
            return data.toy.model
        if data.model and self._is_saved_model_current(data, data.model):
            return data.model
        estimator = self.estimator
        if not isinstance(estimator, CountEstimator):
            return self.get_cached(_fit_trajectories, estimator, data, self.lag)
        counts = self.get_cached(_count_transitions, data, self.lag) if data.trajectories else data.counts
        return self.get_cached(_fit_counts, estimator, counts)

    def _is_saved_model_current(self, data: Dataset, saved_model: MarkovModel) -> bool:
        if data.trajectories and self.lag != data.lag:
            return False
        if self.settings.estimator is None or not (data.trajectories or data.counts):
            return True
        return self.settings.estimator == infer_estimator(saved_model).with_lag(1)

    @property
    def state_count(self) -> int:
        return len(self.kinetic_model.labels)

    @property
    def has_transition_matrix(self) -> bool:
        return isinstance(self.kinetic_model, TransitionMatrixModel)

    def require_model[Model](self, model_type: type[Model]) -> Model:
        """Return the unedited model. Raises MissingDataError unless it has this class or implements this protocol."""
        model = self.kinetic_model
        if isinstance(model, model_type):
            return model
        is_matrix_required = model_type in (MarkovModel, TransitionMatrixModel)
        requirement = "a transition matrix" if is_matrix_required else f"a {model_type.__name__}"
        raise MissingDataError(
            f"This analysis needs {requirement}, which --estimator {get_estimator_name(self.estimator)} does not give. "
            "Its timescales are in the spectrum view."
        )

    @property
    def base(self) -> MarkovModel:
        """The unedited Markov model. Raises MissingDataError if the estimator's model has no transition matrix."""
        model = self.kinetic_model
        if isinstance(model, MarkovModel):
            return model
        self.require_model(TransitionMatrixModel)  # type: ignore[type-abstract]
        return self.get_cached(_to_markov_model, model)

    @property
    def model(self) -> MarkovModel:
        """The Markov model with all edits applied; `base` itself if there are none."""
        return self._edited[1] if self.edits else self.base

    @property
    def toy(self) -> Toy | None:
        """The toy with all edits of its potential applied."""
        return self._edited[0] if self.edits else self.dataset.toy

    def compute_model(self) -> KineticModel:
        """Estimate the model and apply the edits now, so that an InputError in either is raised here."""
        return self.model if self.edits else self.kinetic_model

    @property
    def notes(self) -> list[Note]:
        """The assumptions made between the input and the model, with the engine's parameter names untranslated."""
        if not self.has_states:
            return list(self.dataset.notes)
        notes = [*self.data.notes, self.describe_lag(), *getattr(self.kinetic_model, "notes", ())]
        return [note for note in dict.fromkeys(notes) if note]

    def get_base_spectrum(self, modes: int = DEFAULT_MODE_COUNT) -> Spectrum:
        base = self.base
        return self.get_cached(eigenspectrum, base, min(modes, base.n_states))

    def get_spectrum(self, modes: int = DEFAULT_MODE_COUNT) -> Spectrum:
        """Return the edited model's modes, each at the index of the base model's mode that it continues."""
        if not self.edits:
            return self.get_base_spectrum(modes)
        from engine.perturbation.mode_tracking import track_modes

        return self.get_cached(track_modes, self.model, self.get_base_spectrum(modes))

    @property
    def _edited(self) -> tuple[Toy | None, MarkovModel]:
        base = self.base
        return self.cache.get_or_compute((base, self.edits), lambda: self._replay_edits(base))

    def _replay_edits(self, base: MarkovModel) -> tuple[Toy | None, MarkovModel]:
        """Apply the edits that follow the latest cached result. Edits of a toy's potential precede all others."""
        pending: list[Edit] = []
        stack = self.edits
        while stack.last and stack.previous is not None and (base, stack) not in self.cache:
            pending.append(stack.last)
            stack = stack.previous
        toy, model = replace(self, edits=stack)._edited if stack else (self.dataset.toy, base)
        pending.reverse()
        if toy_edits := [edit for edit in pending if isinstance(edit, ToyEdit)]:
            if toy is None:
                raise MissingDataError("Barriers and wells belong to the toys. Press o and open demo:toy.")
            for toy_edit in toy_edits:
                toy = toy_edit.apply_to_toy(toy)
            model, pending = toy.model, list(self.edits) if self.edits.has_model_edits else []
        for index, edit in enumerate(pending):
            if isinstance(edit, ModelEdit):
                report_progress("Applying edits", index / len(pending))
                try:
                    model = edit.apply_to_model(model, base)
                except InputError as error:
                    raise InputError(f"Cannot apply {edit.format_description()}. {error}") from None
        return toy, model

    # Modified copies

    def with_edit(self, edit: Edit) -> Workspace:
        """Raises InputError if the edit cannot be applied. The eigenproblem is solved only when a page needs it."""
        edited = replace(self, edits=self.edits.with_edit(edit))
        edited.compute_model()
        return edited

    def with_settings(self, **changes: Any) -> Workspace:
        is_lag_requested = self.is_lag_requested or "lag" in changes
        return replace(self, settings=replace(self.settings, **changes), is_lag_requested=is_lag_requested)

    def with_dt(self, dt: Duration) -> Workspace:
        """Set the time per retained frame, also in a second model that has none or had the same one."""
        other = self.other
        if other and other.time_converter.dt in (None, self.time_converter.dt):
            other = other.with_dt(dt)
        return replace(self, dt_override=dt, other=other)

    def without_intervals(self) -> Workspace:
        return replace(self.with_settings(samples=0), other=self.other.without_intervals() if self.other else None)

    def with_dataset(self, dataset: Dataset) -> Workspace:
        """Switch to a dataset with other states. The edits and the number of macrostates are reset."""
        return replace(self.with_settings(macrostates=None), dataset=dataset, edits=NO_EDITS)


def _replace_dt(dataset: Dataset, dt: Duration) -> Dataset:
    return replace(dataset, dt=dt)


def _choose_lag(data: Dataset, estimator: Estimator) -> LagChoice:
    from engine.validation.lag_selection import choose_lag

    return choose_lag(data, estimator)


def _count_transitions(data: Dataset, lag: int) -> Counts:
    from engine.estimation.counting import count_transitions

    return count_transitions(data, lag)


def _fit_counts(estimator: CountEstimator, counts: Counts) -> MarkovModel:
    return estimator.mark_fitted(estimator.fit_counts(counts))


def _fit_trajectories(estimator: Estimator, data: Dataset, lag: int) -> KineticModel:
    if not data.trajectories:
        name = get_estimator_name(estimator)
        raise MissingDataError(f"--estimator {name} needs trajectories, and {data.name} has only counts.")
    return estimator.with_lag(lag).fit(data)


def _to_markov_model(model: TransitionMatrixModel) -> MarkovModel:
    return MarkovModel(model.transitions, model.labels, model.lag, stationary=model.stationary)
