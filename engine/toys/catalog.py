"""The built-in toys, and the decoder of saved ones."""

from collections.abc import Callable, Mapping
from dataclasses import fields

import msgspec

from engine.core.errors import InputError
from engine.models.toy import Toy
from engine.toys.potentials import LineToy, PlaneToy


def build_nine_well_toy() -> LineToy:
    """Return the potential of Weber and Pande's Fig. 1.

    They give no formula, so these energies are fitted to their eigenvalues: 0.988, 0.875 and 0.385 (modes 1, 2 and 6).
    """
    return LineToy(
        name="nine-well toy",
        wells=(0.37, 0.0, 1.75, 2.21, 2.52, 1.64, 0.9, 0.93, 1.33),
        barriers=(5.63, 2.55, 2.98, 3.56, 4.07, 2.56, 2.15, 2.43),
        widths=(1.0,) * 9,
        diffusion=2.0,
        source=(7, 8, 9),
        target=(2,),
    )


def build_double_well_toy() -> LineToy:
    return LineToy(
        name="double well",
        wells=(0.0, 1.0),
        barriers=(5.0,),
        widths=(1.0, 1.0),
        diffusion=0.1,
        source=(2,),
        target=(1,),
    )


def build_two_path_toy() -> PlaneToy:
    """Return two basins joined by a path on each side of a central maximum. The upper path has the lower barrier."""
    return PlaneToy(
        name="two-path toy",
        columns=11,
        rows=7,
        bumps=((2, 4, 1.6, -5.0), (10, 4, 1.6, -6.0), (6, 3.8, 1.3, 6.0), (6, 6.7, 1.4, -2.0), (6, 1.3, 1.4, -2.0)),
        diffusion=1.0,
        source=(35,),
        target=(43,),
    )


def build_driven_cycle_toy() -> LineToy:
    """Return a ring with a nonconservative force, which breaks detailed balance and gives complex eigenvalues."""
    return LineToy(
        name="driven cycle",
        wells=(0.0, 0.4, 0.1, 0.6, 0.2, 0.5),
        barriers=(4.0, 4.2, 3.8, 4.4, 4.0, 4.1),
        widths=(1.0,) * 6,
        diffusion=0.3,
        drive=6.0,
        source=(1,),
        target=(4,),
    )


TOY_FACTORIES: dict[str, Callable[[], Toy]] = {
    "toy": build_nine_well_toy,
    "double-well": build_double_well_toy,
    "two-paths": build_two_path_toy,
    "cycle": build_driven_cycle_toy,
}


def decode_toy(record: Mapping[str, object]) -> Toy:
    """Return the toy whose `to_record()` is `record`, or raise InputError unless it is valid and defines a model."""
    try:
        toy_type = next((toy_type for toy_type in (LineToy, PlaneToy) if toy_type.kind == record.get("kind")), None)
        if toy_type is None:
            raise InputError(f"Its kind is {record.get('kind')!r:.80}, not 'line' or 'plane'")
        if unknown_keys := record.keys() - {"kind", *(field.name for field in fields(toy_type))}:
            raise InputError(f"It has the unknown field {min(unknown_keys)!r:.80}")
        toy: Toy = msgspec.convert(record, toy_type)
        toy.model.get_indices(toy.source + toy.target)
    except (ValueError, IndexError, OverflowError) as error:  # msgspec.ValidationError is a ValueError
        reason = str(error).replace("`", "'").rstrip(".")  # in our messages, backticks mark a parameter of the engine
        raise InputError(f"The saved toy is corrupt. {reason}.") from None
    return toy
