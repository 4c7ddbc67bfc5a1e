"""One module or package for each view. Views are discovered by listing this package, so they need no registration."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from msmtui.views.base.view import View

_SUPPORT_PACKAGES = ("base", "shared")


def list_view_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name not in _SUPPORT_PACKAGES]


def load_view(name: str) -> View:
    view: View = import_module(f"{__name__}.{name}").VIEW
    return view


@cache
def load_all_views() -> list[View]:
    return sorted(map(load_view, list_view_names()), key=lambda view: view.position)
