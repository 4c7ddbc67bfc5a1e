"""Markov state models of molecular dynamics. Times are in frames, and states go by label.

`__init__.pyi` lists the public names. Each is imported on first use, so that a command loads only what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
