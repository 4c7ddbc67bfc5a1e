"""The declaration of a view: its subviews, controls, actions and command-line options."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from engine.models.kinetic_model import TransitionMatrixModel
from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import TextBlock
from msmtui.views.base.actions import Action, CommandOption, Control
from msmtui.views.base.parameters import Parameter
from msmtui.views.base.state import ViewState
from msmtui.workspace.cli_flags import translate_parameters
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True)
class Subview:
    """One page of a view.

    `build_page` runs after every key, so it gets each result through `workspace.get_cached` or `workspace.get_stream`.
    It raises MissingDataError if the input lacks the data that it needs.
    """

    name: str  # one lower-case word, as `--show` takes it
    build_page: Callable[[Workspace, ViewState], Page]
    is_available: Callable[[Workspace], bool] = lambda _: True  # must not compute
    in_report: bool = True
    is_animated: bool = False  # Space starts incrementing ANIMATION_TICK
    required_model: type = TransitionMatrixModel  # the class or protocol that the estimator's model must satisfy

    def compute_page(self, workspace: Workspace, state: ViewState) -> Page:
        """Return the page as every output presents it, with the engine's parameter names translated into flags."""
        # Without a chosen estimator the model is a MarkovModel. Checking it must not trigger a clustering either.
        if workspace.settings.estimator and workspace.has_states:
            workspace.require_model(self.required_model)
        page = self.build_page(workspace, state)
        return replace(
            page,
            panels=[_translate_text_panel(panel) for panel in page.panels],
            summary=translate_parameters(page.summary),
            details=[translate_parameters(line) for line in page.details],
        )


@dataclass(frozen=True)
class View:
    """A module or package of `msmtui.views` that defines one as VIEW gets a tab and a command."""

    name: str
    position: int  # among the tabs, from 1
    help: str  # one sentence
    subviews: Sequence[Subview]  # the first available one is the default
    controls: Sequence[Control | Parameter[Any]] = ()
    actions: Sequence[Action] = ()
    options: Sequence[CommandOption] = ()
    examples: Sequence[str] = ()  # command lines, for --help
    demo: str = "demo:chignolin"  # suggested when the input lacks the required data
    is_available: Callable[[Workspace], bool] = lambda _: True  # whether it has a tab; must not compute
    takes_two_inputs: bool = False  # its command opens the second input as `workspace.other`
    # Whether the command computes intervals without --samples. Unlike the explorer, it has to wait for them.
    prints_intervals: Callable[[Workspace], bool] = lambda _: False
    on_restore: Callable[[ViewState], ViewState] = lambda state: state  # adjusts a state read from a model file

    @property
    def key(self) -> str:
        """The tab's key: 1 to 9, then 0. Later tabs have none, and are reached by a click or the palette."""
        return str(self.position % 10) if self.position <= 10 else ""

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def parameters(self) -> list[Parameter[Any]]:
        return [control for control in self.controls if isinstance(control, Parameter)]

    def list_subviews(self, workspace: Workspace) -> list[Subview]:
        """Return the available subviews. If there are none, return the first, whose page then explains why."""
        return [subview for subview in self.subviews if subview.is_available(workspace)] or [self.subviews[0]]

    def get_active_subview(self, workspace: Workspace, state: ViewState) -> Subview:
        subviews, name = self.list_subviews(workspace), state.get_subview(self.name)
        return next((subview for subview in subviews if subview.name == name), subviews[0])


def _translate_text_panel(panel: Panel) -> Panel:
    """Views put the messages of the errors that they catch into text panels."""
    if not isinstance(panel.chart, TextBlock):
        return panel
    paragraphs = [translate_parameters(paragraph) for paragraph in panel.chart.paragraphs]
    return replace(panel, chart=replace(panel.chart, paragraphs=paragraphs))
