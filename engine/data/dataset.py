"""The contents of an input: any of features, state trajectories, counts, a model and posterior samples."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.core.notes import Note
from engine.core.units import Duration
from engine.data.origins import Origin

if TYPE_CHECKING:
    from engine.data.recipes import FeatureRecipe, StateRecipe
    from engine.models.counts import Counts
    from engine.models.markov_model import MarkovModel
    from engine.models.toy import Toy

# Nested dicts and lists of JSON values and NumPy arrays, as a model file stores them.
type Record = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Timestamps:
    """The time or frame number of each frame, as recorded in a file."""

    values: Array  # of all trajectories, concatenated
    quantity: str = "time"  # or the kind of counter: "frame", "step" or "index"
    unit: str | None = None
    is_absolute: bool = True  # False if only their differences are meaningful


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """Real-valued quantities of each frame.

    Attributes
    ----------
    arrays : tuple of ndarray
        For each trajectory, finite values of shape (frames, features).
    names : tuple of str
        The name of each column.
    periods : tuple of float
        The period of each column: 2π or 360 for an angle, and 0 for a quantity that is not periodic.
    """

    arrays: tuple[Array, ...]
    names: tuple[str, ...]
    periods: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<Features: {format_count(len(self.names), 'column')}, {_describe_frames(self.arrays)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The contents of an input, as `load` returns them. Parts that the input lacks are None or empty.

    A dataset is immutable, and is compared by identity so that it can be a cache key.

    Attributes
    ----------
    name : str
        The name of the input.
    features : Features or None
        Its `arrays` have shape (frames, features), one for each trajectory.
    trajectories : tuple of ndarray
        Integer state labels of shape (frames,), possibly memory-mapped. A negative label marks an unassigned frame.
    state_names : tuple of str or None
        If states are named by strings, the names that `trajectories` index.
    origins : tuple of Origin
        The source file and frame indices of each trajectory.
    counts : Counts or None
        Stored transition counts.
    model : MarkovModel or None
        A stored model.
    samples : tuple of MarkovModel
        Stored posterior samples.
    toy : Toy or None
        The potential of a toy demo. Its Markov model is `toy.model`.
    lag : int or None
        The lag, in retained frames, that the file was built at or suggests.
    dt : Duration or None
        The time between retained frames, as `value` and `unit`.
    feature_recipe, state_recipe : optional
        How the features were computed from MD files, and the states from the features.
    alternatives : tuple of str
        The values that the `model` parameter of `load` accepts for this file.
    notes : tuple of Note
        The assumptions made in reading the input.
    estimator : Estimator or None
        The estimator that a model file was saved with, unless that is the MSMEstimator.

    Examples
    --------
    >>> import engine
    >>> data = engine.load("demo:chignolin")
    >>> data.state_names
    ('native', 'misfolded', 'intermediate', 'unfolded')
    """

    name: str
    features: Features | None = None
    trajectories: tuple[Array, ...] = ()
    state_names: tuple[str, ...] | None = None
    origins: tuple[Origin, ...] = ()
    counts: Counts | None = None
    model: MarkovModel | None = None
    samples: tuple[MarkovModel, ...] = ()
    toy: Toy | None = None
    lag: int | None = None
    dt: Duration | None = None
    timestamps: Timestamps | None = None  # set by a reader; loading converts them to runs and `dt`
    feature_recipe: FeatureRecipe | None = None
    state_recipe: StateRecipe | None = None
    session: Record = field(default_factory=dict)  # the interface's saved state, which the interface validates
    alternatives: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    estimator: Hashable | None = None

    def __repr__(self) -> str:
        model = self.toy.model if self.toy else self.model
        contents = [
            self.frame_arrays and _describe_frames(self.frame_arrays),
            self.features and format_count(len(self.features.names), "feature"),
            self.trajectories and "states",
            self.counts and "counts",
            model and f"a model of {format_count(model.n_states, 'state')}",
            self.samples and format_count(len(self.samples), "posterior sample"),
        ]
        return f"<Dataset {self.name!r}: {', '.join(str(item) for item in contents if item) or 'empty'}>"

    @property
    def frame_arrays(self) -> tuple[Array, ...]:
        """For each trajectory, its features if the dataset has any, and otherwise its states."""
        return self.features.arrays if self.features else self.trajectories

    def with_notes(self, *notes: Note) -> Dataset:
        return replace(self, notes=(*self.notes, *notes))

    def with_states(
        self, trajectories: Sequence[Array], recipe: StateRecipe, note: Note, state_names: tuple[str, ...] | None = None
    ) -> Dataset:
        """Return a copy whose states are replaced by those that `recipe` defines and `note` describes."""
        return replace(
            self.without_states(),
            trajectories=tuple(trajectories),
            state_names=state_names,
            state_recipe=recipe.with_note(note),
        ).with_notes(note)

    def without_states(self) -> Dataset:
        """Return a copy without states, the estimates that were made from them, and the note on them."""
        stale_note = self.state_recipe.note if self.state_recipe else None
        notes = tuple(note for note in self.notes if note != stale_note)
        return replace(
            self.without_estimates(), trajectories=(), state_names=None, toy=None, state_recipe=None, notes=notes
        )

    def without_estimates(self) -> Dataset:
        """Return a copy without counts, model and samples, which a change of frames or states invalidates."""
        return replace(self, counts=None, model=None, samples=())


def get_trajectory_lengths(dataset: Dataset) -> list[int]:
    """Return the frame count of each trajectory; empty if the dataset has only a matrix."""
    return [len(array) for array in dataset.frame_arrays]


def make_feature_names(column_count: int) -> tuple[str, ...]:
    """Return the default names of unnamed features."""
    return tuple(f"x{column}" for column in range(column_count))


def _describe_frames(arrays: Sequence[Array]) -> str:
    frames = format_count(sum(map(len, arrays)), "frame")
    return f"{frames} in {format_count(len(arrays), 'trajectory', 'trajectories')}"
