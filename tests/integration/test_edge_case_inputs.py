"""Every command and every subview on degenerate inputs."""

import re

import mpmath
import numpy as np
import pytest
from pytest import approx

import engine
from engine.core.errors import InputError
from msmtui.views import load_all_views
from msmtui.views.passage.weighted_ensemble import STEPS
from msmtui.views.perturb.ensemble import REPEATS
from msmtui.views.shared.selection import MODES
from tests.support.driver import Driver, run_command, run_json
from tests.support.edge_cases import EDGE_CASE_INPUTS, EDGE_CASE_MATRICES, write_edge_case

pytestmark = pytest.mark.filterwarnings("error")

FEW_SAMPLES = ("--samples", 20)
UNFORMATTED_NUMBER = re.compile(r"\b(nan|inf|None)\b|– times|\d{12}")
COMMANDS = [*(view.name for view in load_all_views()), "frames", "build"]
SINGLE_STATE_INPUTS = ["one-state", "identity", "one-label"]
INPUTS_WITHOUT_FRAMES = [*EDGE_CASE_MATRICES, "counts"]
INPUTS_WITHOUT_SLOW_MODE = ["period-2", "period-3", "no-memory", "three-frames", "alternating", "three-feature-frames"]

# (commands, inputs, pattern of the error message). Every other combination must succeed.
REJECTIONS = [
    (COMMANDS, ["constant-features"], r"Every feature is constant"),
    (set(COMMANDS) - {"validate", "frames"}, ["two-frames"], r"No state is ever returned to"),
    (["sloppiness"], SINGLE_STATE_INPUTS, r"one state has no transition probability"),
    (["passage"], SINGLE_STATE_INPUTS, r"needs two states"),
    (["landscape"], SINGLE_STATE_INPUTS, r"one state has no slow modes"),
    (["landscape"], ["three-feature-frames"], r"4 diffusion coordinates need 5, not 3"),
    (["states"], SINGLE_STATE_INPUTS, r"at least two states"),
    (["states"], INPUTS_WITHOUT_SLOW_MODE, r"mode 1 is not slow"),
    (["states"], ["repeated"], r"modes 1 and 2 are equally slow"),
    (["validate"], INPUTS_WITHOUT_FRAMES, r"needs trajectories"),
    (["frames"], INPUTS_WITHOUT_FRAMES, r"needs trajectories"),
    (["frames"], ["strings"], r"no state 0.*half-shut, open, shut"),
    (["frames"], ["one-label"], r"no state 0.*\b7\b"),
]
EXPECTED_ERRORS = {
    (command, name): pattern for commands, names, pattern in REJECTIONS for command in commands for name in names
}
# The labels of the states that are kept, where some are dropped.
CONNECTED_LABELS = {"closed-sets": [0, 1], "identity": [0], "two-frames": []}


class ReferenceModel:
    """The model of an input, computed independently of `engine` except for the clustering of features."""

    def __init__(self, name, path):
        self.name, self.path, self.lag, self.trajectory = name, path, 1, None
        content = np.asarray(EDGE_CASE_INPUTS[name])
        if name in INPUTS_WITHOUT_FRAMES:
            labels, weights = np.arange(len(content)), content
        else:
            self.trajectory = content
            if content.ndim == 2:
                model_path = path.with_name("clustered.npz")
                assert run_command("build", path, "-o", model_path).status == 0
                (self.trajectory,) = engine.load(model_path).trajectories
                self.lag = run_json("info", model_path)["lag_time"]
            labels, weights = count_transitions(self.trajectory, self.lag)
        self.labels = CONNECTED_LABELS.get(name, labels.tolist())
        kept = np.flatnonzero(np.isin(labels, self.labels))
        weights = weights[np.ix_(kept, kept)]
        self.matrix = weights if name in EDGE_CASE_MATRICES else estimate_reversible_matrix(weights)

    @property
    def stationary(self):
        """Solves π Q = 0, with one equation replaced by the normalization."""
        with mpmath.workdps(80):
            equations = self.build_generator().T
            equations[0, :] = mpmath.ones(1, len(self.labels))
            solution = mpmath.lu_solve(equations, [1] + [0] * (len(self.labels) - 1))
        return np.array([float(mpmath.chop(value, 1e-70)) for value in solution])

    @property
    def free_energies(self):
        return compute_free_energies(self.stationary)

    def build_generator(self):
        """Return Q = T − I, with its diagonal from the off-diagonal entries, which are exact."""
        generator = mpmath.matrix(self.matrix.tolist())
        for row in range(len(self.labels)):
            generator[row, row] -= mpmath.fsum(generator[row, :])
        return generator

    def get_indices(self, labels):
        return [self.labels.index(label) for label in labels]

    def compute_mfpt(self, source_labels, target_labels):
        """Return the MFPT in frames, from the stationary distribution restricted to the source."""
        source, target = self.get_indices(source_labels), self.get_indices(target_labels)
        with mpmath.workdps(80):
            equations = -self.build_generator()
            for row in target:
                equations[row, :] = mpmath.eye(len(self.labels))[row, :]
            steps = mpmath.lu_solve(equations, [int(row not in target) for row in range(len(self.labels))])
        weights = self.stationary[source]
        return self.lag * np.average([float(steps[row]) for row in source], weights=weights if weights.any() else None)

    def assert_eigenvalues(self, real_parts, imaginary_parts):
        """Compare the leading eigenvalues by modulus and by real part, which do not depend on the order of ties."""
        actual = np.array(real_parts) + 1j * np.array(imaginary_parts)
        expected = np.linalg.eigvals(self.matrix)
        assert np.abs(actual) == approx(np.sort(np.abs(expected))[::-1][: len(actual)], abs=1e-7)
        assert np.abs(actual[:, None] - expected).min(axis=1) == approx(0, abs=1e-7)


