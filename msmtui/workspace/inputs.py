"""The input paths and options, unparsed. This module does not import NumPy, so it loads before the first frame."""

from dataclasses import dataclass

MAX_SAMPLES = 100_000
MIN_TEMPERATURE, MAX_TEMPERATURE = 1, 10_000  # in kelvin


@dataclass(frozen=True)
class Inputs:
    """Each field but `paths` is the option of the same name, and `kind` is `--as`."""

    paths: tuple[str, ...] = ("demo:toy",)
    dt: str | None = None
    lag: str | None = None
    kind: str | None = None
    estimator: str | None = None
    model: str | None = None
    limits: str | None = None
    columns: str | None = None
    periodic: str | None = None
    top: str | None = None
    select: str | None = None
    features: str | None = None
    skip: int = 0
    stride: int = 1
    tica_lag: str | None = None
    dims: int | None = None
    clusters: int | None = None
    states_from: str | None = None
    macrostates: int | None = None
    leave_out: tuple[str, ...] = ()
    samples: int | None = None
    resample: bool = False
    temperature: float | None = None
    against: str | None = None
    edit: tuple[str, ...] = ()
    seed: int | None = None

    def to_arguments(self) -> list[str]:
        """Return the command-line arguments that reproduce these inputs."""
        arguments = list(self.paths)
        for name, value in vars(self).items():
            flag = get_flag(name)
            if name == "paths" or value == getattr(Inputs, name):
                continue
            if value is True:
                arguments.append(flag)
                continue
            for item in value if isinstance(value, tuple) else [value]:
                arguments += [flag, str(item)]
        return arguments


def get_flag(field_name: str) -> str:
    """Return the command-line flag of a field of `Inputs`."""
    return "--as" if field_name == "kind" else "--" + field_name.replace("_", "-")
