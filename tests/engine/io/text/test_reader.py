import gzip
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.core.notes import Severity

TRANSITIONS = [[0.9, 0.075, 0.025], [0.15, 0.8, 0.05], [0.01, 0.04, 0.95]]
CSV = "0.9,0.075,0.025\n0.15,0.8,0.05\n0.01,0.04,0.95\n"
SPACED = CSV.replace(",", " ")


def format_labeled_matrix(header, labels, delimiter=","):
    rows = [delimiter.join([*label, *map(str, row)]) for label, row in zip(labels, TRANSITIONS, strict=True)]
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        SPACED,
        CSV.rstrip(),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        CSV.replace(",", ";").replace(".", ","),
        SPACED.replace(".", ","),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "Wild type at 300 K\n\n" + CSV,
        "# a comment\n% another\n" + SPACED.replace("\n", " # row\n"),
        CSV.replace("\n", ",\n,,,\n"),
        "".join(f",{line}\n" for line in CSV.split()),
        '"0,9","0,075","0,025"\n"0,15","0,8","0,05"\n"0,01","0,04","0,95"\n',
        "90%,7.5%,2.5%\n15%,80%,5%\n1%,4%,95%\n",
        "9/10 3/40 1/40\n1.5D-1 8E-1 .05\n+0.01 0.04 0.95\n",
        str(np.array(TRANSITIONS)),
        format_labeled_matrix(",0,1,2", ["0", "1", "2"]),
        format_labeled_matrix("  0 1 2", ["0", "1", "2"], " "),
        "0,1,2\n" + CSV,
    ],
)
def test_matrix_format_variants(write, text):
    model = load(write(text)).model
    assert_allclose(model.dense, TRANSITIONS, rtol=1e-14)
    assert model.labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        format_labeled_matrix("state,A,B,C", "ABC"),
        format_labeled_matrix(",A,B,C", "ABC"),
        format_labeled_matrix('"A" "B" "C"', "ABC", " "),
        format_labeled_matrix("from,to A,to B,to C", "ABC"),
        format_labeled_matrix("", "ABC"),
        "Title\nA,B,C\n" + CSV,
        ",C,A,B\nA,0.025,0.9,0.075\nB,0.05,0.15,0.8\nC,0.95,0.01,0.04\n",
        "A,B,C,state,remark\n0.9,0.075,0.025,A,ok\n0.15,0.8,0.05,B,ok\n0.01,0.04,0.95,C,ok\n",
        ",A,B,C,Total\nA,0.9,0.075,0.025,1\nB,0.15,0.8,0.05,1\nC,0.01,0.04,0.95,1\nTotal,1.06,0.915,1.025,3\n",
    ],
)
def test_matrix_with_state_names(write, text):
    model = load(write(text)).model
    assert model.labels.tolist() == ["A", "B", "C"]
    assert_allclose(model.dense, TRANSITIONS)


def test_integer_names_stay_integers_in_ascending_order(write):
    model = load(write("from,12,3\n12,0.9,0.1\n3,0.2,0.8\n")).model
    assert model.labels.tolist() == [3, 12]
    assert_allclose(model.dense, [[0.8, 0.2], [0.1, 0.9]])


def test_edge_list_with_header(write):
    counts = load(write("from,to,count\n7,7,5\n7,3,1\n3,7,2\n3,7,1\n")).counts
    assert (counts.labels.tolist(), counts.matrix.toarray().tolist()) == ([3, 7], [[0, 3], [1, 5]])
    model = load(write("source target p\nB B 0.8\nB A 0.2\nA A 0.9\nA B 0.1\n")).model
    assert (model.labels.tolist(), model.dense.tolist()) == (["A", "B"], [[0.9, 0.1], [0.2, 0.8]])


def test_gzip_and_upper_case(write):
    assert_allclose(load(write(gzip.compress(CSV.encode()), "T.CSV.GZ")).model.dense, TRANSITIONS)
    with pytest.raises(InputError, match="truncated"):
        load(write(gzip.compress(CSV.encode())[:-9], "t.csv.gz"))


