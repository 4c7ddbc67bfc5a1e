"""The Validate view: the lag scan, the Chapman-Kolmogorov test, and PCCA+ macrostates."""

from engine.models.kinetic_model import KineticModel
from msmtui.views.base.view import Subview, View
from msmtui.views.shared.macrostates import MACROSTATES
from msmtui.views.shared.selection import MODES
from msmtui.views.validate import chapman_kolmogorov, macrostates, timescales
from msmtui.workspace.intervals import is_fast_to_sample

VIEW = View(
    name="validate",
    position=7,
    help="Implied timescales against the lag, the Chapman-Kolmogorov test, and PCCA+ macrostates.",
    subviews=(
        Subview("timescales", timescales.build_page, required_model=KineticModel),
        Subview("ck", chapman_kolmogorov.build_page, is_available=lambda workspace: workspace.has_frames),
        Subview("macrostates", macrostates.build_page),
    ),
    controls=(timescales.LAGS, timescales.CURVES, MODES, MACROSTATES),
    actions=(*timescales.ACTIONS, *macrostates.ACTIONS),
    examples=(
        "msmtui validate demo:chignolin --lags 1,2,5,10,20,50",
        "msmtui validate demo:fs-peptide --show ck",
        "msmtui validate demo:toy --show macrostates --macrostates 3",
    ),
    prints_intervals=is_fast_to_sample,
)
