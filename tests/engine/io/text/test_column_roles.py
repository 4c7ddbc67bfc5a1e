"""Inference of the roles of a table's columns, and the options that override it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.io.loading import as_dataset
from tests.support.driver import run_command, run_json

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 60)).round(4)
RUNS = np.cumsum(RNG.random((12, 25)) < 0.15, axis=1) % 3


def format_table(header, *columns, delimiter=","):
    rows = (
        delimiter.join(map(str, row)) for row in zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    )
    return "\n".join([*filter(None, [header]), *rows]) + "\n"


def list_runs(dataset):
    return [labels.tolist() for labels in dataset.trajectories]


@pytest.mark.parametrize("heading", ["run", "sim", "Replica ID", "batch", "experiment"])
@pytest.mark.parametrize("has_time", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_run_column_divides_blocks_and_interleaved_rows(write, heading, has_time, order):
    run_ids, frames = (grid.ravel(order) for grid in np.indices(RUNS.shape))
    columns = [run_ids, *[frames * 0.5] * has_time, RUNS.ravel(order)]
    dataset = load(write(format_table(f"{heading},{'time (ns),' * has_time}state", *columns)))
    assert list_runs(dataset) == RUNS.tolist() and dataset.features is None
    assert (str(dataset.dt), dataset.origins[3].part) == ("0.5ns" if has_time else "None", f"{heading} 3")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("is_run_first", [False, True])
def test_runs_and_frame_numbers_without_a_header(write, order, is_run_first):
    counters = [grid.ravel(order) for grid in np.indices(RUNS.shape)][:: 1 if is_run_first else -1]
    assert list_runs(load(write(format_table("", *counters, RUNS.ravel(order))))) == RUNS.tolist()


def test_runs_with_different_start_times_are_not_split(write):
    text = format_table("run,time (ps),state", np.repeat([1, 2], 25), np.r_[0:25, 10:35], RUNS[:2].ravel())
    assert list_runs(load(write(text))) == RUNS[:2].tolist()


def test_nested_and_named_runs(write):
    system, replica = np.repeat(["wild", "mutant"], 50), np.tile(np.repeat([1, 2], 25), 2)
    assert (
        list_runs(load(write(format_table("system,replica,state", system, replica, RUNS[:4].ravel()))))
        == RUNS[:4].tolist()
    )


def test_ambiguous_run_column_requires_the_columns_option(write):
    path = write(format_table("n,x", 1 * (np.arange(60) >= 17), X))
    with pytest.raises(InputError, match=r"Column n .* 'run'.*`columns`"):
        load(path)
    assert load(path, columns="n,x").features.arrays[0].shape == (60, 2)
    assert load(path, columns="x").features.arrays[0].shape == (60, 1)


def test_contact_that_forms_once_is_a_feature(write):
    contacts = (RNG.random((3, 60)) < 0.5).astype(int)
    contacts[0] = np.arange(60) >= 17
    dataset = load(write(format_table("time,a,b,c", np.arange(60), *contacts)))
    assert_array_equal(dataset.features.arrays, [contacts.T])


@pytest.mark.parametrize("order", [np.argsort(X), np.arange(60)[::-1], np.argsort(X > 0, kind="stable")])
def test_rows_sorted_by_another_column_are_put_in_time_order(write, order):
    assert_array_equal(load(write(format_table("time (ps),x", 10 * order, X[order]))).features.arrays, [X[:, None]])


def test_one_row_for_each_residue_is_rejected(write):
    with pytest.raises(InputError, match="one row for each residue"):
        load(write(format_table("time,residue,phi", np.repeat(np.arange(20), 3), np.tile([4, 5, 6], 20), X)))


@pytest.mark.parametrize(
    "header", ["#! FIELDS time x opes.bias opes.zed opes.neff opes.nker", "time x bias weight logweight Progress(%)"]
)
def test_auxiliary_columns_are_not_features(write, header):
    time = 0.5 * np.arange(60)
    dataset = load(write(format_table(header, time, X, Y, np.exp(Y), 1 + time, time // 7, delimiter=" ")))
    assert dataset.features.names == ("x",) and len(dataset.features.arrays) == 1
    assert "Left out 4 of 6 columns" in " ".join(dataset.notes) and "not physical" in " ".join(dataset.notes)


def test_constant_wall_potential_is_not_a_bias(write):
    dataset = load(write(format_table("#! FIELDS time x wall.bias", 2 * np.arange(60), X, 0 * X, delimiter=" ")))
    assert "not physical" not in " ".join(dataset.notes)


def test_counters_under_any_heading_are_not_features(write):
    dataset = load(write(format_table(",elapsed,x,cycle", np.arange(60), 0.25 * np.arange(60), X, 500 * np.arange(60))))
    assert dataset.features.names == ("x",)


@pytest.mark.parametrize("cell", ["inf", "nan", "", "****", "failed"])
def test_invalid_cell_is_an_error_only_in_a_used_column(write, cell):
    cells = [cell if row == 7 else value for row, value in enumerate(Y.tolist())]
    assert load(write(format_table("x,weight", X, cells))).features.names == ("x",)
    path = write(format_table("x,y", X, cells))
    assert_array_equal(load(path, columns="x").features.arrays, [X[:, None]])
    with pytest.raises(InputError, match=r"Line 9 has .* column 2"):
        load(path)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("psi1,RG", ("psi1", "rg (nm)")),
        ("psi*", ("psi1", "psi2")),
        ("5,3", ("d(1,2)", "psi2")),
        ("d(1,2)", ("d(1,2)",)),
    ],
)
def test_columns_by_name_glob_and_number(write, columns, expected):
    values = dict(zip(["psi1", "psi2", "rg (nm)", "d(1,2)"], [X, Y, X + Y, X - Y], strict=True))
    dataset = load(
        write(format_table(";".join(["time", *values]), np.arange(60), *values.values(), delimiter=";")),
        columns=columns,
    )
    assert dataset.features.names == expected
    assert_allclose(dataset.features.arrays[0].T, [values[name] for name in expected])


def test_columns_of_unnamed_tables_and_arrays(write):
    array = np.column_stack([X, np.full(60, np.inf), Y])
    for path, number in ((write(format_table("", np.arange(60), *array.T)), "4"), (write(array, "x.npy"), "3")):
        for columns in ("x2", number):
            features = load(path, columns=columns).features
            assert (features.names, features.arrays[0][:, 0].tolist()) == (("x2",), Y.tolist())
    with pytest.raises(InputError, match="`columns` names 'z', but the columns are x0, x1, x2"):
        load(path, columns="z")


def test_arrays_have_the_column_roles_of_tables(write):
    runs, frames = (grid.ravel() for grid in np.indices(RUNS.shape))
    records = np.rec.fromarrays([runs, 2.0 * frames, RUNS.ravel(), 1 + runs / 9], names="sim,time_ps,state,weight")
    for array in (records, np.column_stack([2.0 * frames, RUNS.ravel()])):
        dataset = load(write(array, "table.npy"))
        assert list_runs(dataset) == RUNS.tolist() and dataset.features is None


@pytest.mark.parametrize("header", ["", "i j p", "# i j T_ij"])
def test_edge_list_is_read_as_a_matrix(write, header):
    transitions = RNG.dirichlet(np.ones(6), 6)
    targets, sources = (grid.ravel() for grid in np.indices(transitions.shape))
    text = format_table(header, sources, targets, transitions[sources, targets], delimiter=" ")
    assert_allclose(load(write(text)).model.dense, transitions)


@pytest.mark.parametrize("starts", [np.repeat(np.arange(30), 10), np.tile(np.arange(30), 10)])
def test_initial_states_of_stacked_trajectories_are_not_run_identifiers(write, starts):
    steps = np.random.default_rng(0).choice([-1, 0, 1], (300, 49), p=[0.3, 0.4, 0.3])
    stack = np.abs(np.cumsum(np.column_stack([starts, steps]), axis=1))
    with pytest.raises(InputError, match="`kind"):
        load(write(stack, "stack.npy"))
    assert list_runs(load(write(stack, "stack.npy"), kind="states")) == stack.tolist()


def test_labels_beside_cluster_centers_are_the_trajectory(tmp_path):
    np.savez(tmp_path / "kmeans.npz", labels=RUNS[0], cluster_centers=RNG.normal(size=(3, 5)))
    assert list_runs(load(tmp_path / "kmeans.npz")) == [RUNS[0].tolist()]


def test_unnamed_indicator_that_switches_once_is_a_feature(write):
    assert load(write(np.column_stack([X, Y, np.arange(60) > 17]), "x.npy")).features.arrays[0].shape == (60, 3)


def test_one_of_two_columns_of_states(write):
    path = write(format_table("microstate,macrostate", RUNS[0], RUNS[0] // 2))
    assert list_runs(load(path)) == [RUNS[0].tolist()] and "macrostate" in load(path).notes[-1]
    assert list_runs(load(path, columns="macrostate")) == [(RUNS[0] // 2).tolist()]


@pytest.mark.parametrize(
    "option",
    [
        ("--select", "name CA"),
        ("--top", "protein.pdb"),
        ("--features", "contacts"),
        ("--model", "first"),
        ("--columns", "x"),
        ("--periodic", "x=360"),
    ],
)
def test_option_that_does_not_apply_is_an_error(write, option):
    for source in (write(format_table("", RUNS.ravel())), write("0.9,0.1\n0.2,0.8\n", "matrix.csv"), "demo:toy"):
        result = run_command("info", source, *option)
        assert result.status == 2 and option[0] in result.stderr


def test_table_options_do_not_apply_to_md_files_and_estimators_not_to_matrices(write):
    for option in (("--columns", "x"), ("--periodic", "x=0"), ("--as", "states")):
        assert (
            f"{' '.join(option)} does not apply"
            in run_command("info", "demo:chignolin-md", "--stride", 100, *option).stderr
        )
    cycle = write("0.8,0.2,0\n0,0.8,0.2\n0.2,0,0.8\n")
    assert "--estimator reversible does not apply" in run_command("info", cycle, "--estimator", "reversible").stderr


def test_option_needs_to_apply_to_only_one_of_two_compared_models(write):
    table = write(format_table("microstate,macrostate", RUNS.ravel(), RUNS.ravel() // 2), "table.csv")
    compared = run_json("compare", write("0.9,0.1\n0.2,0.8\n"), table, "--columns", "macrostate", "--samples", 0)
    assert compared["labels"] == [0, 1]


@given(
    seed=st.integers(0, 2**32), scale=st.sampled_from([0.8, 1, 1.3, 50]), frame_count=st.sampled_from([30, 300, 2000])
)
def test_gaussian_features_are_not_angles(seed, scale, frame_count):
    values = np.random.default_rng(seed).normal(0, scale, size=(frame_count, 12))
    assert not any(as_dataset(values, kind="features").features.periods)


@pytest.mark.parametrize(("start", "period"), [(0, 360), (-180, 360), (0, math.tau), (-math.pi, math.tau)])
@pytest.mark.parametrize("step", [0.01, 0.05, 10])
def test_unnamed_angle_is_detected_by_wrapping(start, period, step):
    turns = (step * np.random.default_rng(0).normal(size=(3000, 4))).cumsum(axis=0)
    assert as_dataset(start + period * (turns % 1)).features.periods == (period,) * 4


def test_two_basins_near_the_bounds_of_a_turn_are_not_an_angle():
    states = np.cumsum(RNG.random(3000) < 0.05) % 2
    assert as_dataset(6 * states - 3 + RNG.normal(0, 0.03, 3000)).features.periods == (0,)


def test_unit_in_a_heading_decides_the_period(write):
    path = write(format_table("omega (deg),tilt [rad],psi (nm),angle_deg,x", X, Y, X * Y / 9, X + Y, X - Y))
    assert load(path).features.periods == (360, math.tau, 0, 360, 0)
    assert load(path, periodic="omega=0,x=2pi,T*=180").features.periods == (0, 180, 0, 360, math.tau)
    with pytest.raises(InputError, match="NAME=PERIOD"):
        load(path, periodic="omega")


def test_small_named_angle_has_the_unit_of_the_others(write):
    assert load(write(format_table("phi,omega", 40 * X, Y))).features.periods == (360, 360)


def test_xvg_gives_the_unit_on_its_y_axis_and_a_profile_is_rejected(write):
    rows = format_table("", np.arange(60), X, delimiter=" ")
    assert load(
        write('@ xaxis label "Time (ps)"\n@ yaxis label "Angle (degrees)"\n@ s0 legend "a"\n' + rows)
    ).features.periods == (360,)
    with pytest.raises(InputError, match="'Residue', not time"):
        load(write('@ xaxis label "Residue"\n' + rows))


def test_colvars_vectors_keep_every_component(write):
    header = "# step         d                      axis                                       fa_d   E_harmonic1\n"
    rows = [
        f"{100 * row:12d}    {x}  ( {x} , {y} , {x * y} )  {-x} {x * x}\n"
        for row, (x, y) in enumerate(zip(X, Y, strict=True))
    ]
    dataset = load(write(header + "".join(rows[:30]) + header + "".join(rows[29:]), "out.colvars.traj"))
    assert dataset.features.names == ("d", "axis_1", "axis_2", "axis_3")
    assert_array_equal(dataset.features.arrays, [np.column_stack([X, X, Y, X * Y])])
    assert "not physical" in " ".join(dataset.notes)


@pytest.mark.parametrize("title", ["# created 2024-01-05", "# Jan 5", "# run 3", "# time series", "Saved 05/01/2024"])
def test_title_does_not_name_features(write, title):
    features = load(write(format_table(title, X, Y, delimiter=" "))).features
    assert (features.names, features.arrays[0].shape) == (("x0", "x1"), (60, 2))


@pytest.mark.parametrize(
    "labels", [("[open] A", "closed (B)"), ("[open]", "(closed)"), ("#1", "#2"), ("A", "#2"), ("@x", "%y")]
)
def test_labels_with_special_characters_are_preserved(write, labels):
    first, second = labels
    model = load(write(f"# a comment\n,{first},{second}\n{first},0.9,0.1\n{second},0.2,0.8\n")).model
    assert (model.labels.tolist(), model.dense.tolist()) == (list(labels), [[0.9, 0.1], [0.2, 0.8]])
    expected = [labels[state % 2] for state in RUNS[0]]
    dataset = load(write("# a comment\n" + "\n".join(expected)))
    assert [dataset.state_names[index] for index in dataset.trajectories[0]] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.25,0.75\n1\n", "Line 1 has 2 values"),
        ("90;10\n5\n", "Line 1 has 2 values"),
        ("1\n1\n#2\n1\n3\n", "Line 3 has '#2'"),
        ("#! FIELDS time x sigma_x height biasf\n1 0.5 0.1 1.2 10\n2 0.6 0.1 1.1 10\n", "hills"),
    ],
)
def test_ambiguous_or_truncated_text_is_rejected(write, text, cause):
    with pytest.raises(InputError, match=cause):
        load(write(text))


def test_absorbing_state_does_not_split_a_run_with_times(write):
    dataset = load(write(format_table("time (ps),conformation,x", np.arange(60), np.repeat(["open", "closed"], 30), X)))
    assert (dataset.state_names, list_runs(dataset)) == (("closed", "open"), [[1] * 30 + [0] * 30])
    dataset = load(write(format_table("time,bound,x", np.arange(60), 1 * (np.arange(60) >= 17), X)))
    assert (dataset.features.names, len(dataset.origins)) == (("bound", "x"), 1)


def test_run_number_that_is_used_again_begins_another_run(write):
    assert list_runs(load(write(format_table("run,state", np.arange(300) // 25 % 3, RUNS.ravel())))) == RUNS.tolist()


@pytest.mark.parametrize("name", ["ps", "ts", "index", "rep", "sim"])
def test_feature_may_have_the_name_of_a_clock_or_a_run(write, name):
    dataset = load(write(format_table(f"time (ps),{name},y", 2 * np.arange(60), X, Y)))
    assert (dataset.features.names, len(dataset.origins), str(dataset.dt)) == ((name, "y"), 1, "2ps")


def test_monotonic_feature_is_not_a_clock(write):
    assert load(write(format_table("msd,y", RNG.random(600).cumsum(), np.tile(Y, 10)))).features.names == ("msd", "y")


def test_pandas_integer_header_is_not_a_frame(write):
    assert_array_equal(load(write(format_table("0,1", X, Y))).features.arrays, [np.column_stack([X, Y])])
    wide = format_table(",".join(["", *map(str, range(100))]), range(3), *RUNS.reshape(3, 100).T)
    assert list_runs(load(write(wide))) == RUNS.reshape(3, 100).tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (format_table("x,y", X[:30], Y[:30]) + ",\n" * 5 + format_table("", X[30:], Y[30:]), "5 rows of empty cells"),
        (format_table("Residue,RMSF", np.arange(60), X), "column Residue but no times"),
        ("frame,0,1,2\n0,0,1.5,2.5\n1,1.5,0,3.5\n2,2.5,3.5,0\n", "matrix of distances"),
    ],
)
def test_rows_that_may_not_be_consecutive_frames_are_rejected(write, text, cause):
    with pytest.raises(InputError, match=cause):
        load(write(text))
