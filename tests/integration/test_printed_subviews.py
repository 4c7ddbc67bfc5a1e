"""Every subview prints its panels, and the numbers in its text agree with its JSON."""

import re

import numpy as np
import pytest

from msmtui.views import load_all_views
from tests.support.driver import Driver, run_command, run_json

CHIGNOLIN = ("demo:chignolin", "--stride", 25, "--lag", 1, "--samples", 0)
EXTRA_OPTIONS = {
    "perturb ensemble": ("--repeats", 5),
    "perturb edits": ("--set", "unfolded", "native", 0.2),
    "passage ensemble": ("--steps", 100),
    "landscape clusters": ("--clusters", 6),
}
# For each subview: its panel titles, and a text that it prints. In the text, {a.0} is the number at that path in the
# JSON, {a.0%} is that number as a percentage, and {a#} is the length of a list.
EXPECTED_OUTPUT = {
    "info overview": (
        ["Free energies", "Eigenvalues", "Mode 1: what moves", "Passage, intermediate → native"],
        "The slowest process takes {timescales.0} ps",
    ),
    "info states": (["States", "About this model"], "native {stationary.0%}"),
    "info play": (
        ["A walker", "Where it has been", "A population relaxes", "Learned from the walk"],
        "Press Space",
    ),
    "info growth": (["Timescales", "Populations"], "Not settled at {frames} frames"),
    "spectrum modes": (
        ["Modes", "Mode 1: what moves", "Timescales", "Mode 1: how far along"],
        "The slowest process takes {timescales.0} ps",
    ),
    "spectrum relaxation": (["Mode by mode", "From state unfolded, after 1,500 ps"], "starts in state unfolded"),
    "perturb effect": (["Transitions", "Timescales", "Mode 1", "Eigenvalues"], "{eigenvalues.exact.1}"),
    "perturb differences": (
        ["Difference map", "Size of the change", "Change in mode 1, λ = 0.842"],
        "would move π by {sizes.0} and mode 1 by {sizes.1}",
    ),
    "perturb ensemble": (
        ["Eigenvalue shift", "Timescale change", "5 draws of N(5, 3²) counts on 1 entry"],
        "Over {repeats} draws of noise, eigenvalue 1 shifts by {all_modes.mean_shift.1} ± {eigenvalue_spread.1}",
    ),
    "perturb sweep": (
        ["Timescale 1", "Change in the vectors", "Slowest timescales"],
        "from {values.0} to {values.-1}, timescale 1 goes from {timescales.exact.0.0} to {timescales.exact.-1.0} ps",
    ),
    "perturb contrast": (
        ["Change in mode 1", "Timescales", "The same edit, 0.01, in two places"],
        "moves mode 1 by {cases.0.vector_change};",
    ),
    "perturb edits": (["Edits", "Noise", "Timescales"], "{edits#} edit; the latest is p(unfolded→native) = 0.2"),
    "sloppiness matrix": (
        ["Mode 1", "Spectrum: 2.5 decades", "Stiffest", "Verdict: robust"],
        "⟨δ⟩ = {expected_deviation}, under 0.01. Sensitivities span {decades} decades",
    ),
    "sloppiness modes": (["Sensitivity spectra", "Expected deviation", "Verdicts"], "to {decades.1} decades"),
    "sloppiness sampling": (
        ["Sample next", "Error of timescale 1", "Where the error comes from"],
        "from {error.now%}% to {error.advised%}%; spread evenly, to {error.even%}%",
    ),
    "passage times": (
        ["intermediate → native", "Mean passage time", "Pick A and B", "Evidence"],
        "it takes {mfpt.markov_entry} ps, the trajectories {mfpt.observed} ps",
    ),
    "passage pathways": (
        ["Net flux, intermediate → native", "Top pathways", "Committors"],
        "{pathways.0.share%}% of passages go intermediate → unfolded → native. The rate is {rate} per ps",
    ),
    "passage pairs": (
        ["MFPT (ps): model, on entering", "native → misfolded", "Mean passage time"],
        "native → misfolded ({mfpt_matrix.0.1} ps), and the fastest misfolded → unfolded ({mfpt_matrix.1.3} ps)",
    ),
    "passage convergence": (
        ["By length, on entering A", "By lag, on entering A", "By length, anywhere in A", "By lag, anywhere in A"],
        "changes 8.7-fold",
    ),
    "passage ensemble": (["Ensemble", "Walkers by state", "Weight by state"], "The exact time is {exact} ps"),
    "landscape surface": (
        ["Free energy", "What DC1 follows", "DC1 over time"],
        "Diffusion map of {frames} frames at ε = {epsilon}",
    ),
    "landscape coordinates": (["DC1 over time", "Eigenvalues", "DC2 over time"], "{eigenvalues.1}"),
    "landscape correlations": (
        ["With features", "Versus RMA", "Among features"],
        "DC1 follows N3_O8 (r = +{correlations.r.0.1})",
    ),
    "landscape events": (
        ["Rare events", "Short-time DC1", "Swing of each window", "Short-time DC2"],
        "{events#} rare events in {swings#} windows of {window} ps",
    ),
    "landscape clusters": (
        ["Number of coordinates", "Recipe"],
        "into {clusters} states by k-means in {dims} tICA coordinates",
    ),
    "landscape modes": (["Slow modes", "Along mode 1", "States"], "over {labels#} states"),
    "validate timescales": (
        ["Implied timescales", "Choosing a lag", "Lags"],
        "The suggested lag is {suggested_lag} ps",
    ),
    "validate ck": (["Staying in a macrostate", "Leaving M1", "Verdicts"], "The model fails at a lag of {times.0} ps"),
    "validate macrostates": (
        ["Macrostates", "Gap in the timescales", "Memberships", "Coarse model"],
        "these {suggested} macrostates. M1 has {sets.0#} states and {populations.0%}% of the population",
    ),
    "states network": (
        ["Network", "Passage times", "Macrostates"],
        "M1 holds {populations.0%}%. It is reached from M2 native in {mfpts.1.0} ps; the way back takes {mfpts.0.1} ps",
    ),
    "states frames": (
        ["Frames", "States", "When they occur"],
        "unfolded {frames.0.frame} demo:chignolin {frames.0.time}",
    ),
    "states observables": (
        ["At equilibrium", "By state", "By macrostate"],
        "phi_Tyr2 is {observables.0.mean}, with a spread of {observables.0.spread}",
    ),
    "states crossings": (
        ["Crossings", "Mode 1 by file", "Mode 1 in time"],
        "crossed {crossings.0.up} times one way and {crossings.0.down} times back",
    ),
    "compare differences": (
        ["Timescales", "Free-energy change", "Rates and timescales", "Populations"],
        "{timescales.first.0} {timescales.second.0}",
    ),
    "compare modes": (["Mode overlaps", "What changes mode 1", "Shape of the mode"], "(overlap {mode_overlaps.0.0})"),
    "compare notes": (["Notes on first.txt", "Notes on second.txt"], "The first model has {first_notes#} note"),
}
PANEL_TITLE = re.compile(r"╭─? ?([^─╮]+?) ?─")
PLACEHOLDER = re.compile(r"\{([\w.-]+)([%#]?)\}")
NUMBER = r"(?<![\d.,])(-?\d[\d,]*(?:\.\d+)?)"


