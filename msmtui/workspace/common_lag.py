"""The one lag time at which two compared models are estimated."""

import math
from dataclasses import dataclass
from fractions import Fraction

_MAX_DENOMINATOR = 20  # of the longer time per frame over the shorter; this absorbs rounding in time stamps


@dataclass(frozen=True)
class LagOptions:
    """The lags available to one model, in its own frames."""

    default: int  # the lag that it has when opened alone
    max_length: int | None  # of its longest trajectory; None if it cannot be re-estimated

    def supports_lag(self, lag: int) -> bool:
        """Another lag than the default may span at most half of the longest trajectory."""
        return lag == self.default or (self.max_length is not None and 2 * lag <= self.max_length)


def choose_common_lags(
    first: LagOptions, second: LagOptions, frame_ratio: float, keep_first: bool
) -> tuple[int, int] | None:
    """Return equal lag times, each in its model's frames, or None if there are none.

    `frame_ratio` is the second's time per frame over the first's. The longer default is preferred, since a model that
    is Markovian at one lag stays so at longer ones. `keep_first` allows only `first.default`.
    """
    ratio = Fraction(max(frame_ratio, 1 / frame_ratio)).limit_denominator(_MAX_DENOMINATOR)
    ratio = ratio if frame_ratio >= 1 else 1 / ratio
    first_step, second_step = ratio.as_integer_ratio()  # the shortest time that is a multiple of both frame times
    step_counts = math.ceil(first.default / first_step), math.ceil(second.default / second_step)
    for step_count in sorted(step_counts, reverse=True):
        first_lag, second_lag = step_count * first_step, step_count * second_step
        if (first_lag == first.default if keep_first else first.supports_lag(first_lag)) and second.supports_lag(
            second_lag
        ):
            return first_lag, second_lag
    return None
