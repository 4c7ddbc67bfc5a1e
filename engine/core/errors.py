"""Exceptions whose messages are shown to the user. This module does not import NumPy."""


class InputError(ValueError):
    """A file or an argument is invalid.

    The message names the file, the parameter (in backticks) and the offending value, in one or two sentences.

    Examples
    --------
    >>> import engine
    >>> try:
    ...     engine.Duration.from_string("fast")
    ... except engine.InputError as error:
    ...     print(error)
    'fast' is not a time. Give a positive number and a unit (fs, ps, ns, us, ms, s), as in 0.2ns.
    """


class MissingDataError(InputError):
    """The input is valid, but lacks data that the analysis requires, such as trajectories or features.

    The message names the missing data.

    Examples
    --------
    >>> import engine
    >>> issubclass(engine.MissingDataError, engine.InputError)
    True
    """


def create_missing_extra_error(purpose: str, package: str, extra: str) -> InputError:
    """Return the error for an optional dependency that is not installed. `extra` is its group in pyproject.toml."""
    return InputError(f'{purpose} needs {package}. Install it with pip install ".[{extra}]" in the clone of msmtui.')
