"""Diffusion maps with the full Gaussian kernel, on every frame (Fujisaki and others 2022, Eqs. 8 to 12)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.core.arguments import is_finite_number, is_integer_valued
from engine.core.arrays import Array
from engine.core.blas import iterate_with_single_blas_thread, use_single_blas_thread
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note, Severity
from engine.core.parallel import create_task_rng
from engine.core.progress import report_progress, run_to_completion, use_progress_listener
from engine.data.arguments import FeatureData
from engine.decomposition.diffusion_solver import (
    DISCONNECTED_GAP,
    MAX_PASSES,
    DiffusionEigenpairs,
    iter_davidson_solutions,
    solve_dense_kernel,
)
from engine.decomposition.feature_scaling import get_default_scale, scale_features
from engine.decomposition.frame_table import (
    CONSTANT_FEATURES_MESSAGE,
    FrameTable,
    build_frame_table,
    compute_skew_signs,
)
from engine.decomposition.gaussian_kernel import GaussianKernel

MAX_DIFFUSION_MODES = 200
MAX_DIFFUSION_FRAMES = 1_000_000  # the time grows as the square of the frame count
_MAX_DENSE_FRAMES = 300  # up to this, the dense solver is the faster
_MAX_FALLBACK_FRAMES = 3000  # up to this, the dense solver takes over if Davidson does not converge
_MAX_RANGE_IN_KERNEL_WIDTHS = 1e5  # of the centered features, in units of √ε; beyond it the kernel loses precision
_OUTLIER_FRACTION = 0.005  # a first coordinate that is localized on fewer of the frames gets a note
_EPSILON_SAMPLE_PAIRS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class DiffusionMap:
    """The leading eigenpairs M u = λu of a row-normalized Gaussian kernel M.

    Attributes
    ----------
    eigenvalues : ndarray, shape (k,)
        In descending order. The first is 1.
    coordinates : ndarray, shape (frames, k − 1)
        λu for each non-constant u, which has unit variance under `stationary`. Trajectories are concatenated.
    residuals : ndarray, shape (k − 1,)
        ‖Mu − λu‖ under `stationary`. While `passes` is 0, they are estimated on a sample of the frames.
    stationary : ndarray, shape (frames,)
        The stationary distribution of M.
    epsilon : float
        The kernel width, in squared units of the scaled features.
    passes : int
        The number of solver iterations, each over all pairs of frames.
    converged : bool
    notes : tuple of Note
    loadings : ndarray, shape (frames, k)
        The coefficients of the Nyström extension to other frames.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.diffusion_map(np.arange(50.0), epsilon=20, k=3)
    <DiffusionMap: 2 coordinates of 50 frames, epsilon 20>
    """

    eigenvalues: Array
    coordinates: Array
    residuals: Array
    stationary: Array
    epsilon: float
    passes: int
    converged: bool
    notes: tuple[Note, ...]
    loadings: Array

    def __repr__(self) -> str:
        frames, coordinates = map(format_count, self.coordinates.shape, ("frame", "coordinate"), strict=True)
        return f"<DiffusionMap: {coordinates} of {frames}, epsilon {self.epsilon:g}>"


def diffusion_map(
    frames: FeatureData, epsilon: float | None = None, k: int = 4, *, alpha: float = 0, scale: str | None = None
) -> DiffusionMap:
    """Compute the `k` leading modes of the row-normalized kernel exp(−d²/2ε) over all pairs of frames.

    Memory is linear in the number of frames, and time is quadratic.

    Parameters
    ----------
    frames : Dataset, ndarray of shape (frames, features), or list of such arrays
        A dataset's angles enter as their cosines and sines.
    epsilon : float, optional
        The kernel width ε. Default: a quarter of the median squared distance between frames.
    k : int, default 4
        The number of modes, including the constant one; from 2 to 200.
    alpha : float, default 0
        The kernel is first divided by both row sums to this power. 0.5 gives Eq. 12 of Fujisaki and others (2022).
    scale : {"units", "standard", "none"}, optional
        Standardize the features that are not known to share a unit, all features, or none. Default: "units", or
        "none" if `epsilon` is given, which is then in the features' own squared units.

    Returns
    -------
    DiffusionMap
        With `eigenvalues` of shape (k,) and `coordinates` of shape (frames, k − 1).

    Examples
    --------
    >>> import engine, numpy as np
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> engine.diffusion_map(circle, epsilon=0.1, k=3).eigenvalues.round(4)
    array([1.    , 0.9486, 0.9486])
    """
    table = build_diffusion_table(frames, epsilon, scale)
    result = run_to_completion(stream_diffusion_maps(table.to_cartesian(), epsilon, k, alpha))
    return replace(result, notes=(*table.scale_notes, *result.notes))


def build_diffusion_table(data: FeatureData, epsilon: float | None, scale: str | None) -> FrameTable:
    """Return the table of `data`, scaled by `scale` or else by the default for this `epsilon`."""
    table = build_frame_table(data)
    return scale_features(table, scale or get_default_scale(table, "diffusion", epsilon is not None))


def choose_epsilon(points: Array | FrameTable) -> float:
    """Return a quarter of the median nonzero squared distance between frames, to two significant digits.

    A typical pair of frames then has the kernel weight e⁻².
    """
    pairs = create_task_rng(0).integers(len(points), size=(2, _EPSILON_SAMPLE_PAIRS))
    first, second = (points.to_cartesian(rows) if isinstance(points, FrameTable) else points[rows] for rows in pairs)
    squared_distances = np.square(first - second).sum(axis=1)
    if not squared_distances.any():
        return 1.0
    return float(f"{np.median(squared_distances[squared_distances > 0]) / 4:.2g}")


@use_single_blas_thread()
def compute_nystrom_extension(points: Array, loadings: Array, epsilon: float, new_points: Array) -> tuple[Array, Array]:
    """Return the coordinates of `new_points` on the diffusion map of `points`, and their kernel sums."""
    kernel = GaussianKernel.from_points(np.vstack([points, new_points]) - points.mean(axis=0), epsilon)
    rows = np.arange(len(points), len(kernel))
    sums = kernel.multiply_rows(rows, np.column_stack([np.ones(len(points)), loadings]))
    return sums[:, 2:] / sums[:, 1:2], sums[:, 0]


class ResumableIterator[T]:
    """A stream of results that a later iteration resumes after a cancellation.

    Progress reports from within a step are deferred until the step ends, so that cancelling never unwinds `steps`.
    """

    def __init__(self, steps: Iterator[T | None]) -> None:
        self._steps = steps
        self._latest: T | None = None
        self._error: Exception | None = None
        self._progress: tuple[str, float | None] = ("Computing", None)

    def __iter__(self) -> Iterator[T]:
        """Continue from the last completed step. A step that yields None repeats the latest result."""
        while self._run_step():
            report_progress(*self._progress)
            if self._latest is not None:
                yield self._latest
        if self._error:
            raise self._error
        if self._latest is not None:
            yield self._latest

    def _run_step(self) -> bool:
        """Return False once the steps are exhausted or have failed."""
        try:
            with use_progress_listener(self._record_progress):
                self._latest = next(self._steps) or self._latest
        except StopIteration:
            return False
        except Exception as error:  # stored, since a later iteration would otherwise see a completed stream
            self._error = error
            return False
        return True

    def _record_progress(self, task: str, fraction: float | None) -> None:
        self._progress = task, fraction


def stream_diffusion_maps(
    points: Array, epsilon: float | None, k: int, alpha: float = 0
) -> ResumableIterator[DiffusionMap]:
    """Return successively more accurate maps of Cartesian points. The latest is repeated about every 50 ms."""
    return ResumableIterator(_iter_diffusion_maps(points, epsilon, k, alpha))


def _iter_diffusion_maps(points: Array, epsilon: float | None, k: int, alpha: float) -> Iterator[DiffusionMap | None]:
    epsilon = choose_epsilon(points) if epsilon is None else epsilon
    points = points - points.mean(axis=0)
    _validate_arguments(points, epsilon, k, alpha)
    count = int(k) - 1
    if len(points) > max(_MAX_DENSE_FRAMES, 6 * k):
        latest = None
        for eigenpairs in iterate_with_single_blas_thread(iter_davidson_solutions(points, epsilon, count, alpha)):
            latest = _build_map(eigenpairs, epsilon) if eigenpairs else latest
            yield latest
        if (latest and latest.converged) or len(points) > _MAX_FALLBACK_FRAMES:
            return
    yield _build_map(solve_dense_kernel(points, epsilon, count, alpha), epsilon)


def _validate_arguments(points: Array, epsilon: float, k: int, alpha: float) -> None:
    if not is_finite_number(np.asarray(epsilon)[()]) or epsilon <= 0:
        raise InputError(f"`epsilon` must be a positive number, not {epsilon!r}.")
    if not is_finite_number(alpha):
        raise InputError(f"`alpha` must be a finite number, not {alpha!r}.")
    if not is_integer_valued(k) or not 2 <= k <= MAX_DIFFUSION_MODES:
        raise InputError(f"`k` counts the constant mode, and must be from 2 to {MAX_DIFFUSION_MODES}; not {k!r}.")
    if len(points) < k:
        raise InputError(f"There are too few frames: {k - 1} diffusion coordinates need {k}, not {len(points)}.")
    if len(points) > MAX_DIFFUSION_FRAMES:
        raise InputError(
            f"A diffusion map takes at most {MAX_DIFFUSION_FRAMES:,} frames, not {len(points):,}. "
            "Use `stride`, or tICA."
        )
    if not (max_range := np.ptp(points, axis=0).max()):
        raise InputError(CONSTANT_FEATURES_MESSAGE)
    if np.abs(points).max() > _MAX_RANGE_IN_KERNEL_WIDTHS * np.sqrt(epsilon):
        raise InputError(f"`epsilon` is {epsilon:g}, which is too small for features that span {max_range:.3g}.")


def _build_map(eigenpairs: DiffusionEigenpairs, epsilon: float) -> DiffusionMap:
    signs, weights = compute_skew_signs(eigenpairs.coordinates), eigenpairs.weights
    return DiffusionMap(
        eigenvalues=np.concatenate([[1], 1 - eigenpairs.gaps]).clip(0, 1),
        coordinates=eigenpairs.coordinates * signs,
        residuals=eigenpairs.residuals,
        stationary=eigenpairs.stationary,
        epsilon=epsilon,
        passes=eigenpairs.passes,
        converged=eigenpairs.converged,
        notes=tuple(_iter_notes(eigenpairs, epsilon)),
        loadings=weights[:, None] * np.column_stack([np.ones(len(weights)), eigenpairs.functions * signs]),
    )


def _iter_notes(eigenpairs: DiffusionEigenpairs, epsilon: float) -> Iterator[Note]:
    if eigenpairs.passes and (zero_gap_count := int((eigenpairs.gaps < DISCONNECTED_GAP).sum())):
        count = f"{'at least ' if zero_gap_count == len(eigenpairs.gaps) else ''}{zero_gap_count + 1}"
        message = f"At ε = {epsilon:g} the frames fall into {count} islands, each with an eigenvalue of 1. Raise ε."
        yield Note("disconnected_kernel", message, Severity.WARNING)
    elif eigenpairs.converged:
        ratio = _compute_participation_ratio(eigenpairs)
        if ratio < _OUTLIER_FRACTION * len(eigenpairs.stationary):
            message = f"Coordinate 1 rests on a few outlying frames, about {ratio:,.0f}. Raise ε to see the rest."
            yield Note("localized_coordinate", message, Severity.WARNING)
    if eigenpairs.passes == MAX_PASSES and not eigenpairs.converged:
        message = f"The coordinates had not settled after {MAX_PASSES} passes, and may be mixtures of modes. Raise ε."
        yield Note("diffusion_map_not_converged", message, Severity.WARNING)


def _compute_participation_ratio(eigenpairs: DiffusionEigenpairs) -> float:
    """Return the effective number of frames that carry the variance of the first coordinate."""
    return float(1 / np.square(eigenpairs.stationary * np.square(eigenpairs.functions[:, 0])).sum())
