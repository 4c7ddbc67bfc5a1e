"""How often 95% intervals contain the true value, on simulated chains: `python -m benchmarks.coverage`."""

from dataclasses import dataclass

import numpy as np

from benchmarks.inputs import make_metastable_matrix
from engine import Dataset, MarkovModel, eigenspectrum
from engine.core.parallel import create_task_rng, limit_threads
from engine.models.simulation import simulate_state_indices
from msmtui.workspace.intervals import get_interval
from msmtui.workspace.settings import Settings
from msmtui.workspace.workspace import Workspace

REPEATS = 100
RUN_COUNT = 10
THREE_STATE_MODEL = MarkovModel([[0.97, 0.03, 0], [0.06, 0.9, 0.04], [0, 0.02, 0.98]])


@dataclass(frozen=True)
class Case:
    name: str
    model: MarkovModel
    frames: int
    lag: int = 1
    mislabeled: float = 0


def compute_slowest_timescale(model: MarkovModel) -> float:
    return eigenspectrum(model, 2).timescales[0] if model.n_states > 1 else np.nan


def measure_coverage(case: Case, resample: bool) -> float:
    model, truth, covered = case.model, compute_slowest_timescale(case.model), 0
    for repeat in range(REPEATS):
        rng = create_task_rng(0, repeat)
        starts = rng.choice(model.n_states, RUN_COUNT, p=model.stationary)
        runs = np.array([simulate_state_indices(model, case.frames // RUN_COUNT, start, rng) for start in starts])
        runs = np.where(rng.uniform(size=runs.shape) < case.mislabeled, rng.permuted(runs), runs)
        settings = Settings(lag=case.lag, resample=resample, samples=79, seed=repeat)
        interval = get_interval(
            Workspace(Dataset(case.name, trajectories=tuple(runs)), settings), compute_slowest_timescale
        )
        covered += bool(interval and interval.low <= truth <= interval.high)
    return covered / REPEATS


if __name__ == "__main__":
    limit_threads(1)
    print("| Data | Posterior | Resampled |\n|---|--:|--:|")
    for case in (
        Case("3 states, 20,000 frames, lag 1", THREE_STATE_MODEL, 20_000),
        Case("The same at lag 10", THREE_STATE_MODEL, 20_000, lag=10),
        Case("The same, 300 frames: about 7 crossings", THREE_STATE_MODEL, 300),
        Case("60 states, 3,000 frames: many entries unseen", MarkovModel(make_metastable_matrix(60).toarray()), 3000),
        Case("3 states, 2% of frames mislabeled, lag 1", THREE_STATE_MODEL, 20_000, mislabeled=0.02),
    ):
        print(f"| {case.name} | {measure_coverage(case, False):.0%} | {measure_coverage(case, True):.0%} |", flush=True)
