"""Time every subview's first page and its keys, on inputs that nothing is tuned to.

`python -m benchmarks.scale [INPUT or VIEW ...]` prints milliseconds. A cell is canceled at its first progress report
after the timeout. The cancel latency, the longest interval between two reports, bounds the delay of Esc.
"""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array, diags_array, kronsum

from benchmarks.inputs import make_metastable_matrix, simulate_short_runs
from engine.core.arrays import Array, Matrix
from engine.core.progress import Cancelled, use_progress_listener
from engine.data.dataset import Dataset
from engine.io.loading import as_dataset
from engine.models.markov_model import MarkovModel
from msmtui.session.commands import press_key
from msmtui.session.session import Session
from msmtui.tui.screen import RenderedScreen
from msmtui.views import load_all_views
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.workspace import Workspace

TIMEOUT_SECONDS = 3.0
SOLVE_TIMEOUT_SECONDS = 15.0  # for the model and its modes, which nearly every subview needs


def build_model(rates: Matrix) -> MarkovModel:
    off_diagonal = csr_array(rates / (1.25 * rates.sum(axis=1).max()))
    return MarkovModel(off_diagonal + diags_array(1 - off_diagonal.sum(axis=1)))


def make_chain_rates(n: int, drift: float = 1.0) -> Matrix:
    return diags_array([np.ones(n - 1), np.full(n - 1, drift)], offsets=[-1, 1])


def build_nonreversible_model(n: int) -> MarkovModel:
    rates = make_metastable_matrix(n)
    rates.data *= np.random.default_rng(0).lognormal(0, 0.5, rates.nnz)
    return build_model(rates)


def build_nearly_disconnected_model(n: int) -> MarkovModel:
    rates = make_metastable_matrix(n).tocoo()
    rates.data[rates.row % 2 != rates.col % 2] *= 1e-9
    return build_model(rates)


def simulate_ring_walk(frames: int) -> Array:
    """A walk on a ring of 500 states."""
    steps = np.random.default_rng(0).integers(-20, 21, min(frames, 10**7))
    return np.resize((steps.cumsum() % 500).astype(np.int16), frames)


INPUTS: dict[str, Callable[[], object]] = {
    "9-states": lambda: build_model(make_chain_rates(9)),
    "500-nonreversible": lambda: build_nonreversible_model(500),
    "2000-dense": lambda: MarkovModel(build_model(np.random.default_rng(0).lognormal(0, 2, (2000, 2000))).dense),
    "3000-drifting": lambda: build_model(make_chain_rates(3000, drift=1.1)),
    "10000-nonreversible": lambda: build_nonreversible_model(10_000),
    "10000-nearly-disconnected": lambda: build_nearly_disconnected_model(10_000),
    "100000-chain": lambda: build_model(make_chain_rates(100_000)),
    "100000-lattice": lambda: build_model(kronsum(make_chain_rates(400), make_chain_rates(250))),
    "1e3-frames": lambda: simulate_ring_walk(10**3),
    "1e6-frames": lambda: simulate_ring_walk(10**6),
    "1e8-frames": lambda: simulate_ring_walk(10**8),
    "5000-short-runs": lambda: simulate_short_runs(make_metastable_matrix(500), 5000, 100),
}


def time_cell(function: Callable[[], object], report_gaps: list[float], timeout: float = TIMEOUT_SECONDS) -> str:
    report_times = [time.perf_counter()]

    def check_timeout(*_: object) -> None:
        report_times.append(time.perf_counter())
        if report_times[-1] > report_times[0] + timeout:
            raise Cancelled

    text = "timeout"
    with suppress(Cancelled), use_progress_listener(check_timeout):
        function()
        text = f"{1000 * (time.perf_counter() - report_times[0]):,.0f}"
    report_gaps.append(np.diff([*report_times, time.perf_counter()]).max())
    return text


def time_subview(session: Session, view: str, subview: str) -> list[str]:
    """Time the first page, an arrow key and `n`. As on screen, streams are not awaited."""
    start = session.history
    report_gaps: list[float] = []
    session.state = session.state.with_view(view, subview)

    def render_screen(*keys: str) -> None:
        for key in keys:
            press_key(session, key)
        session.refresh_page()
        RenderedScreen(session, 120, 36)

    cells = [time_cell(render_screen, report_gaps)]
    for key in ("right", "n"):
        cells.append("" if cells[0] == "timeout" else time_cell(lambda: render_screen(key), report_gaps))  # noqa: B023
    session.history = start
    session.workspace.cache.evict_entries()
    return [*cells, f"{1000 * max(report_gaps):,.0f}"]


def print_rows(name: str, dataset: Dataset, views: set[str]) -> None:
    workspace = Workspace(dataset)
    report_gaps: list[float] = []
    solve_time = time_cell(workspace.get_base_spectrum, report_gaps, SOLVE_TIMEOUT_SECONDS)
    print(f"| {name} | model and modes | {solve_time} |  |  | {1000 * max(report_gaps):,.0f} |", flush=True)
    if solve_time == "timeout":
        return
    session = Session(Inputs(), workspace)
    session.raises_internal_errors = True
    for view in session.views:
        for subview in view.list_subviews(session.workspace) if not views or view.name in views else ():
            cells = time_subview(session, view.name, subview.name)
            print(f"| {name} | {view.name} {subview.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    view_names = {view.name for view in load_all_views()}.intersection(sys.argv)
    print("| Input | Subview | First page | Arrow | `n` | Cancel latency |\n|---|---|--:|--:|--:|--:|")
    for input_name in [word for word in sys.argv[1:] if word not in view_names] or INPUTS:
        print_rows(input_name, as_dataset(INPUTS[input_name]()), view_names)