def test_thousands_separators_must_be_unambiguous(write):
    for text in ('"12,000",31\n28,"1,170"\n', "12.000;31,0\n28;1.170\n", "12 000;31\n28;1'170\n"):
        assert load(write(text)).counts.matrix.tolist() == [[12000, 31], [28, 1170]]
    with pytest.raises(InputError, match=r"Line 2 has 1,170, which could be 1170 or 1\.170"):
        load(write("120;31\n28;1,170\n"))


@pytest.mark.parametrize(
    "text",
    [
        "1\n1\n2\n-1\n2\n",
        "1 1 2 -1 2",
        "# made by hand\nstate\n1\n1\n\n2\n-1\n# halfway\n2",
        "1.0e+00\n1.0e+00\n2.0e+00\n-1.0e+00\n2.0e+00\n",
        "frame,cluster\n0,1\n1,1\n2,2\n3,-1\n4,2\n",
        ",0\n0,1\n1,1\n2,2\n3,-1\n4,2\n",
        "0 1\n1 1\n2 2\n3 -1\n4 2\n",
        "#Frame   C1\n 1 1\n 2 1\n 3 2\n 4 -1\n 5 2\n",
    ],
)
def test_trajectory_format_variants(write, text):
    dataset = load(write(text, "traj"))
    assert [labels.tolist() for labels in dataset.trajectories] == [[1, 1, 2, -1, 2]]
    assert dataset.features is None


@pytest.mark.parametrize(
    "text",
    ["open\nhalf open\nopen\nshut\n", "State\nopen\nhalf open\nopen\nshut\n", 'open,"half open",open,shut\n'],
)
def test_trajectory_of_names(write, text):
    dataset = load(write(text))
    assert [dataset.state_names[index] for index in dataset.trajectories[0]] == ["open", "half open", "open", "shut"]


def test_table_with_times_runs_states_and_features(write):
    rows = [f"{run},{0.5 * step},{'AB'[step % 2]},{step * 40 - 60},{run}.5" for run in (1, 2) for step in range(4)]
    dataset = load(write("\n".join(["run,Time (ns),state,phi2,rg", *rows])))
    assert [labels.tolist() for labels in dataset.trajectories] == [[0, 1, 0, 1]] * 2
    assert (dataset.features.names, dataset.features.periods, str(dataset.dt)) == (("phi2", "rg"), (360, 0), "0.5ns")
    assert dataset.features.arrays[1][:, 1].tolist() == [2.5] * 4
    assert [origin.first for origin in dataset.origins] == [0, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# only a comment\n\n", "empty"),
        ("Nothing but prose\nis written here.\n", "neither numbers nor state names"),
        (CSV[:-7], "Line 3 has 2 values, but the other lines have 3.*truncated"),
        (CSV[: CSV.rindex("0.01")], "not square"),
        ("A,B,C\n" + CSV[: CSV.rindex("0.01")], "not square"),
        (format_labeled_matrix(",A,B,C", "ABC").replace("C,0.01", "D,0.01"), "D has a row, but no column"),
        (CSV.replace("0.9,", "nan,"), "Line 1 has a missing value or NaN .* column 1"),
        (CSV.replace("0.8", ""), "Line 2 has a missing value .* column 2"),
        (CSV.replace("0.15", "#N/A"), "Line 2 has a missing value"),
        (CSV.replace("0.9,", "O.9,"), "Line 1 has 'O.9' in column 1"),
        (f"{2**60}\n{2**60 + 1}\n0\n", "not exact"),
        ("# labels\n0\n1\nx\n1\n0\n", "Line 4 has 'x', which is not a number"),
        ("frame,state\nabout 0,A\n1,A\n2,B\n3,A\n", "Line 2 has 'about 0'"),
    ],
)
def test_invalid_text_reports_the_line_and_the_cause(write, text, cause):
    with pytest.raises(InputError, match=rf"input\.txt: .*{cause}"):
        load(write(text))


