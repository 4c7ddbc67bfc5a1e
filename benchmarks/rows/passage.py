"""History-augmented passage times and histograms, beside msmhelper's waiting times."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msmhelper
import numpy as np

import engine
from benchmarks.harness import Row, time_call
from benchmarks.inputs import load_villin, make_metastable_matrix, simulate_short_runs
from engine.passage.concatenation import concatenate_trajectories
from engine.passage.default_sets import find_mode_ends
from engine.passage.direct_count import SOURCE_CORE, TARGET_CORE
from engine.passage.distribution import bin_passage_times
from engine.passage.estimates import PassageData


def run_engine(
    trajectories: list[np.ndarray], source: list[int], target: list[int], lag: int
) -> tuple[np.ndarray, float]:
    """From raw labels to the history-augmented MFPT each way, and the history-augmented and counted histograms."""
    data = PassageData(concatenate_trajectories(trajectories), source, target)
    history = data.fit_history_model(lag)
    history.compute_mfpt(TARGET_CORE)
    distribution = history.build_problem().compute_distribution()
    bin_passage_times(data.events.durations, distribution.edges)
    assert np.isclose(distribution.mean, history.compute_mfpt(SOURCE_CORE))
    return data.events.durations, distribution.mean


def run_msmhelper(trajectories: list[np.ndarray], source: list[int], target: list[int], lag: int) -> np.ndarray:
    """The waiting times in the data, and those of a sampled chain that has as many steps as the data has frames."""
    states = msmhelper.StateTraj(trajectories)
    msmhelper.msm.estimate_waiting_times(trajs=states, lagtime=lag, start=source, final=target, steps=states.nframes)
    return msmhelper.md.estimate_waiting_times(states, source, target)


def measure_passage_times(task: str, goal: float, *case: Any, tolerance: float = 0.02) -> Row:
    run_msmhelper(*case)  # it compiles in every process, for long enough to be mistaken for a slow run
    our_seconds, (times, history_mean) = time_call(partial(run_engine, *case))
    peer_seconds, peer_times = time_call(partial(run_msmhelper, *case))
    assert np.array_equal(times, peer_times)
    assert np.isclose(history_mean, peer_times.mean(), rtol=tolerance)
    return Row(f"History-augmented MFPTs and both histograms, {task}", "msmhelper", our_seconds, peer_seconds, goal)


def iter_rows() -> Iterator[Row]:
    if (macrostates := load_villin("macrostates-12.txt")) is not None:
        yield measure_passage_times("12-state villin", 5, [macrostates], [12], [1], 50)
    if (microstates := load_villin()) is not None:
        model = engine.estimate(engine.count_transitions(microstates, 50))
        ends = find_mode_ends(engine.eigenspectrum(model).right[:, 1], model.stationary)
        yield measure_passage_times(
            "547-state villin", 5, [microstates], *(model.labels[end].tolist() for end in ends), 50
        )
        yield measure_passage_times("547-state villin, two single states at lag 1", 5, [microstates], [40], [1], 1)
    small = simulate_short_runs(make_metastable_matrix(20), n_runs=1, length=20_000)
    yield measure_passage_times("20 states and 20,000 frames", 1, small, [0], [7], 1)
    many = simulate_short_runs(make_metastable_matrix(50), n_runs=2000, length=1000)
    yield measure_passage_times("2,000 short trajectories", 1, many, [0, 1, 2], [7, 8, 9], 1, tolerance=0.5)
