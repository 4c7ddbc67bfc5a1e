"""Distances between frames do not depend on the units of the features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.data.dataset import Dataset, Features
from engine.decomposition.feature_scaling import scale_features
from engine.decomposition.frame_table import build_frame_table
from engine.decomposition.tica_rma_pca import fit_pca
from tests.support.driver import Driver, run_command, run_json

RNG = np.random.default_rng(0)
WELLS = 2 * ((RNG.random(250) < 0.05).cumsum() % 2) - 1
FRAMES = np.column_stack([WELLS + RNG.normal(0, 0.15, 250), RNG.normal(0, 100, 250)])


@pytest.fixture
def features_path(tmp_path):
    np.save(tmp_path / "features.npy", FRAMES)
    return tmp_path / "features.npy"


def compute_dense_eigenvalues(points, epsilon, count):
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / (2 * epsilon))
    return np.sort(np.linalg.eigvals(kernel / kernel.sum(axis=1, keepdims=True)).real)[::-1][:count]


def compute_well_correlation(values):
    return abs(np.corrcoef(values, WELLS)[0, 1])


def build_table(names, spreads, periods=None, is_from_md=False):
    values = np.random.default_rng(1).normal(0, spreads, (500, len(names)))
    return build_frame_table(Features((values,), names, periods or (0,) * len(names)), is_from_md)


def test_default_map_follows_the_wells_and_not_the_wide_noise(features_path):
    result = engine.diffusion_map(FRAMES, k=5)
    assert compute_well_correlation(result.coordinates[:, 0]) > 0.95
    assert result.eigenvalues == pytest.approx(
        compute_dense_eigenvalues(FRAMES / FRAMES.std(axis=0), result.epsilon, 5)
    )
    assert "standardized" in result.notes[0]
    for results in (run_json("landscape", features_path), Driver(features_path).page.results):
        assert results["eigenvalues"] == pytest.approx(result.eigenvalues)
    expected_note = result.notes[0].replace('`scale="none"`', "--scale none")
    assert expected_note in run_json("landscape", features_path, "--show", "events")["notes"]


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=2))
def test_default_map_is_invariant_to_units(exponents):
    expected = engine.diffusion_map(FRAMES[:60]).coordinates
    np.testing.assert_allclose(
        engine.diffusion_map(FRAMES[:60] * 10 ** np.array(exponents)).coordinates, expected, atol=1e-6
    )


def test_scale_none_and_a_given_epsilon_keep_the_units(features_path):
    expected = compute_dense_eigenvalues(FRAMES, 5000, 5)
    assert engine.diffusion_map(FRAMES, 5000, 5).eigenvalues == pytest.approx(expected)
    results = run_json("landscape", features_path, "--epsilon", 5000)
    assert results["eigenvalues"] == pytest.approx(expected)
    assert "--scale units" in results["notes"][-1]
    assert compute_well_correlation(engine.diffusion_map(FRAMES, scale="none").coordinates[:, 0]) < 0.3
    assert compute_well_correlation(engine.diffusion_map(FRAMES, 1, scale="units").coordinates[:, 0]) > 0.95
    with pytest.raises(engine.InputError, match="`scale` must be"):
        engine.diffusion_map(FRAMES, scale="off")


def test_changing_epsilon_in_the_explorer_keeps_the_scaling(features_path):
    for driver in (
        Driver(features_path).step_control("epsilon", -1),
        Driver(features_path).set_control("epsilon", "0.5"),
    ):
        results = driver.page.results
        expected = compute_dense_eigenvalues(FRAMES / FRAMES.std(axis=0), results["epsilon"], 5)
        assert results["eigenvalues"] == pytest.approx(expected)
        assert "--scale=units" in driver.run_action("copy-command").session.clipboard


@pytest.mark.parametrize(
    "table",
    [
        build_table(("phi", "psi"), [2, 0.01], (2 * np.pi, 360)),
        build_table(("cos_phi", "sin_phi"), [0.5, 0.01]),
        build_table(("d1 (nm)", "d2 [nm]"), [1, 0.01]),
        build_table(("p.x", "p.y", "p.z"), [5, 1, 0.01]),
        build_table(("Ala1-Gly5", "Ala1-Gly6"), [1, 0.01], is_from_md=True),
        build_table(("phi", "Ala1-Gly6"), [2, 0.1], (2 * np.pi, 0), is_from_md=True),
        build_table(("only",), [100]),
    ],
    ids=lambda table: table.names[0],
)
def test_features_known_to_share_a_unit_are_unchanged(table):
    scaled = scale_features(table, "units")
    assert (scaled.scales, scaled.scale_notes) == (None, ())


def test_each_unit_has_one_factor():
    table = build_table(("a (nm)", "b (nm)", "c (Å)", "energy"), [2, 0.02, 30, 1e4])
    assert scale_features(table, "units").to_cartesian().std(axis=0) == pytest.approx([1, 0.01, 1, 1], rel=0.1)
    table = build_table(("ligand", "phi"), [5, 2], (0, 2 * np.pi), is_from_md=True)
    assert scale_features(table, "units").to_cartesian()[:, 0].std() == pytest.approx(1)


def test_rounding_noise_is_not_amplified():
    constant = np.where(np.arange(250) % 2, np.float32(0.1), np.nextafter(np.float32(0.1), np.float32(1)))
    table = build_frame_table(np.column_stack([FRAMES, constant]).astype(np.float32))
    assert scale_features(table, "units").to_cartesian().std(axis=0) == pytest.approx([1, 1, 0], abs=1e-6)


def test_pca_standardizes_named_features_but_not_a_bare_array(features_path, tmp_path):
    frames = np.column_stack([FRAMES, 0.01 * WELLS])
    dataset = Dataset("named", Features((frames,), ("distance", "energy", "rmsd"), (0, 0, 0)))
    engine.save(dataset, tmp_path / "named.npz")
    expected = np.linalg.eigvalsh(np.corrcoef(frames.T))[::-1] * 250 / 249
    assert run_json("landscape", tmp_path / "named.npz", "--method", "pca")["eigenvalues"] == pytest.approx(expected)
    coordinate = fit_pca(dataset).transform(dataset)[0][:, 0]
    assert (coordinate.mean(), coordinate.var(ddof=1)) == pytest.approx((0, expected[0]))
    expected = np.linalg.eigvalsh(np.cov(FRAMES.T))[::-1]
    assert run_json("landscape", features_path, "--method", "pca")["eigenvalues"] == pytest.approx(expected)


def test_circles_on_a_scaled_map_transfer_to_other_data(features_path, tmp_path):
    driver = Driver(features_path).run_action("next-well").run_action("draw-circle").run_action("place-circle")
    driver.save_file(tmp_path / "circled.npz")
    assert len(Driver(tmp_path / "circled.npz").page.results["circles"]) == 1
    assert (
        run_command(
            "build", features_path, "--states-from", tmp_path / "circled.npz", "-o", tmp_path / "new.npz"
        ).status
        == 0
    )
    np.testing.assert_array_equal(engine.load(tmp_path / "new.npz").trajectories, driver.workspace.data.trajectories)


def test_circles_saved_on_an_unscaled_map_are_shown(tmp_path):
    epsilon = engine.diffusion_map(FRAMES, scale="none").epsilon
    plane = {"axes": ["DC1", "DC2"], "method": {"name": "diffusion", "epsilon": epsilon}, "scale": "none"}
    screen = {"shown.view": "landscape", "circles": [{"name": "s1", "x": 0.0, "y": 0.0, "radius": 0.5, "plane": plane}]}
    features = Features((FRAMES,), ("distance", "energy"), (0, 0))
    engine.save(Dataset("saved", features, session={"screen": screen}), tmp_path / "saved.npz")
    assert [circle["name"] for circle in run_json("landscape", tmp_path / "saved.npz")["circles"]] == ["s1"]
