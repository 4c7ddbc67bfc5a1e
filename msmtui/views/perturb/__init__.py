"""The Perturb view: edits to the model, with their first-order and exact effects."""

from msmtui.views.base.actions import Action, CommandOption
from msmtui.views.base.view import Subview, View
from msmtui.views.perturb import actions, contrast, differences, edits, effect, ensemble, sweep
from msmtui.views.shared.edit_controls import ENTRY_CONTROL, EXITS_CONTROL, FREE_ENERGY_CONTROL
from msmtui.views.shared.noise import NOISE_PARAMETERS
from msmtui.views.shared.selection import MODE, MODES

VIEW = View(
    name="perturb",
    position=3,
    help="Edit an entry or a state, or add noise, and compare first-order theory with the exact result.",
    subviews=(
        Subview("effect", effect.build_page),
        Subview("differences", differences.build_page),
        Subview("ensemble", ensemble.build_page, in_report=False),
        Subview("sweep", sweep.build_page, in_report=False),
        Subview("contrast", contrast.build_page, in_report=False),
        Subview("edits", edits.build_page, in_report=False),
    ),
    controls=(
        ENTRY_CONTROL,
        EXITS_CONTROL,
        FREE_ENERGY_CONTROL,
        MODE,
        MODES,
        *NOISE_PARAMETERS,
        ensemble.REPEATS,
        sweep.SWEPT_EDIT,
    ),
    actions=(
        Action("go-to-entry", "g", "Select an entry by its two states", actions.prompt_for_entry, footer="go to"),
        Action(
            "switch-balance", "d", "Keep detailed balance, or stop", actions.toggle_detailed_balance, footer="balance"
        ),
    ),
    options=(
        CommandOption(
            "--set", "Set the probability from state I to J.", actions.set_entry, ("I", "J", "P"), repeatable=True
        ),
        CommandOption(
            "--exits", "Multiply the exits of a state.", actions.scale_exits, ("STATE", "FACTOR"), repeatable=True
        ),
        CommandOption(
            "--free-energy", "Raise a state by KT.", actions.shift_free_energy, ("STATE", "KT"), repeatable=True
        ),
        CommandOption("--entry", "Select the entry to sweep or to contrast.", actions.select_entry, ("I", "J")),
        CommandOption(
            "--noise", "Add one draw of noise, or with --repeats average over many.", actions.apply_noise_option
        ),
    ),
    examples=(
        "msmtui perturb demo:toy --set 5 6 0.1",
        "msmtui perturb demo:fs-peptide --noise --repeats 1000 --json",
        "msmtui perturb demo:toy --show sweep --sweep free-energy --entry 5 6",
    ),
    demo="demo:fs-peptide",
)
