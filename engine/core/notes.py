"""Notes: remarks on assumptions and limitations that accompany a result. This module does not import NumPy."""

from enum import StrEnum
from typing import NoReturn, Self


class Severity(StrEnum):
    """Whether a note only informs (`INFO`), or is a reason to doubt the result (`WARNING`).

    Examples
    --------
    >>> import engine
    >>> engine.Severity("warning") is engine.Severity.WARNING
    True
    """

    INFO = "info"
    WARNING = "warning"


class Note(str):
    """An immutable message with a machine-readable code and a severity.

    A note is a `str` equal to its message: it prints, compares, hashes and serializes to JSON as that message.
    String operations on it return a plain `str`; `with_prefix` keeps the code and the severity.

    Parameters
    ----------
    code : str
        A stable snake_case identifier of the kind of note. Test this, since messages may be reworded.
    message : str
        One or more complete sentences.
    severity : Severity, default Severity.INFO

    Examples
    --------
    >>> import engine
    >>> note = engine.Note("truncated_file", "The last frame is incomplete.", engine.Severity.WARNING)
    >>> print(note.with_prefix("run.xtc: "))
    run.xtc: The last frame is incomplete.
    >>> note.code, note.severity.value
    ('truncated_file', 'warning')
    """

    __slots__ = ("_code", "_severity")
    _code: str
    _severity: Severity

    def __new__(cls, code: str, message: str, severity: Severity = Severity.INFO) -> Self:
        note = super().__new__(cls, message)
        object.__setattr__(note, "_code", code)
        object.__setattr__(note, "_severity", Severity(severity))
        return note

    @property
    def code(self) -> str:
        return self._code

    @property
    def severity(self) -> Severity:
        return self._severity

    @property
    def message(self) -> str:
        """The text, as a plain `str`."""
        return str(self)

    def with_prefix(self, prefix: str) -> Self:
        """Return a copy whose message starts with `prefix`, which includes any separator."""
        return self.with_message(prefix + self.message)

    def with_message(self, message: str) -> Self:
        """Return a note with the same code and severity, and another message."""
        return type(self)(self.code, message, self.severity)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A Note is immutable, so its attribute {name!r} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Note is immutable, so its attribute {name!r} cannot be deleted.")

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, Severity]]:
        return type(self), (self.code, self.message, self.severity)
