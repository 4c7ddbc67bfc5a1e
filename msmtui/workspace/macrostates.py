"""The macrostates of the unedited model, which several views share."""

from engine.discretization.macrostates import MacrostatePartition, compute_macrostates
from msmtui.workspace.workspace import Workspace


def get_macrostates(workspace: Workspace) -> MacrostatePartition:
    """Return as many macrostates as the settings specify, else as the spectral gap suggests.

    Raises MissingDataError if the model has too few states.
    """
    return workspace.get_cached(compute_macrostates, workspace.base, workspace.settings.macrostates)
