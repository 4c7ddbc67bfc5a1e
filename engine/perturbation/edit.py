"""The base classes of edits, and `apply_edit`.

An edit is an immutable record that names states by label, so it can be saved and replayed on a model at another lag.
"""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, get_type_hints, overload

import msgspec
import numpy as np

from engine.core.arguments import is_integer_valued
from engine.core.errors import InputError
from engine.core.labels import Label
from engine.models.markov_model import MarkovModel, as_model
from engine.models.toy import Toy

# An edit converts a NumPy integer to int when it is created. msgspec cannot decode a union that includes one.
if TYPE_CHECKING:
    type IntegerField = int | np.integer[Any]
    type LabelField = Label | np.integer[Any]
else:
    IntegerField, LabelField = int, Label


class _AbstractStructMeta(msgspec.StructMeta, ABCMeta):
    pass


class Edit(msgspec.Struct, metaclass=_AbstractStructMeta, frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """A change to a model or to a toy's potential.

    The `tag` of a subclass and the encoded names of its fields are part of the model file format and never change.
    """

    def __post_init__(self) -> None:
        """Check the type of each field, and replace NumPy scalars by Python's. Ranges are checked on application."""
        for name, field_type in _get_field_types(type(self)).items():
            if type(value := getattr(self, name)) is not field_type:
                msgspec.structs.force_setattr(self, name, _convert_field(self, name, value, field_type))

    @abstractmethod
    def format_description(self) -> str:
        """Return a short description, such as "barrier 5|6 +1.5 kT"."""

    def merge_with(self, later: Edit) -> Edit | None:
        """Return one edit equivalent to this one followed by `later`, or None if they change different parameters."""
        return None

    def to_record(self) -> dict[str, Any]:
        """Return the JSON object that stores this edit. `engine.io.edit_records.decode_edit` is the inverse."""
        record: dict[str, Any] = msgspec.to_builtins(self)
        return record


class ModelEdit(Edit, frozen=True):
    """A change to a transition matrix."""

    @abstractmethod
    def validate_parameters(self) -> None:
        """Raise InputError if a parameter is outside the range that is valid for any model."""

    @abstractmethod
    def apply_to_model(self, model: MarkovModel, base: MarkovModel) -> MarkovModel:
        """Return `model` with this edit applied, or raise InputError. `base` is the model before any edit."""


class ToyEdit(Edit, frozen=True):
    """A change to a toy's potential."""

    @abstractmethod
    def apply_to_toy(self, toy: Toy) -> Toy:
        """Return a toy with the same states and the edited potential, or raise InputError."""


@overload
def apply_edit(model: MarkovModel, edit: ModelEdit | Sequence[ModelEdit]) -> MarkovModel: ...
@overload
def apply_edit(model: Toy, edit: ToyEdit | Sequence[ToyEdit]) -> Toy: ...
def apply_edit(model: MarkovModel | Toy, edit: Edit | Sequence[Edit]) -> MarkovModel | Toy:
    """Return an edited copy of a model or of a toy.

    Parameters
    ----------
    model : MarkovModel or Toy
        Left unchanged. A transition matrix, or a dataset that has a model, is accepted as a model.
    edit : edit, or sequence of edits
        For a model: `SetEntry`, `ScaleExits`, `ShiftFreeEnergy` or `AddNoise`. For a toy: `RaiseBarrier`, `RaiseWell`,
        `WidenWell` or `SetTemperature`. A sequence is applied in order, as the command applies its edits: each
        `AddNoise` takes its row counts from `model`, not from the result of the previous edit.

    Returns
    -------
    MarkovModel or Toy
        With the same labels and lag.

    Raises
    ------
    InputError
        If an edit names an unknown state, needs a negative probability, or would disconnect the model.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], labels=["open", "closed"])
    >>> engine.apply_edit(model, engine.SetEntry("open", "closed", 0.5)).dense.tolist()
    [[0.5, 0.5], [0.2, 0.8]]
    """
    if isinstance(model, Toy):
        for toy_edit in _list_edits(edit, ToyEdit, "a Toy"):  # type: ignore[type-abstract]
            model = toy_edit.apply_to_toy(model)
        return model
    edited = base = as_model(model)
    for model_edit in _list_edits(edit, ModelEdit, "a MarkovModel"):  # type: ignore[type-abstract]
        edited = model_edit.apply_to_model(edited, base)
    return edited


def require_detailed_balance(model: MarkovModel) -> None:
    if not model.reversible:
        raise InputError("The model is not reversible, so it has no detailed balance to keep.")


@cache
def _get_field_types(edit_type: type[Edit]) -> dict[str, Any]:
    hints = get_type_hints(edit_type)
    return {name: hints[name] for name in edit_type.__struct_fields__}


def _convert_field(edit: Edit, name: str, value: Any, field_type: Any) -> Any:
    """Return `value` as a built-in scalar of `field_type`: bool, int, float, `float | None` or a label."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if field_type is bool:
        if isinstance(value, int):
            return bool(value)
        expected = "True or False"
    elif field_type in (float, float | None):
        if isinstance(value, int) or (value is None and field_type is not float):
            return value
        if isinstance(value, Real):
            return float(value)
        expected = "a real number"
    else:
        if is_integer_valued(value):
            return int(value)
        if isinstance(value, str) and field_type is not int:
            return value
        expected = "an integer" if field_type is int else "one state label, an integer or a string"
    raise InputError(f"`{name}` of {type(edit).__name__} must be {expected}, not {value!r:.80}.")


def _list_edits[T: Edit](argument: object, edit_type: type[T], target_description: str) -> list[T]:
    edits: list[Any] = (
        list(argument) if isinstance(argument, Sequence) and not isinstance(argument, str) else [argument]
    )
    for edit in edits:
        if not isinstance(edit, edit_type):
            raise InputError(f"An edit to {target_description} must be a {edit_type.__name__}, not {edit!r}.")
    return edits
