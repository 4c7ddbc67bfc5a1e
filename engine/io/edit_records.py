"""Decoding and validation of the edit records in a model file."""

import math
from typing import get_args

import msgspec

from engine.core.errors import InputError
from engine.perturbation.edit import Edit
from engine.perturbation.matrix_edits import ScaleExits, SetEntry, ShiftFreeEnergy
from engine.perturbation.noise import AddNoise
from engine.toys.edits import RaiseBarrier, RaiseWell, SetTemperature, WidenWell

SavedEdit = AddNoise | ScaleExits | SetEntry | ShiftFreeEnergy | RaiseBarrier | RaiseWell | SetTemperature | WidenWell


def decode_edit(record: object) -> Edit:
    """Return the edit whose `to_record()` is `record`, or raise InputError."""
    try:
        edit: Edit = msgspec.convert(record, SavedEdit)
        for key, value in edit.to_record().items():
            if isinstance(value, float) and not math.isfinite(value):
                raise msgspec.ValidationError(f"Expected a finite number - at $.{key}")
    except (msgspec.ValidationError, OverflowError) as error:
        reason = str(error).replace("`", "'")  # in our messages, backticks mark a parameter of the engine
        kinds = ", ".join(edit_type.__struct_config__.tag for edit_type in get_args(SavedEdit))
        raise InputError(f"{record!r:.200} is not an edit: {reason}. The kinds are {kinds}.") from None
    return edit
