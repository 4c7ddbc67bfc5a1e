"""The Sloppiness view: which of the n² transition probabilities a result depends on."""

from msmtui.views.base.actions import Action
from msmtui.views.base.view import Subview, View
from msmtui.views.shared.noise import TOTAL_COUNTS
from msmtui.views.shared.selection import MODE, MODES
from msmtui.views.shared.sensitivity import LISTED_ENTRIES, OBSERVABLE, STIFFEST_PANEL
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from msmtui.views.sloppiness import matrix, modes, sampling

VIEW = View(
    name="sloppiness",
    position=4,
    help="The sensitivity of a mode, a timescale or an MFPT to every transition probability, and where to sample next.",
    subviews=(
        Subview("matrix", matrix.build_page),
        Subview("modes", modes.build_page),
        Subview("sampling", sampling.build_page),
    ),
    controls=(
        MODE,
        MODES,
        OBSERVABLE,
        LISTED_ENTRIES,
        SOURCE_SET,
        TARGET_SET,
        TOTAL_COUNTS,
        sampling.RUN_COUNT,
        sampling.SAMPLES_PER_RUN,
    ),
    actions=(
        Action(
            "perturb-entry",
            "enter",
            "Perturb this entry, beside a sloppy one",
            matrix.perturb_highlighted_entry,
            footer="perturb it",
            panels=(matrix.MAP_PANEL, STIFFEST_PANEL),
        ),
        Action("open-mode", "enter", "Show this mode's sensitivities", modes.open_mode, "open", panels=modes.PANELS),
        Action("write-plan", "w", "Write the runs for a job script", sampling.write_plan, "write", sampling.PANELS),
    ),
    examples=(
        "msmtui sloppiness demo:fs-peptide --mode 0",
        "msmtui sloppiness demo:fs-peptide --show modes --modes 19",
        "msmtui sloppiness demo:toy --observable mfpt --show sampling --runs 20 --json",
    ),
    demo="demo:fs-peptide",
)