def count_transitions(trajectory, lag):
    labels, states = np.unique(trajectory, return_inverse=True)
    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (states[:-lag], states[lag:]), 1)
    return labels, counts


def estimate_reversible_matrix(counts):
    """Return the reversible maximum-likelihood estimate, by fixed-point iteration on the symmetric fluxes."""
    fluxes = counts + counts.T
    for _ in range(2000):
        ratios = counts.sum(axis=1) / fluxes.sum(axis=1)
        fluxes = (counts + counts.T) / np.add.outer(ratios, ratios)
    return fluxes / fluxes.sum(axis=1, keepdims=True)


def compute_free_energies(populations):
    """Return them as the JSON has them: relative to the lowest, and None for an empty state."""
    return [approx(np.log(max(populations) / value), abs=1e-6) if value else None for value in populations]


def check_info(results, reference):
    assert results["labels"] == reference.labels
    assert results["stationary"] == approx(reference.stationary, rel=1e-6, abs=0)


def check_spectrum(results, reference):
    assert results["labels"] == reference.labels
    assert len(results["eigenvalues"]) >= min(len(reference.labels), 5)
    reference.assert_eigenvalues(results["eigenvalues"], results["eigenvalues_imag"])


def check_perturb(results, reference):
    assert results["edits"] == []
    assert len(results["eigenvalues"]["base"]) >= min(len(reference.labels), 2)
    for estimate in ("base", "exact"):
        reference.assert_eigenvalues(results["eigenvalues"][estimate], results["eigenvalues_imag"][estimate])


def check_sloppiness(results, reference):
    """The slowest mode has a finite sensitivity if it decays and no other mode has its eigenvalue."""
    if reference.name in ("repeated", "no-memory", "defective", "defective-absorbing"):
        assert results["verdict"] == "mixed"
    elif reference.name in INPUTS_WITHOUT_SLOW_MODE:
        assert (results["verdict"], results["expected_deviation"]) == ("unresolved", None)
    else:
        assert results["verdict"] == "robust"
        # The normalized left eigenvector of a two-state model is (1, −1) / √2 for every matrix.
        assert results["expected_deviation"] == 0 if len(reference.labels) == 2 else results["expected_deviation"] > 0


def check_passage(results, reference):
    assert results["from"] and results["to"] and not set(results["from"]) & set(results["to"])
    assert results["mfpt"]["markov"] == approx(reference.compute_mfpt(results["from"], results["to"]), rel=1e-6)


def check_landscape(results, reference):
    if reference.name == "one-constant-feature":
        assert (results["method"], results["frames"]) == ("diffusion", 200)
        assert results["eigenvalues"][0] == approx(1)
        assert np.all(np.diff(results["eigenvalues"]) < 0)
    else:
        assert (results["method"], results["labels"]) == ("modes", reference.labels)
        assert results["free_energy"] == reference.free_energies


def check_validate(results, reference):
    assert results["lags"][0] == 1
    row = results["lags"].index(reference.lag)
    assert results["n_states"][row] == len(reference.labels)
    moduli = np.sort(np.abs(np.linalg.eigvals(reference.matrix)))[::-1][1:]
    expected = [
        approx(-reference.lag / np.log(modulus), rel=1e-6) if modulus < 1 - 1e-9 else None for modulus in moduli
    ]
    assert results["timescales"][row] == (expected or [None])


def check_states(results, reference):
    macrostates = list(results["macrostates"].values())
    assert len(macrostates) >= 2
    assert sorted(label for labels in macrostates for label in labels) == reference.labels
    populations = [reference.stationary[reference.get_indices(labels)].sum() for labels in macrostates]
    assert results["populations"] == approx(populations, rel=1e-6, abs=0)
    assert results["free_energies"] == compute_free_energies(populations)


