"""A compiled parser for rows of plain decimal numbers of up to 19 digits, each correctly rounded to float64."""

from fractions import Fraction

import numpy as np

from engine.core.arrays import Array
from engine.core.kernels import kernel

_MAX_EXPONENT = 250  # no partial product overflows or underflows within this range
_POWERS = [Fraction(10) ** exponent for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
_POWERS_AND_ERRORS = np.array([(float(power), float(power - Fraction(float(power)))) for power in _POWERS])
_MAX_EXACT_EXPONENT, _MAX_EXACT_SIGNIFICAND = 22, np.uint64(2**53)
_SIGNIFICAND_OVERFLOW_LIMIT = np.uint64(10**18)
_NEWLINE, _SPACE, _TAB, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _LOWERCASE_E, _UPPERCASE_E = b"\n \t+-.09eE"


def scan_rows(text: str, width: int, delimiter: str | None) -> Array | None:
    """Return the (rows, width) values of `text`, which ends in a newline, or None if it needs the general parser."""
    characters = np.frombuffer(text.encode(), np.uint8)
    values = np.empty(len(characters) // 2 + 1)
    count = _scan_numbers(characters, width, ord(delimiter or "\0"), values)
    return values[:count].reshape(-1, width) if count >= 0 else None


@kernel
def _scan_numbers(text: Array, width: int, delimiter: int, values: Array) -> int:
    """Fill `values` and return their count, or −1 if `text` is not `width` plain numbers per line."""
    position = count = column = 0
    is_separated = True
    while position < len(text):
        character = text[np.uint64(position)]  # an unsigned index avoids numba's wraparound check
        if character == _NEWLINE:
            if column and (column != width or (delimiter and is_separated)):
                return -1
            column, is_separated = 0, True
        elif character == delimiter:
            if is_separated:
                return -1
            is_separated = True
        elif character in (_SPACE, _TAB):
            is_separated = is_separated or not delimiter
        else:
            is_negative = character == _MINUS
            position += is_negative or character == _PLUS
            significand, exponent, digit_count = np.uint64(0), 0, 0
            in_fraction = False
            while True:
                character = text[np.uint64(position)]
                if _ZERO <= character <= _NINE:
                    digit_count += 1
                    if significand < _SIGNIFICAND_OVERFLOW_LIMIT:
                        significand = np.uint64(10) * significand + np.uint64(character - _ZERO)
                        exponent -= in_fraction
                    elif character != _ZERO or not in_fraction:
                        return -1
                elif character == _POINT and not in_fraction:
                    in_fraction = True
                else:
                    break
                position += 1
            if character in (_LOWERCASE_E, _UPPERCASE_E):
                sign = -1 if text[position + 1] == _MINUS else 1
                position += 1 + (text[position + 1] in (_MINUS, _PLUS))
                start, power = position, 0
                while _ZERO <= text[position] <= _NINE and position < start + 4:
                    power = 10 * power + (text[position] - _ZERO)
                    position += 1
                digit_count *= position > start
                exponent += sign * power
            value = float(significand)
            if significand and (exponent or significand > _MAX_EXACT_SIGNIFICAND):
                value = _convert_decimal(significand, exponent)
            if not (is_separated and digit_count) or np.isnan(value):
                return -1
            values[count] = -value if is_negative else value
            count, column, is_separated = count + 1, column + 1, False
            continue
        position += 1
    return count


@kernel
def _convert_decimal(significand: np.uint64, exponent: int) -> float:
    """Return the float64 nearest to significand × 10^exponent, or NaN if the rounding cannot be decided."""
    high = float(significand)
    if significand <= _MAX_EXACT_SIGNIFICAND and abs(exponent) <= _MAX_EXACT_EXPONENT:  # two exact factors round once
        power = _POWERS_AND_ERRORS[_MAX_EXPONENT + abs(exponent), 0]
        return high * power if exponent >= 0 else high / power
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    # Double-double arithmetic gives 100 bits, which decides the rounding except near the midpoint of two doubles.
    low = float(np.int64(significand - np.uint64(high)))
    power, power_error = _POWERS_AND_ERRORS[_MAX_EXPONENT + exponent]
    product = high * power
    correction = _compute_product_error(high, power) + (high * power_error + low * power)
    value = product + correction
    residual = correction - (value - product)
    return value if value + residual * (1 + 1e-10) == value else np.nan


@kernel
def _compute_product_error(a: float, b: float) -> float:
    """Return the exact rounding error of a × b, by splitting each factor into halves of 26 bits (Dekker)."""
    a_scaled, b_scaled = a * (2**27 + 1), b * (2**27 + 1)
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low