def test_multi_block_file_keeps_values_and_line_numbers(write):
    labels = np.random.default_rng(0).integers(-1, 900, 700_000)
    lines = list(map(str, labels.tolist()))
    assert_array_equal(load(write("# header\n" + "\n".join(lines))).trajectories[0], labels)
    lines[654_320] = "12x"
    with pytest.raises(InputError, match="Line 654321 has '12x'"):
        load(write("\n".join(lines)))


def format_colvar(fields, *rows):
    return f"#! FIELDS {fields}\n" + "".join(" " + " ".join(f"{value:.6f}" for value in row) + "\n" for row in rows)


def test_restart_replaces_overlapping_frames(write):
    text = format_colvar("time s", *enumerate([0, 0, 0, 1, 1])) + format_colvar(
        "time s", *enumerate([0, 0, 0, 1], start=2)
    )
    dataset = load(write(text, "COLVAR"))
    assert [labels.tolist() for labels in dataset.trajectories] == [[0, 0, 0, 0, 0, 1]]
    assert "left out 3 of 9 frames" in " ".join(dataset.notes)


def test_time_gaps_and_resets_split_trajectories(write):
    times = [0, 2, 4, 6, 20, 22, 24, 0, 2, 4]
    dataset = load(write(format_colvar("time x", *((time, time + 0.5) for time in times))))
    assert [len(array) for array in dataset.features.arrays] == [4, 3, 3]


@pytest.mark.parametrize("truncated_line", [" 2.000000 0.3", " 2.000000 0.300000 1.0", " 2.0\n"])
def test_colvar_with_bias_changing_columns_and_truncated_lines(write, truncated_line):
    first = format_colvar("time phi d", (0, 0.1, 1), (1, 0.2, 1)).replace(
        "\n", "\n#! SET min_phi -pi\n#! SET max_phi pi\n", 1
    )
    dataset = load(
        write(first + truncated_line + format_colvar("time metad.bias phi", (2, 9, 0.4), (3, 9, 0.5)) + " 4.0000")
    )
    assert dataset.features.arrays[0].tolist() == [[0.1], [0.2], [0.4], [0.5]]
    assert (dataset.features.names, dataset.features.periods) == (("phi",), (2 * math.pi,))
    assert all(word in " ".join(dataset.notes) for word in ("not physical", "left out: d", "cut off"))
    warning_codes = {note.code for note in dataset.notes if note.severity is Severity.WARNING}
    assert {"biased_run", "truncated_file"} <= warning_codes


def test_xvg_with_two_sets(write):
    head = '# gmx\n@ xaxis label "Time (ns)"\n@ s0 legend "Rg\\sX\\N"\n@ s1 legend "RMSD"\n'
    dataset = load(write(head + "0 1.5\n0.1 1.6\n0.2 1.7\n&\n0 2.5\n0.1 2.6\n0.2 2.7\n&\n", "x.xvg"))
    assert dataset.features.arrays[0].tolist() == [[1.5, 2.5], [1.6, 2.6], [1.7, 2.7]]
    assert (dataset.features.names, str(dataset.dt)) == (("RgX", "RMSD"), "0.1ns")


@pytest.mark.parametrize("chain_count", [1, 3])
def test_gmx_rama_is_reshaped_to_one_row_per_frame(write, chain_count):
    rng = np.random.default_rng(1)
    angles = (
        rng.uniform(-150, 150, (chain_count * 2, 2)) + rng.normal(0, 1, (40, chain_count * 2, 2)).cumsum(0)
    ).round(2)
    lines = [f"{phi}  {psi}  {['ALA-2', 'GLY-3'][row % 2]}\n" for row, (phi, psi) in enumerate(angles.reshape(-1, 2))]
    features = load(write('@ xaxis label "Phi"\n' + "".join(lines), "rama.xvg")).features
    assert_array_equal(features.arrays[0], angles.reshape(40, -1))
    assert features.names[:3] == ("phi_ALA-2", "psi_ALA-2", "phi_GLY-3") and set(features.periods) == {360}