def check_compare(results, reference):
    """The input is compared with itself."""
    assert (results["labels"], results["only_first"], results["only_second"]) == (reference.labels, [], [])
    for model in ("first", "second"):
        assert results["populations"][model] == approx(reference.stationary, rel=1e-6, abs=0)
    assert results["free_energy_change"]["kt"] == [0 if population else None for population in reference.stationary]


def check_frames(results, reference):
    frames = [record["frame"] for record in results["frames"]]
    assert len(set(frames)) == len(frames) > 0
    assert set(frames) <= set(np.flatnonzero(reference.trajectory == 0))
    assert {record["file"] for record in results["frames"]} == {str(reference.path)}


RESULT_CHECKS = {
    "info": check_info,
    "spectrum": check_spectrum,
    "perturb": check_perturb,
    "sloppiness": check_sloppiness,
    "passage": check_passage,
    "landscape": check_landscape,
    "validate": check_validate,
    "states": check_states,
    "compare": check_compare,
    "frames": check_frames,
}


@pytest.mark.parametrize("name", EDGE_CASE_INPUTS)
@pytest.mark.parametrize("command", COMMANDS)
def test_command_gives_reference_values_or_expected_error(command, name, tmp_path):
    path, model_path = write_edge_case(name, tmp_path), tmp_path / "model.npz"
    extra_arguments = {"compare": [path], "frames": ["--state", 0], "build": ["-o", model_path]}.get(command, [])
    arguments = command, path, *extra_arguments, *FEW_SAMPLES
    if pattern := EXPECTED_ERRORS.get((command, name)):
        result = run_command(*arguments, *([] if command == "build" else ["--json"]))
        assert (result.status, result.stdout, model_path.exists()) == (2, "", False)
        assert re.match(rf"msmtui: {re.escape(path.name)}\b.*{pattern}", result.stderr.splitlines()[-1])
    elif command == "build":
        assert run_command(*arguments).status == 0
        saved_results = run_json("info", model_path)
        check_info(saved_results, ReferenceModel(name, path))
        assert saved_results["stationary"] == run_json("info", path)["stationary"]
    else:
        RESULT_CHECKS[command](run_json(*arguments), ReferenceModel(name, path))


def iter_screens(driver):
    """Yield the screen of every available subview, before and after two edits."""
    driver.set_value(REPEATS.key, 10).set_value(STEPS.key, 100)
    for is_edited in (False, True):
        if is_edited:
            driver.show_view("info", "overview").step_control("free-energy", 1).run_action("add-noise")
        for view in driver.session.views:
            for subview in view.list_subviews(driver.workspace):
                driver.session.state = driver.state.with_view(view.name, subview.name)
                yield driver.text


@pytest.mark.parametrize("name", EDGE_CASE_INPUTS)
def test_every_subview_formats_its_numbers_before_and_after_edits(name, tmp_path):
    path = write_edge_case(name, tmp_path)
    if name == "two-frames":
        with pytest.raises(InputError, match=EXPECTED_ERRORS["info", name]):
            Driver(path)
        return
    for text in iter_screens(Driver(path, *FEW_SAMPLES, "--against", path)):
        assert not UNFORMATTED_NUMBER.search(text), text


@pytest.mark.parametrize("name", EDGE_CASE_MATRICES)
def test_stationary_distribution_and_eigenvalues_match_the_matrix(name, tmp_path):
    path = write_edge_case(name, tmp_path)
    info, spectrum = run_json("info", path), run_json("spectrum", path, "--modes", 30)
    matrix = EDGE_CASE_MATRICES[name][np.ix_(info["labels"], info["labels"])]
    assert info["stationary"] @ matrix == approx(info["stationary"], rel=1e-10, abs=0)
    eigenvalues = np.array(spectrum["eigenvalues"]) + 1j * np.array(spectrum["eigenvalues_imag"])
    for power in (1, 2, 3):
        assert (eigenvalues**power).sum() == approx(np.linalg.matrix_power(matrix, power).trace(), abs=1e-9)


def test_summary_reports_an_interval_widened_to_contain_its_estimate(tmp_path):
    np.save(tmp_path / "sparse.npy", np.random.default_rng(0).integers(60, size=1500))
    assert "widened to hold it" in run_command("spectrum", tmp_path / "sparse.npy", "--lag", 10, "--samples", 40).stdout
    assert "widened" not in run_command("spectrum", write_edge_case("counts", tmp_path), "--samples", 40).stdout


@pytest.mark.parametrize(("requested_count", "expected_count"), [(1, 1), (100_000, 3)])
def test_minimum_and_maximum_mode_counts(requested_count, expected_count, tmp_path):
    path = write_edge_case("tiny", tmp_path)
    assert len(run_json("spectrum", path, "--modes", requested_count)["eigenvalues"]) == expected_count
    driver = Driver(path, *FEW_SAMPLES, "--against", path).set_value(MODES.key, min(requested_count, 1000))
    assert not any(map(UNFORMATTED_NUMBER.search, iter_screens(driver)))