def get_json_number(results, path, suffix):
    value = results
    for key in path.split("."):
        value = value[int(key)] if isinstance(value, list) else value[key]
    return len(value) if suffix == "#" else value * (100 if suffix == "%" else 1)


def is_rounded_value(text, value):
    """Return whether `text` is `value` to its printed decimals, with at least two digits' accuracy."""
    tolerance = 0.5001 * 10.0 ** -len(text.partition(".")[2])
    return abs(float(text.replace(",", "")) - value) <= min(tolerance, 0.05 * abs(value))


def write_compared_counts(directory):
    np.savetxt(directory / "first.txt", [[900, 40, 2], [40, 500, 9], [2, 9, 300]])
    np.savetxt(directory / "second.txt", [[900, 10, 8], [10, 300, 30], [8, 30, 700]])
    return directory / "first.txt", directory / "second.txt", "--samples", 0


def test_every_subview_has_expected_output():
    names = {f"{view.name} {subview.name}" for view in load_all_views() for subview in view.subviews}
    assert names == set(EXPECTED_OUTPUT)


@pytest.mark.parametrize("name", EXPECTED_OUTPUT)
def test_subview_prints_its_panel_titles_and_the_numbers_in_its_json(name, tmp_path):
    (view, subview), (expected_titles, template) = name.split(), EXPECTED_OUTPUT[name]
    inputs = write_compared_counts(tmp_path) if view == "compare" else CHIGNOLIN
    arguments = view, *inputs, "--show", subview, *EXTRA_OPTIONS.get(name, ())
    printed, results = run_command(*arguments, "--glyphs", "braille"), run_json(*arguments)
    assert printed.status == 0, printed.stderr
    assert PANEL_TITLE.findall(printed.stdout) == expected_titles

    expected_numbers = [get_json_number(results, *placeholder) for placeholder in PLACEHOLDER.findall(template)]
    pattern = NUMBER.join(map(re.escape, PLACEHOLDER.split(template)[::3]))
    matches = re.finditer(f"(?={pattern})", " ".join(printed.stdout.split()))
    assert any(all(map(is_rounded_value, match.groups(), expected_numbers, strict=True)) for match in matches), (
        printed.stdout
    )


# These subviews show their numbers only as charts.


def get_plotted_series(view, subview, panel_index):
    return Driver(*CHIGNOLIN).show_view(view, subview).page.panels[panel_index].chart.series


def test_play_plots_the_visits_in_its_json():
    visits = run_json("info", *CHIGNOLIN, "--show", "play")["visits"]
    walker = next(series for series in get_plotted_series("info", "play", 1) if series.label == "walker")
    np.testing.assert_allclose(walker.y, np.multiply(visits, 100))


def test_relaxation_curve_decays_with_the_timescale_in_its_json():
    timescale = run_json("spectrum", *CHIGNOLIN, "--show", "relaxation")["timescales"][0]
    curve = next(series for series in get_plotted_series("spectrum", "relaxation", 0) if series.label == "mode 1")
    np.testing.assert_allclose(curve.y / curve.y[0], np.exp(-(curve.x - curve.x[0]) / timescale))


def test_convergence_plots_the_passage_times_in_its_json():
    expected = run_json("passage", *CHIGNOLIN, "--show", "convergence")["against_lag"]
    curve = next(series for series in get_plotted_series("passage", "convergence", 1) if series.label == "model")
    np.testing.assert_allclose([curve.x, curve.y], [expected["lags"], expected["mfpt"]["markov_entry"]])
